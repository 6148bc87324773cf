// An incident's alerts in time, and the parts of one alert's score.

import { Chart } from "oddlink/draw/chart.js";
import { Bar, html, joined, Name, Panel, Score, Table, Tag } from "oddlink/draw/parts.js";
import { count, number, odds, time, visible } from "oddlink/draw/words.js";

const PARTS = {
  learned: ["Model", "The detector's view of the edge as a whole"],
  structure: ["Structure", "The two ends do not belong together"],
  time: ["Time", "The timing is unusual for them"],
  context: ["Context", "The attributes are unusual for them"],
  burst: ["Burst", "Far more often than usual"],
  rarity: ["Rarity", "The pair or its attributes are seldom seen"],
  evidence: ["Evidence", "The same node has been odd lately"],
  path: ["Path", "It carries on a chain of odd edges"],
  failures: ["Failures", "Many logons failed"],
  forecast: ["Forecast", "Against the series' own rows before"],
  relation: ["Relation", "Against the other series in that row"],
  step: ["Step", "Against its last few rows"],
  season: ["Season", "Against its usual course"],
};

export function Timeline({ incident, alerts, chosen, choose, span }) {
  const ofSeries = incident.kind === "series";
  const sorted = alerts.toSorted((a, b) => a.t - b.t || a.id - b.id);
  const times = sorted.map((alert) => alert.t);
  const scores = (failed) => sorted.map((alert) => (alert.failed === failed ? alert.score : null));
  const series = [
    sorted.some((alert) => !alert.failed) && { label: "Alert", values: scores(false), color: "bad", style: "dots" },
    sorted.some((alert) => alert.failed) && { label: "Refused", values: scores(true), color: "violet", style: "dots" },
    { label: "Threshold", values: sorted.map((alert) => alert.threshold), color: "warn", style: "dashed" },
  ].filter(Boolean);
  const name = (field) => (alert) => alert[field] && html`<${Name} node=${alert[field]} />`;
  const when = (alert) =>
    html`<button class="plain" aria-pressed=${alert === chosen} onClick=${() => choose(alert.id)}>
      ${time(alert.t)}
    </button>`;
  const flags = (alert) =>
    joined(
      alert.flags.map((flag) => html`<${Tag}>${flag}<//>`),
      " ",
    );
  const columns = [
    ["Time, UTC", when, "tight"],
    alerts.some((alert) => alert.account) && ["Account", name("account")],
    [ofSeries ? "Series" : "From", name("source")],
    !ofSeries && ["To", name("target")],
    ofSeries && ["Observed", (alert) => number(alert.edge.series[0].observed), "figure"],
    ofSeries && ["Expected", (alert) => number(alert.edge.series[0].expected), "figure"],
    ["Score", (alert) => html`<${Score} value=${alert.score} />`, "figure"],
    alerts.some((alert) => alert.flags.length) && ["Flags", flags],
  ];
  const part =
    alerts.length < incident.alert_count ? `${count(alerts.length)} of ${count(incident.alert_count)} alerts. ` : "";
  return html`<${Panel} title="Timeline" span=${span} note="${part}Choose a time to see why that alert scored.">
    ${
      sorted.length > 1 &&
      html`<${Chart} about="The score of each alert over time" x=${times} series=${series} height=${140} />`
    }
    <${Table} columns=${columns} rows=${sorted} keyOf=${(alert) => alert.id} chosen=${chosen} first=${6} />
  <//>`;
}

export function ScoreParts({ alert, span }) {
  const parts = Object.entries(alert.parts).sort(([, a], [, b]) => b - a);
  const most = Math.max(alert.threshold, ...parts.map(([, value]) => value));
  const scale = alert.kind === "series" ? "Its parts are in units of past errors." : "Each part is on the same scale.";
  const line = ([part, value]) => {
    const [label, meaning] = PARTS[part] ?? [part];
    return html`<li title=${meaning}>
      <span>${label}</span><${Bar} share=${value / most} tone=${value >= 3 ? "bad" : ""} /><b>${value.toFixed(1)}</b>
      ${value >= 3 && html`<small>${meaning}</small>`}
    </li>`;
  };
  const sent = JSON.stringify(alert.edge, null, 2).split("\n").map(visible).join("\n");
  return html`<${Panel} title="Parts of the score" span=${span} note=${time(alert.t)}>
    <p><${Score} value=${alert.score} /> is ${odds(alert.score)} in normal traffic. ${scale}</p>
    <ul class="parts">${parts.map(line)}</ul>
    <details><summary>As it was sent</summary><pre>${sent}</pre></details>
  <//>`;
}
