// The incident queue. Its filters are in its address.

import { useContext } from "preact/hooks";
import { Scope, useLive } from "oddlink/app/api.js";
import { setQuery } from "oddlink/draw/address.js";
import { Incidents } from "oddlink/draw/incident.js";
import { Empty, html, Name, Panel, Pending } from "oddlink/draw/parts.js";
import { PATTERNS, plural } from "oddlink/draw/words.js";

const PAGE = 50;
const { divergence, ...GRAPH_PATTERNS } = PATTERNS;
const STATES = { "": "Any", open: "Open", closed: "Quiet or judged" };
const VERDICTS = { "": "Any", none: "None yet", malicious: "Malicious", benign: "Benign" };
const ORDERS = { "": "Latest alert", score: "Highest score", alerts: "Most alerts", oldest: "Oldest" };
const FILTERS = ["text", "node", "state", "verdict", "pattern", "min_score", "since", "until"];

export function Queue({ query }) {
  const { link, ofSeries } = useContext(Scope);
  const { since, until, cursor } = query;
  const days = { since: since && `${since}T00:00:00Z`, until: until && `${until}T23:59:59.999Z` };
  const { data: page, error } = useLive("incidents", { ...query, ...days, limit: PAGE });
  const bound = (name) => ({
    value: query[name] ?? "",
    onInput: (event) => setQuery({ [name]: event.target.value, cursor: null }),
  });
  const choice = (label, name, options) => html`<label>
    ${label}
    <select ...${bound(name)} aria-label=${label}>
      ${Object.entries(options).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
    </select>
  </label>`;
  const filtered = FILTERS.some((name) => query[name]);
  const clear = html`<a href=${link(["incidents"])}>Clear the filters</a>`;
  const nothing = filtered || cursor ? html`No incident matches. ${clear}.` : html`<${NoIncidents} />`;
  const pages = html`${cursor && html`<a href=${link(["incidents"], { ...query, cursor: null })}>First page</a>`}
    ${page?.next && html`<a href=${link(["incidents"], { ...query, cursor: page.next })}>Next page</a>`}`;
  const note = html`${query.node && html`naming <${Name} node=${query.node} /> `}${filtered && clear}`;
  return html`<h1>Incidents</h1>
    <form class="filters" aria-label="Filters" onSubmit=${(event) => event.preventDefault()}>
      <label class="wide">
        Text<input type="search" placeholder="Part of a name or a summary" ...${bound("text")} />
      </label>
      ${choice("State", "state", STATES)}${choice("Verdict", "verdict", VERDICTS)}
      ${!ofSeries && choice("Pattern", "pattern", { "": "Any", ...GRAPH_PATTERNS })}
      <label class="narrow">Score from<input type="number" min="0" step="any" ...${bound("min_score")} /></label>
      <label>From<input type="date" max="9999-12-31" ...${bound("since")} /></label>
      <label>To<input type="date" max="9999-12-31" ...${bound("until")} /></label>
      ${choice("Order", "order", ORDERS)}
    </form>
    ${
      page
        ? html`<${Panel} title=${plural(page.total, "incident")} note=${note} aside=${pages}>
          ${
            page.incidents.length
              ? html`<${Incidents} incidents=${page.incidents} /><footer>${pages}</footer>`
              : html`<${Empty}>${nothing}<//>`
          }
        <//>`
        : html`<${Pending} error=${error}>${clear}<//>`
    }`;
}

export const NoIncidents = () =>
  "Nothing has scored above the threshold. New incidents show here by themselves, once data arrives.";

/** The latest incidents that name a node. */
export function IncidentsOf({ node }) {
  const { link } = useContext(Scope);
  const { data: page, error } = useLive("incidents", { node, limit: 5 });
  const all = page?.next && html`<a href=${link(["incidents"], { node })}>All ${plural(page.total, "incident")}</a>`;
  return html`<${Panel} title="Incidents" note=${page?.total === 0 && "None names it."} aside=${all}>
    ${page ? page.total > 0 && html`<${Incidents} incidents=${page.incidents} />` : html`<${Pending} error=${error} />`}
  <//>`;
}
