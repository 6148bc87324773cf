// The console's entry: the token, then the list of graphs, then one graph's views.

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, token, useGet, useTicks } from "oddlink/app/api.js";
import { Shell, TopBar } from "oddlink/app/shell.js";
import { address, currentAddress, replaceAddress, useAddress } from "oddlink/draw/address.js";
import { html } from "oddlink/draw/parts.js";
import { visible } from "oddlink/draw/words.js";

const LIST_EVERY_MS = 4000;
const root = document.getElementById("root");

function Console() {
  const [gate, setGate] = useState(root.dataset.token === "needed" && !token.get() ? {} : null);
  const signOut = (problem) => {
    token.set(null);
    setGate({ problem });
  };
  return gate
    ? html`<${SignIn} problem=${gate.problem} done=${() => setGate(null)} />`
    : html`<${Graphs} signOut=${signOut} />`;
}

function Graphs({ signOut }) {
  const place = useAddress();
  const { data: names, error } = useGet("v1/graphs", useTicks(LIST_EVERY_MS));
  const [kind, name] = place.parts;
  const all = ["graphs", "series"].flatMap((each) => (names?.[each] ?? []).map((known) => [each, known]));
  const home = all.find(([, known]) => known === "default") ?? all[0];
  useEffect(() => {
    if (error?.status === 401 || error?.status === 403) signOut(token.get() && error.message);
    else if (home && !currentAddress().parts.length) replaceAddress(address(home));
  });
  if (all.some((each) => each[0] === kind && each[1] === name)) {
    return html`<${Shell} key="${kind}/${name}" all=${all} place=${place} signOut=${signOut} />`;
  }
  let notice = html`<p role="status">Loading…</p>`;
  if (!names && error) {
    notice = html`<h1>${error.message}</h1>
      <p>Check that <code>oddlink serve</code> is running. This page keeps trying.</p>`;
  } else if (names && !home) {
    notice = html`<${FirstSteps} />`;
  } else if (names && kind) {
    notice = html`<h1>There is no graph called <bdi>${visible(name ?? kind)}</bdi></h1>
      <p>It may have been deleted, or your token may not read it. <a href=${address(home)}>Open ${home[1]}</a>.</p>`;
  }
  return html`<${TopBar} signOut=${signOut} /><main tabindex="-1"><div class="notice">${notice}</div></main>`;
}

function FirstSteps() {
  const url = new URL(".", location).href.slice(0, -1);
  const bearer = token.get() ? ' --token "$ODDLINK_TOKEN"' : "";
  return html`<h1>There is no graph yet</h1>
    <p>The first edge or logon makes one, and it opens here by itself. Send a file of edges or of logs:</p>
    <pre>oddlink send FILE --url ${url}${bearer}</pre>
    <p>For scores that know your history, train on it and start the service with the bundle:</p>
    <pre>${"oddlink train HISTORY --out bundle\noddlink serve --model bundle"}</pre>
    <p>To see a simulated intrusion first, run <code>oddlink demo</code>. See also <a href="docs">the API</a>.</p>`;
}

function SignIn({ problem, done }) {
  const [error, setError] = useState(problem);
  async function submit(event) {
    event.preventDefault();
    const { secret, lasting } = event.target.elements;
    const bearer = secret.value.trim();
    try {
      if (!/^[ -~]+$/.test(bearer)) throw new Error("A token holds only ASCII characters.");
      await call("v1/graphs", { bearer });
    } catch (failure) {
      setError(failure.message);
      return;
    }
    token.set(bearer, lasting.checked);
    done();
  }
  useEffect(() => document.querySelector("[name=secret]").focus(), []);
  return html`<${TopBar} />
    <main>
      <form class="notice form" onSubmit=${submit}>
        <h1>This service needs a token</h1>
        <p>A read token shows everything. Verdicts and mutes need an admin token. Whoever
          runs <code>oddlink serve</code> has them.</p>
        <label>Token<input name="secret" type="password" autocomplete="current-password" required /></label>
        <label class="check"><input name="lasting" type="checkbox" />Keep it in this browser, for other tabs too</label>
        ${error && html`<p class="problem" role="alert">${error}</p>`}
        <div class="buttons"><button class="primary">Sign in</button></div>
      </form>
    </main>`;
}

root.replaceChildren();
render(html`<${Console} />`, root);
