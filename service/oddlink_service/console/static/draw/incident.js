// One incident in full, and a table of many.

import { useContext } from "preact/hooks";
import { Attack } from "oddlink/draw/attack.js";
import { Bar, Empty, Facts, html, joined, Name, Panel, Score, Sentence, Site, Table, Tag } from "oddlink/draw/parts.js";
import { Relations, rowsOfAlerts, Traces } from "oddlink/draw/series.js";
import { ScoreParts, Timeline } from "oddlink/draw/timeline.js";
import { Usual } from "oddlink/draw/usual.js";
import { count, duration, isDate, minute, PATTERNS, time } from "oddlink/draw/words.js";

export function Standing({ incident: { verdict, state } }) {
  if (verdict) return html`<${Tag} tone=${verdict === "benign" ? "good" : "bad"}>${verdict}<//>`;
  // To an analyst "closed" says that someone has dealt with it.
  return html`<${Tag} tone=${state === "open" ? "warn" : ""}>${state === "closed" ? "quiet" : state}<//>`;
}

/** `last` is the last column. */
export function Incidents({ incidents, last = ["State", (each) => html`<${Standing} incident=${each} />`, "tight"] }) {
  const { incidentLink } = useContext(Site);
  const columns = [
    ["#", (each) => each.id, "figure dim"],
    ["Score", (each) => html`<${Score} value=${each.score} />`, "figure"],
    [
      "What happened",
      (each) => html`<a class="row" href=${incidentLink(each.id)}><${Sentence} text=${each.summary} /></a>`,
    ],
    ["Alerts", (each) => count(each.alert_count), "figure"],
    ["Latest, UTC", (each) => minute(each.last), "tight dim"],
    last,
  ];
  return html`<${Table} columns=${columns} rows=${incidents} keyOf=${(each) => each.id} />`;
}

export function Headline({ incident, tags, children }) {
  const { id, pattern, summary, score, origin, path, first, last } = incident;
  const ofSeries = incident.kind === "series";
  const names = (nodes) => nodes.map((node) => html`<${Name} node=${node} />`);
  const facts = [
    ["Score", html`<${Score} value=${score} />`],
    [ofSeries ? "Series" : "Origin", html`<${Name} node=${origin} />`],
    ofSeries ? ["With", path.length > 1 && joined(names(path.slice(1)), ", ")] : ["Path", joined(names(path), " → ")],
    ["Began", isDate(first) ? `${time(first)} UTC` : time(first)],
    ["Lasted", last > first && (ofSeries && !isDate(first) ? count(last - first) : duration(last - first))],
    ["Alerts", count(incident.alert_count)],
  ];
  return html`<header class="headline">
    <div>
      <p class="over">Incident ${id} · ${PATTERNS[pattern] ?? pattern} ${tags}</p>
      <h1><${Sentence} text=${summary} /></h1>
      <${Facts} facts=${facts} />
    </div>
    ${children}
  </header>`;
}

/** `alert` is the id of the one whose score is shown. For series: the `graph`, and the `rows` if still held. */
export function Story({ incident, alerts, alert, choose, graph, rows }) {
  const ofSeries = incident.kind === "series";
  const chosen = alerts.find((each) => each.id === alert) ?? alerts.toSorted((a, b) => b.score - a.score)[0];
  return html`<div class="grid">
    ${
      ofSeries
        ? html`<${Divergence} incident=${incident} alerts=${alerts} graph=${graph} rows=${rows} />`
        : html`<${Panel} title="Path and neighbors"><${Attack} incident=${incident} alerts=${alerts} /><//>`
    }
    ${
      chosen
        ? html`<${Timeline} incident=${incident} alerts=${alerts} chosen=${chosen} choose=${choose} span=${8} />
          <${ScoreParts} alert=${chosen} span=${4} />`
        : html`<${Panel} title="Timeline"><${Empty}>Its alerts have made room for newer ones.<//><//>`
    }
    ${!ofSeries && html`<${Usual} incident=${incident} alerts=${alerts} span=${5} />`}
    <${Neighbors} neighbors=${incident.neighbors} span=${ofSeries ? 12 : 7} />
  </div>`;
}

function Divergence({ incident, alerts, graph, rows }) {
  const lit = new Map();
  for (const { name, deviation } of alerts.flatMap((alert) => alert.edge.series)) {
    if (incident.path.includes(name)) lit.set(name, Math.max(deviation, lit.get(name) ?? 0));
  }
  const traces = rows
    ? html`<${Traces} rows=${rows} band=${[incident.first, incident.last]} />`
    : html`<${Traces} rows=${rowsOfAlerts(alerts, incident.path)} style="dots" />`;
  const note = rows ? "The incident is shaded." : "In the rows that alerted.";
  return html`<${Panel} title="Observed against expected" note=${note} span=${7}>${traces}<//>
    <${Panel} title="Relations" note="Lit: at fault in this incident." span=${5}>
      ${graph && html`<${Relations} graph=${graph} lit=${lit} focus=${[incident.origin]} />`}
    <//>`;
}

function Neighbors({ neighbors, span }) {
  const columns = [
    ["Node", (each) => html`<${Name} node=${each.node} tagged />`, "third"],
    ["Weight", (each) => html`<${Bar} share=${each.weight} /> ${each.weight.toFixed(2)}`, "tight"],
    ["Why", (each) => html`<${Sentence} text=${each.reason.replace(/(?<= )(?:user|host):(?=\S)/, "")} />`],
  ];
  return html`<${Panel} title="Neighbors implicated" span=${span}>
    ${
      neighbors.length
        ? html`<${Table} columns=${columns} rows=${neighbors.toSorted((a, b) => b.weight - a.weight)} />`
        : html`<${Empty}>Nothing around these nodes was odd before this.<//>`
    }
  <//>`;
}
