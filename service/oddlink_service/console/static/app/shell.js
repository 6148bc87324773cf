// What surrounds the views of one graph: the bar, the keys, and the pulse that keeps them live.

import { useEffect, useRef, useState } from "preact/hooks";
import { call, Scope, token, useGet, useLive, useTicks } from "oddlink/app/api.js";
import { IncidentPage } from "oddlink/app/incident.js";
import { MutesPage } from "oddlink/app/mutes.js";
import { NodePage, SearchPage, SeriesPage } from "oddlink/app/nodes.js";
import { Overview } from "oddlink/app/overview.js";
import { Queue } from "oddlink/app/queue.js";
import { address } from "oddlink/draw/address.js";
import { html, Site } from "oddlink/draw/parts.js";
import { visible } from "oddlink/draw/words.js";

const PULSE_MS = 2000;
/** Incidents close and mutes end with no change to tell of it, so views are also fetched anew this often. */
const PULSES_A_REFRESH = 15;
const USUAL_PAIRS = 400;
const TABS = { "": "Overview", incidents: "Incidents", mutes: "Mutes" };

export function TopBar({ signOut, children }) {
  return html`<header class="top">
    <a class="brand" href="#/">oddlink</a>
    ${children}
    ${signOut && token.get() && html`<button class="plain" onClick=${() => signOut()}>Sign out</button>`}
  </header>`;
}

export function Shell({ all, place, signOut }) {
  const [kind, name, view = "", item] = place.parts;
  const [base, ofSeries] = [`v1/${kind}/${name}`, kind === "series"];
  const ticks = useTicks(PULSE_MS);
  const [acts, setActs] = useState(0);
  const { data: status, error } = useGet(`${base}/status`, ticks);
  const link = (parts, query) => address([kind, name, ...parts], query);
  const version = [status?.changes, acts, Boolean(error), Math.floor(ticks / PULSES_A_REFRESH)].join();
  const act = (method, path, body) =>
    call(`${base}/${path}`, { method, body }).then(() => setActs((before) => before + 1));
  const scope = { name, ofSeries, base, link, status, ticks, version, act };
  const site = {
    nodeLink: (node) => link(["nodes", node]),
    incidentLink: (id) => link(["incidents", id]),
    useNode: (node) => useLive("node", { name: node, limit: USUAL_PAIRS }),
  };
  useEffect(() => {
    const subject = item && view === "incidents" ? `Incident ${item}` : (item ?? TABS[view] ?? "Search");
    document.title = `${visible(subject)} · ${name} · oddlink`;
  }, [view, item]);

  const search = useRef();
  useKeys(search);
  const find = (event) => {
    event.preventDefault();
    location.hash = link(["nodes"], { text: search.current.value.trim() });
  };
  const label = ofSeries ? "Find a series" : "Find a node";
  const tab = ([path, text]) =>
    html`<a href=${link(path ? [path] : [])} aria-current=${view === path ? "page" : null}>${text}</a>`;
  const option = (each) =>
    html`<option value=${address(each)}>${each[1]}${each[0] === "series" ? " (series)" : ""}</option>`;
  return html`<${TopBar} signOut=${signOut}>
      <select aria-label="Graph" value=${link([])} onChange=${(event) => (location.hash = event.target.value)}>
        ${all.map(option)}
      </select>
      <nav>${Object.entries(TABS).map(tab)}</nav>
      <form role="search" onSubmit=${find}>
        <input ref=${search} type="search" maxlength="1000" aria-label=${label} placeholder="${label}  ( / )" />
      </form>
      <span class="pulse ${error ? "lost" : ""}">${error ? "Disconnected" : "Live"}</span>
    <//>
    ${
      error &&
      html`<p class="banner" role="alert">
      <b>${error.message}</b> What you see may be out of date. This page keeps trying; if it lasts, check
      the service's log and <a href="readyz">/readyz</a>.
    </p>`
    }
    <main tabindex="-1">
      <${Scope.Provider} value=${scope}><${Site.Provider} value=${site}>
        <${viewOf(view, item, ofSeries)} key=${JSON.stringify(place.parts)} item=${item} query=${place.query} />
      <//><//>
    </main>`;
}

function viewOf(view, item, ofSeries) {
  if (view === "") return Overview;
  if (view === "mutes") return MutesPage;
  if (view === "incidents" && item === undefined) return Queue;
  if (view === "incidents" && /^\d+$/.test(item)) return IncidentPage;
  if (view === "nodes") return item === undefined ? SearchPage : ofSeries ? SeriesPage : NodePage;
  return Nowhere;
}

const Nowhere = () => html`<div class="notice"><h1>There is no such page</h1><p>Choose one in the bar above.</p></div>`;

/** `/` goes to the search, and `j` and `k` down and up a list. */
function useKeys(search) {
  useEffect(() => {
    function pressed(event) {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
      if (event.key === "/" && search.current) {
        event.preventDefault();
        search.current.focus();
        search.current.select();
      } else if (event.key === "j" || event.key === "k") {
        const rows = [...document.querySelectorAll("a.row")];
        rows[Math.max(0, rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
      }
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, []);
}
