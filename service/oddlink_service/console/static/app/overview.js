// The first view of a graph: is data arriving, how does it score, and what waits for a verdict.

import { useContext } from "preact/hooks";
import { Scope, useGet, useLive, withQuery } from "oddlink/app/api.js";
import { Feed, Health } from "oddlink/app/health.js";
import { straying } from "oddlink/app/nodes.js";
import { NoIncidents } from "oddlink/app/queue.js";
import { Chart } from "oddlink/draw/chart.js";
import { Incidents } from "oddlink/draw/incident.js";
import { Empty, html, Panel, Pending } from "oddlink/draw/parts.js";
import { RecentScores, Relations, Traces } from "oddlink/draw/series.js";
import { count, isDate, minute, number, plural, rule } from "oddlink/draw/words.js";

const WAITING_SHOWN = 6;
const TRACES_SHOWN = 2;
/** Of the service's samples of the rate: ten seconds. */
const SAMPLES_OF_NOW = 5;

export function Overview() {
  const { base, name, ofSeries, link, status, ticks } = useContext(Scope);
  const { data: about, error } = useGet(base, ticks);
  const { data: feed } = useGet(!ofSeries && `${base}/feed`, ticks);
  const { data: waiting } = useLive("incidents", { verdict: "none", order: "score", limit: WAITING_SHOWN });
  if (!about || !status || !waiting) return html`<${Pending} error=${error} />`;
  const rows = ofSeries ? "Rows" : "Edges";
  const lately = status.rates.slice(-SAMPLES_OF_NOW);
  const rate = lately.reduce((sum, each) => sum + each, 0) / (lately.length || 1);
  const latest = about.time ?? about.latest;
  const queue = link(["incidents"], { verdict: "none", order: "score" });
  const tiles = [
    [
      "Waiting for a verdict",
      html`<a href=${queue}>${count(waiting.total)}</a>`,
      `of ${plural(status.incidents, "incident")} so far`,
    ],
    [`${rows} a second`, number(Number(rate.toPrecision(3))), "in the last 10 s"],
    [`${rows} accepted`, count(status.accepted), isDate(latest) ? `up to ${minute(latest)} UTC` : "since the start"],
    ["Threshold", about.threshold.toFixed(2), rule(about.rule)],
  ];
  const highest = html`<${Panel} title="Highest without a verdict" aside=${html`<a href=${queue}>Open the queue</a>`}>
    ${
      waiting.total
        ? html`<${Incidents} incidents=${waiting.incidents} />`
        : html`<${Empty}>${status.incidents ? "Every incident has a verdict." : html`<${NoIncidents} />`}<//>`
    }
  <//>`;
  return html`<h1 class="unseen">Overview of ${name}</h1>
    <dl class="tiles">
      ${tiles.map(([label, value, note]) => html`<div><dt>${label}</dt><dd><b>${value}</b>${note}</dd></div>`)}
    </dl>
    <div class="grid">
      ${ofSeries && html`${highest}<${LatestRows} />`}
      <${Panel} title="${rows} a second" note="Up to 15 minutes." span=${4}>
        <${Rate} status=${status} name=${name} />
      <//>
      <${Panel} title="Scores" note="Since this replica started." span=${4}>
        <${Spread} status=${status} threshold=${about.threshold} />
      <//>
      <${Health} about=${about} status=${status} feed=${feed} span=${4} />
      ${!ofSeries && highest}
      ${feed && html`<${Feed} feed=${feed} />`}
    </div>`;
}

function Rate({ status: { times, rates }, name }) {
  const { ofSeries } = useContext(Scope);
  if (!rates.some(Boolean)) {
    const way = ofSeries
      ? html`Post rows to <code>/v1/series/${name}/points</code>.`
      : html`Point a shipper here, or run <code>oddlink send FILE --graph ${name}</code>.`;
    return html`<${Empty}>Nothing has arrived lately. ${way}<//>`;
  }
  const series = [{ label: "Accepted", values: rates, color: "accent", style: "area" }];
  return html`<${Chart} about="The rate of accepted rows" x=${times} series=${series} height=${215} />`;
}

/** A score is -log10 of a share, so the count that normal traffic would put in each bucket is known. */
function Spread({ status: { score_bounds: bounds, score_counts: counts }, threshold }) {
  const total = counts.reduce((sum, each) => sum + each, 0);
  if (!total) return html`<${Empty}>Scores show here once this replica has been sent some rows.<//>`;
  const [lows, highs] = [
    [0, ...bounds],
    [...bounds, Infinity],
  ];
  const side = (above) => counts.map((rows, at) => (rows && highs[at] > threshold === above ? rows : null));
  const expected = lows
    .map((low, at) => total * (10 ** -low - 10 ** -highs[at]))
    .map((rows) => (rows >= 0.5 ? Math.round(rows) : null));
  const series = [
    { label: "Below", values: side(false), color: "accent", style: "bars" },
    { label: "Alerting", values: side(true), color: "bad", style: "bars" },
    { label: "Expected", values: expected, color: "ink", style: "dots" },
  ];
  return html`<${Chart}
    about="How many rows had each score"
    x=${[...counts.keys()]}
    xLabel="Score, from"
    categories=${lows.map(String)}
    y=${{ log: true }}
    series=${series}
    height=${215}
  />`;
}

function LatestRows() {
  const { base, status } = useContext(Scope);
  const { data: rows, error } = useGet(withQuery(`${base}/recent`, {}), status.accepted);
  const { data: graph } = useGet(`${base}/graph`, status.accepted);
  if (!rows || !graph) return html`<div class="panel span-12"><${Pending} error=${error} /></div>`;
  const peak = ([, trace]) => Math.max(...trace.deviation);
  const worst = Object.entries(rows.series)
    .sort((a, b) => peak(b) - peak(a))
    .slice(0, TRACES_SHOWN);
  return html`<${Panel} title="Observed against expected" note="Those that deviated most lately." span=${7}>
      <${Traces} rows=${{ t: rows.t, series: Object.fromEntries(worst) }} />
    <//>
    <${Panel} title="Relations" note="Lit: deviating in the last row." span=${5}>
      <${Relations} graph=${graph} lit=${straying(graph)} />
    <//>
    <${Panel} title="Scores of the latest rows"><${RecentScores} rows=${rows} /><//>`;
}
