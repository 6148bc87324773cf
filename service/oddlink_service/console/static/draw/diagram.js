// A directed graph from left to right: laid out by dagre, and drawn in SVG so that its nodes are links.

import { Graph, layout } from "dagre";
import { useContext, useMemo } from "preact/hooks";
import { html, Site } from "oddlink/draw/parts.js";
import { bare, kindOf, shortened, visible } from "oddlink/draw/words.js";

const LONGEST_LABEL = 26;
const LINE = 14;
const HEAD = 8;
const SMALLEST_SCALE = 0.75;
const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, font = "600 13px") {
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

export const labelOf = (node) => shortened(visible(bare(node)), LONGEST_LABEL);

/**
 * A box is `{id, role, note}`, and stands for the node `id`, or else for `node`, or with a `label` for none.
 * An arrow is `{from, to, role, lines, title}`.
 * Arrows with the roles `path` and `trail` are kept straight.
 */
export function Diagram({ boxes, arrows, about, legend }) {
  const { nodeLink } = useContext(Site);
  const placed = useMemo(() => place(boxes, arrows), [JSON.stringify([boxes, arrows])]);
  const { width, height } = placed;
  const size = { maxWidth: `${width * 1.1}px`, minWidth: `${width * SMALLEST_SCALE}px` };
  return html`<div class="diagram">
      <svg viewBox="0 0 ${width} ${height}" style=${size} role="group" aria-label=${about}>
        ${placed.arrows.map(arrow)}${placed.boxes.map((each) => box(each, each.label ? null : nodeLink(each.node)))}
      </svg>
    </div>
    ${legend && html`<${Legend} entries=${legend} />`}`;
}

export const Legend = ({ entries }) =>
  html`<ul class="legend">${entries.filter(Boolean).map(([role, text]) => html`<li class=${role}>${text}</li>`)}</ul>`;

function place(boxes, arrows) {
  // dagre keeps its nodes in plain objects, where a name such as `__proto__` would not be safe: it gets numbers.
  const keys = new Map(boxes.map((each, at) => [each.id, `n${at}`]));
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 10, ranksep: 80, marginx: 6, marginy: 6 });
  for (const each of boxes) {
    const node = each.node ?? each.id;
    const text = each.label ?? labelOf(node);
    const width = 26 + Math.max(textWidth(text), textWidth(each.note ?? "", "11px"));
    graph.setNode(keys.get(each.id), { ...each, node, text, width, height: each.note ? 42 : 30 });
  }
  arrows.forEach(({ from, to, role, title, lines = [] }, at) => {
    const width = Math.max(0, ...lines.map((line) => textWidth(line, "11px")));
    const label = { role, title, lines, width, height: LINE * lines.length, labelpos: "c" };
    graph.setEdge(
      keys.get(from),
      keys.get(to),
      { ...label, weight: ["path", "trail"].includes(role) ? 8 : 1 },
      `e${at}`,
    );
  });
  layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    boxes: graph.nodes().map((key) => graph.node(key)),
    arrows: graph
      .edges()
      .map((key) => attached(graph.edge(key), graph.node(key.v), graph.node(key.w)))
      .sort(pathOnTop),
  };
}

const pathOnTop = (a, b) => (a.role === "path") - (b.role === "path");

/** An arrow leaves and meets its boxes at the middle of their sides, and stops short by the length of its head. */
function attached(edge, from, to) {
  const way = Math.sign(to.x - from.x);
  const start = { x: from.x + (way * from.width) / 2, y: from.y };
  const end = { x: to.x - way * (to.width / 2 + HEAD), y: to.y };
  // It runs level through its caption.
  const level = ({ x, y }) =>
    x === edge.x ? [-1, 1].map((side) => ({ x: x + (side * way * edge.width) / 2, y })) : { x, y };
  return { ...edge, points: [start, ...edge.points.slice(1, -1).flatMap(level), end] };
}

function box({ id, node, label, text, note, role, x, y, width, height }, href) {
  const round = kindOf(node) === "account" ? height / 2 : 5;
  const shape = html`<g class="box ${role}" transform="translate(${x} ${y})">
    <title>${label ?? visible(node)}</title>
    <rect x=${-width / 2} y=${-height / 2} width=${width} height=${height} rx=${round} />
    <text y=${note ? -2 : 4.5}>${text}</text>
    ${note && html`<text class="note" y="13">${note}</text>`}
  </g>`;
  return href ? html`<a key=${id} href=${href}>${shape}</a>` : shape;
}

function arrow({ points, role, title, lines, x, y, width, height }) {
  const [start, end] = [points[0], points.at(-1)];
  const bends = points.slice(1).map((to, at) => {
    const [from, half] = [points[at], (points[at].x + to.x) / 2];
    return `C${half} ${from.y} ${half} ${to.y} ${to.x} ${to.y}`;
  });
  const way = Math.sign(end.x - start.x);
  return html`<g class="arrow ${role}">
    ${title && html`<title>${title}</title>`}
    <path d="M${start.x} ${start.y} ${bends.join(" ")} h${way * HEAD}" />
    <polygon points="${HEAD + 1},0 0,-4.5 0,4.5" transform="translate(${end.x} ${end.y}) scale(${way} 1)" />
    ${lines.length > 0 && html`<rect x=${x - width / 2 - 3} y=${y - height / 2} width=${width + 6} height=${height} />`}
    ${lines.map((line, at) => html`<text x=${x} y=${y - height / 2 + LINE * at + 11}>${line}</text>`)}
  </g>`;
}
