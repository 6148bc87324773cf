// Mutes: their page, the dialog that makes one, and the tag of a node that has one.

import { useContext, useRef } from "preact/hooks";
import { Scope, useAction, useLive } from "oddlink/app/api.js";
import { Empty, html, Name, Panel, Pending, Sentence, Table, Tag } from "oddlink/draw/parts.js";
import { bare, kindOf, minute, plural, shortened, visible } from "oddlink/draw/words.js";

const SPANS = { "1 hour": 3600, "1 day": 86400, "1 week": 7 * 86400, "30 days": 30 * 86400, "1 year": 365 * 86400 };

/** The marks keep a right-to-left name from turning the arrow round, where there can be no element for that. */
const isolated = (node) => `\u2068${shortened(visible(bare(node)), 40)}\u2069`;

function described({ node, peer }) {
  if (peer) return `${isolated(node)} → ${isolated(peer)}`;
  return kindOf(node) ? `${isolated(node)} (${kindOf(node)})` : isolated(node);
}

export function MutesPage() {
  const { data, error } = useLive("mutes");
  const [run, action] = useAction();
  const columns = [
    ["Node", (mute) => html`<${Name} node=${mute.node} tagged />`],
    [
      "Towards",
      (mute) => (mute.peer ? html`<${Name} node=${mute.peer} tagged />` : html`<span class="dim">any</span>`),
    ],
    ["Note", (mute) => html`<${Sentence} text=${mute.note} />`],
    ["Made, UTC", (mute) => minute(mute.created), "tight dim"],
    ["Ends, UTC", (mute) => minute(mute.until), "tight"],
    [
      "",
      (mute) => html`<button class="plain" onClick=${() => run("DELETE", `mutes/${mute.id}`)}>End now</button>`,
      "tight",
    ],
  ];
  const mutes = data?.mutes.toReversed();
  const note = "A mute withholds alerts, and leaves scores as they are.";
  return html`<h1>Mutes</h1>
    ${action.error && html`<p class="problem" role="alert">${action.error}</p>`}
    ${
      data
        ? html`<${Panel} title=${plural(data.mutes.length, "mute")} note=${note} aside=${html`<${MuteButton} />`}>
          ${
            data.mutes.length
              ? html`<${Table} columns=${columns} rows=${mutes} keyOf=${(mute) => mute.id} first=${100} />`
              : html`<${Empty}>Nothing is muted. Mute a known scanner or a noisy job here, or from its incident.<//>`
          }
        <//>`
        : html`<${Pending} error=${error} />`
    }`;
}

/** Which of these `{node, peer}` are muted now. A mute may name a node without its prefix. */
export function MutedTags({ choices }) {
  const { data } = useLive("mutes");
  const means = (given, node) => given === node || (node !== null && given === bare(node));
  const mutes = (data?.mutes ?? []).filter((mute) =>
    choices.some(({ node, peer }) => means(mute.node, node) && means(mute.peer, peer)),
  );
  return mutes.map(
    (mute) => html`${" "}<${Tag} tone="calm">${described(mute)} is muted until ${minute(mute.until)}<//>`,
  );
}

/** Without `choices`, the names are typed. */
export function MuteButton({ choices }) {
  const { ofSeries } = useContext(Scope);
  const dialog = useRef();
  const [run, { busy, error }] = useAction();
  async function submit(event) {
    event.preventDefault();
    const form = event.target;
    const { choice, node, peer, span, note } = Object.fromEntries(new FormData(form));
    const ends = choices ? choices[choice] : { node: node.trim(), peer: peer?.trim() || null };
    if (!busy && (await run("POST", "mutes", { ...ends, until: Date.now() / 1000 + SPANS[span], note }))) {
      form.reset();
      dialog.current.close();
    }
  }
  const option = (each, at) => html`<option value=${at}>${described(each)}</option>`;
  const spans = Object.keys(SPANS).map((span) => html`<option defaultSelected=${span === "1 day"}>${span}</option>`);
  const what = choices
    ? html`<label>What<select name="choice">${choices.map(option)}</select></label>`
    : html`<label>${ofSeries ? "Series" : "Node"}<input name="node" required /></label>
        ${!ofSeries && html`<label>Only towards this peer (optional)<input name="peer" /></label>`}`;
  return html`<button onClick=${() => dialog.current.showModal()}>Mute…</button>
    <dialog ref=${dialog} aria-label="Mute">
      <form class="form" onSubmit=${submit}>
        <h2>Withhold its alerts</h2>
        ${what}
        <label>For<select name="span">${spans}</select></label>
        <label>Note<input name="note" maxlength="1000" placeholder="Why, for whoever comes next" /></label>
        ${error && html`<p class="problem" role="alert">${error}</p>`}
        <div class="buttons">
          <button class="primary">Mute</button>
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
        </div>
      </form>
    </dialog>`;
}
