// A view's address is the fragment of the page's URL: #/parts/of/its/path?and=its&settings.

import { useEffect, useState } from "preact/hooks";

export function address(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return `#/${parts.map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export function currentAddress() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash);
  try {
    return {
      parts: path.split("/").filter(Boolean).map(decodeURIComponent),
      query: Object.fromEntries(new URLSearchParams(query)),
    };
  } catch {
    return { parts: [path], query: {} }; // a broken escape: it names no view
  }
}

/** Go somewhere without adding to the browser's history. */
export function replaceAddress(target) {
  history.replaceState(null, "", target);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Change some settings of the present view. */
export function setQuery(changes) {
  const { parts, query } = currentAddress();
  replaceAddress(address(parts, { ...query, ...changes }));
}

export function useAddress() {
  const [place, setPlace] = useState(currentAddress);
  useEffect(() => {
    const follow = () => setPlace(currentAddress());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  // A new view starts at its top, for the eye and for the keyboard. Typing a filter also leaves a page of a list.
  useEffect(() => {
    if (document.activeElement.closest(".filters")) return;
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }, [JSON.stringify([place.parts, place.query.cursor])]);
  return place;
}
