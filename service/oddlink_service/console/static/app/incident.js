// An incident's page, with its verdict and its mute.

import { useContext } from "preact/hooks";
import { Scope, useAction, useLive } from "oddlink/app/api.js";
import { MuteButton, MutedTags } from "oddlink/app/mutes.js";
import { setQuery } from "oddlink/draw/address.js";
import { Headline, Standing, Story } from "oddlink/draw/incident.js";
import { html, Pending } from "oddlink/draw/parts.js";

const MOST_ALERTS = 500;
const MUTABLE_STEPS = 6;
/** Rows of series that are shown before an incident, and after it. */
const [ROWS_BEFORE, ROWS_AFTER] = [120, 60];

export function IncidentPage({ item: id, query }) {
  const { link } = useContext(Scope);
  const { data: incident, error } = useLive(`incidents/${id}`);
  if (!incident) {
    return html`<${Pending} error=${error}>
      Old incidents make room for new ones. <a href=${link(["incidents"])}>Open the queue</a>.
    <//>`;
  }
  const heir = incident.merged_into;
  if (heir !== null) {
    return html`<${Headline} incident=${incident} tags=${html`<${Standing} incident=${incident} />`} />
      <div class="notice">
        A later alert showed this to be part of <a href=${link(["incidents", heir])}>incident ${heir}</a>, which holds
        its alerts now.
      </div>`;
  }
  const choices = muteChoices(incident);
  const tags = html`<${Standing} incident=${incident} /><${MutedTags} choices=${choices} />`;
  return html`<${Headline} incident=${incident} tags=${tags}><${Actions} incident=${incident} choices=${choices} /><//>
    <${Evidence} incident=${incident} alert=${Number(query.alert)} />`;
}

function muteChoices({ origin, path, steps, kind }) {
  const some = steps.slice(0, MUTABLE_STEPS);
  const nodes = new Set([origin, ...path, ...some.map((step) => step.account).filter(Boolean)]);
  const pairs = new Map(
    some.map(({ source, target }) => [JSON.stringify([source, target]), { node: source, peer: target }]),
  );
  const paired = kind === "series" ? [] : [...pairs.values()].filter(({ node, peer }) => node !== peer);
  return [...[...nodes].map((node) => ({ node, peer: null })), ...paired];
}

function Actions({ incident, choices }) {
  const [run, { error }] = useAction();
  const verdict = (value, label) => html`<button
    class=${value}
    aria-pressed=${incident.verdict === value}
    onClick=${() => run("PUT", `incidents/${incident.id}/verdict`, { verdict: value })}
  >${label}</button>`;
  const effect = incident.kind === "series" ? "" : " Benign pairs become normal; malicious ones never do.";
  return html`<div class="actions">
    <div class="buttons">
      ${verdict("malicious", "Malicious")}${verdict("benign", "Benign")}<${MuteButton} choices=${choices} />
    </div>
    ${error ? html`<p class="problem" role="alert">${error}</p>` : html`<p>A verdict closes it.${effect}</p>`}
  </div>`;
}

function Evidence({ incident, alert }) {
  const { id, score, alert_count } = incident;
  const first = useLive("alerts", { incident: id, limit: MOST_ALERTS });
  const highest = useLive(alert_count > MOST_ALERTS && "alerts", { incident: id, min_score: score, limit: 1 });
  const series = useSeries(incident);
  if (!first.data) return html`<${Pending} error=${first.error} />`;
  const byId = new Map([...first.data.alerts, ...(highest.data?.alerts ?? [])].map((each) => [each.id, each]));
  const alerts = [...byId.values()];
  const choose = (chosen) => setQuery({ alert: chosen });
  return html`<${Story} incident=${incident} alerts=${alerts} alert=${alert} choose=${choose} ...${series} />`;
}

/** The graph of a set of series, and the rows round an incident if the service still holds them. */
function useSeries({ kind, path, first, last }) {
  const { data: graph } = useLive(kind === "series" && "graph");
  const known = path.filter((name) => graph?.nodes.some((node) => node.name === name));
  const { data: rows } = useLive(known.length > 0 && "recent", { series: known, limit: 100_000 });
  const start = rows?.t.findIndex((t) => t >= first);
  if (!rows || start < 0 || rows.t[start] > last) return { graph };
  const cut = (values) =>
    values.slice(Math.max(0, start - ROWS_BEFORE), rows.t.findLastIndex((t) => t <= last) + ROWS_AFTER);
  const traces = Object.entries(rows.series).map(([name, each]) => [
    name,
    { observed: cut(each.observed), expected: cut(each.expected) },
  ]);
  return { graph, rows: { t: cut(rows.t), series: Object.fromEntries(traces) } };
}
