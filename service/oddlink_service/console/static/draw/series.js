// Time series: observed against expected, and the graph of their relations.

import "d3-dispatch";
import "d3-quadtree";
import "d3-timer";
import "d3-force";
import { useContext, useMemo } from "preact/hooks";
import { Chart } from "oddlink/draw/chart.js";
import { labelOf, Legend, textWidth } from "oddlink/draw/diagram.js";
import { html, Name, Site } from "oddlink/draw/parts.js";
import { count, visible } from "oddlink/draw/words.js";

/** The deviation from which an alert names a series. */
export const STRAY = 3;
const MOST_NODES = 40;
const EDGES_EACH = 3;
const [WIDTH, HEIGHT, MARGIN] = [520, 380, 30];
/** Of a dot with its label. */
const NODE_HEIGHT = 30;

/** `rows` are as the route `recent` gives them. */
export function Traces({ rows, band, style = "line" }) {
  const height = Math.max(125, 400 / Object.keys(rows.series).length - 45);
  const chart = ([name, { observed, expected }]) => html`<div key=${name}>
    <h3><${Name} node=${name} /></h3>
    <${Chart}
      about="${visible(name)}: observed against expected"
      x=${rows.t}
      y=${{ free: true }}
      series=${[
        { label: "Observed", values: observed, color: "accent", style },
        { label: "Expected", values: expected, color: "warn", style },
      ]}
      band=${band}
      height=${height}
    />
  </div>`;
  return html`<div class="traces">${Object.entries(rows.series).map(chart)}</div>`;
}

/** The same shape from alerts, which keep the values of the series at fault after the rows are gone. */
export function rowsOfAlerts(alerts, names) {
  const sorted = alerts.toSorted((a, b) => a.t - b.t);
  const trace = (name) => {
    const found = sorted.map((alert) => alert.edge.series.find((each) => each.name === name));
    return {
      observed: found.map((each) => each?.observed ?? null),
      expected: found.map((each) => each?.expected ?? null),
    };
  };
  const traces = names.map((name) => [name, trace(name)]).filter(([, each]) => each.observed.some((v) => v !== null));
  return { t: sorted.map((alert) => alert.t), series: Object.fromEntries(traces) };
}

/** `lit` maps a name to its deviation. Of a large graph it draws those, `focus`, and their nearest neighbors. */
export function Relations({ graph, lit, focus = [] }) {
  const { nodeLink } = useContext(Site);
  const names = graph.nodes.map((node) => node.name);
  const worst = [...lit.keys()].sort((a, b) => lit.get(b) - lit.get(a));
  const shown = names.length <= MOST_NODES ? names : around([...focus, ...worst], names, graph.edges);
  const { nodes, links } = useMemo(() => place(shown, graph.edges), [JSON.stringify(shown), graph.edges.length]);
  const line = ({ source, target, strength }) => html`<line
    class=${lit.has(source.id) && lit.has(target.id) ? "lit" : ""}
    x1=${source.x} y1=${source.y} x2=${target.x} y2=${target.y} stroke-width=${0.5 + 1.5 * strength}
  />`;
  const dot = ({ id, x, y }) => html`<a key=${id} href=${nodeLink(id)}>
    <g class="dot ${lit.has(id) ? "lit" : ""} ${focus.includes(id) ? "focus" : ""}" transform="translate(${x} ${y})">
      <title>${visible(id)}${lit.has(id) ? `: deviation ${lit.get(id).toFixed(1)}` : ""}</title>
      <circle r=${lit.has(id) ? 10 : 6} />
      <text y=${lit.has(id) ? 23 : 19}>${labelOf(id)}</text>
    </g>
  </a>`;
  const legend = [
    ["dot-lit", "Deviating"],
    ["dot-calm", "As expected"],
    shown.length < names.length && ["", `${shown.length} of ${count(names.length)} series`],
  ];
  return html`<svg class="relations" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="group" aria-label="The graph of the series">
      ${links.map(line)}${nodes.map(dot)}
    </svg>
    <${Legend} entries=${legend} />`;
}

function around(first, names, edges) {
  const known = new Set(names);
  const neighbors = Map.groupBy(edges, (edge) => edge.series);
  const seeds = first.filter((name) => known.has(name));
  const shown = new Set((seeds.length ? seeds : names).slice(0, MOST_NODES / 4));
  // A set's iterator also visits what is added on the way, so this walks outwards.
  for (const name of shown) {
    for (const edge of strongest(neighbors.get(name) ?? [])) if (shown.size < MOST_NODES) shown.add(edge.neighbor);
  }
  return [...shown].sort();
}

const strongest = (edges) => edges.toSorted((a, b) => b.strength - a.strength).slice(0, EDGES_EACH);

function place(names, edges) {
  const { forceSimulation, forceLink, forceManyBody, forceCollide, forceX, forceY } = globalThis.d3;
  const nodes = names.map((id) => ({ id, half: textWidth(labelOf(id), "11px") / 2 }));
  const shown = new Set(names);
  const among = edges.filter((edge) => shown.has(edge.series) && shown.has(edge.neighbor));
  const links = [...Map.groupBy(among, (edge) => edge.series).values()]
    .flatMap(strongest)
    .map(({ series, neighbor, strength }) => ({ source: series, target: neighbor, strength }));
  forceSimulation(nodes)
    .force(
      "links",
      forceLink(links)
        .id((node) => node.id)
        .distance((link) => 130 - 75 * link.strength),
    )
    .force("apart", forceManyBody().strength(-220))
    .force(
      "labels",
      forceCollide((node) => Math.max(20, 0.7 * node.half)),
    )
    .force("x", forceX().strength(0.08))
    .force("y", forceY().strength(0.12))
    .stop()
    .tick(200);
  fit(nodes, "x", WIDTH, Math.max(MARGIN, ...nodes.map((node) => node.half + 4)));
  fit(nodes, "y", HEIGHT, MARGIN);
  partLabels(nodes);
  return { nodes, links };
}

/** Labels are wide and low, which the round collisions of the simulation do not know. */
function partLabels(nodes) {
  const within = (y) => Math.min(Math.max(y, MARGIN / 2), HEIGHT - MARGIN);
  for (let round = 0; round < 50; round++) {
    nodes.forEach((one, at) => {
      for (const other of nodes.slice(0, at)) {
        const [upper, lower] = one.y < other.y ? [one, other] : [other, one];
        const lacking = NODE_HEIGHT - (lower.y - upper.y);
        if (lacking <= 0 || Math.abs(one.x - other.x) > one.half + other.half + 8) continue;
        upper.y = within(upper.y - lacking / 2);
        lower.y = within(lower.y + lacking / 2);
      }
    });
  }
}

function fit(nodes, axis, size, margin) {
  const places = nodes.map((node) => node[axis]);
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const scale = Math.min((size - 2 * margin) / (high - low || 1), 2);
  for (const node of nodes) node[axis] = size / 2 + (node[axis] - (low + high) / 2) * scale;
}

export function RecentScores({ rows, band }) {
  const series = [
    { label: "Score", values: rows.score, color: "accent" },
    { label: "Threshold", values: rows.threshold, color: "warn", style: "dashed" },
    {
      label: "Alert",
      values: rows.score.map((score, at) => (rows.alert[at] ? score : null)),
      color: "bad",
      style: "dots",
    },
  ];
  return html`<${Chart} about="The scores of the latest rows" x=${rows.t} series=${series} band=${band} />`;
}
