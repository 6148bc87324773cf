// What is remembered of one node.

import { useState } from "preact/hooks";
import { Hours } from "oddlink/draw/chart.js";
import { Diagram } from "oddlink/draw/diagram.js";
import { Empty, Facts, html, Name, Panel, Table, Tag } from "oddlink/draw/parts.js";
import { bare, count, kindOf, minute, plural, visible } from "oddlink/draw/words.js";

const DRAWN_EACH_SIDE = 6;
const WAYS = {
  "edge out": "reaches",
  "edge in": "is reached by",
  "source-destination out": "reaches",
  "source-destination in": "is reached from",
  "user-destination out": "logs on to",
  "user-destination in": "has logons by",
  "user-source out": "logs on from",
  "user-source in": "is the source of logons by",
};

/** An account may stand twice beside a host: it logs on from it, and to it. */
const ON_ARROW = { "is the source of logons by": "from here ", "has logons by": "to here " };

const wayOf = (peer) => WAYS[`${peer.relation} ${peer.direction}`];

export function NodeHeadline({ name, kind = kindOf(name) ?? "node", facts, tags, children }) {
  return html`<header class="headline">
    <div>
      <p class="over">${kind[0].toUpperCase()}${kind.slice(1)} ${tags}</p>
      <h1><bdi>${visible(bare(name))}</bdi></h1>
      ${facts && html`<${Facts} facts=${facts} />`}
    </div>
    ${children}
  </header>`;
}

export const factsOf = (node) => [
  ["Edges", count(node.count)],
  ["Pairs", count(node.pairs)],
  ["First seen, UTC", minute(node.first)],
  ["Last seen, UTC", minute(node.last)],
  ["Standing", node.established ? "Established" : "On probation"],
];

export function Surroundings({ node }) {
  const busy = node.hours?.some(Boolean);
  const note = `Of ${plural(node.pairs, "pair")}.`;
  return html`<${Panel} title="Most frequent peers" note=${note} span=${busy ? 7 : 12}><${Peers} node=${node} /><//>
    ${busy && html`<${Panel} title="Usual hours" span=${5}><${Hours} hours=${node.hours} height=${220} /><//>`}`;
}

/** Who comes to it stands on the left, and where it goes on the right. An account comes from its sources. */
function Peers({ node }) {
  const boxes = [{ id: "self", node: node.node, role: "focus" }];
  const arrows = [];
  const comes = (peer) => peer.direction === "in" || peer.relation === "user-source";
  const peers = node.neighbors.toSorted((a, b) => b.count - a.count);
  for (const inward of [true, false]) {
    // The layout puts the last at the top.
    for (const peer of peers
      .filter((each) => comes(each) === inward)
      .slice(0, DRAWN_EACH_SIDE)
      .reverse()) {
      const id = `peer ${boxes.length}`;
      boxes.push({ id, node: peer.node, role: "step" });
      const [from, to] = inward ? [id, "self"] : ["self", id];
      arrows.push({ from, to, role: "step", lines: [`${ON_ARROW[wayOf(peer)] ?? ""}×${count(peer.count)}`], title: wayOf(peer) });
    }
  }
  return html`<${Diagram} about="The node's most frequent peers" boxes=${boxes} arrows=${arrows} />`;
}

export function Pairs({ node, children }) {
  const [text, setText] = useState("");
  const rows = node.neighbors.filter((peer) => peer.node.toLowerCase().includes(text.trim().toLowerCase()));
  const columns = [
    ["It", wayOf, "tight dim"],
    ["Peer", (peer) => html`<${Name} node=${peer.node} tagged />`],
    ["Edges", (peer) => count(peer.count), "figure"],
    ["First, UTC", (peer) => minute(peer.first), "tight dim"],
    ["Last, UTC", (peer) => minute(peer.last), "tight dim"],
    ["Standing", standing, "tight"],
  ];
  const partial = node.neighbors.length < node.pairs;
  const note = partial
    ? `The ${count(node.neighbors.length)} most frequent and newest, of ${count(node.pairs)}.`
    : null;
  const aside = html`${partial && children}
    <input
      type="search"
      aria-label="Filter these pairs"
      placeholder="Filter these pairs"
      value=${text}
      onInput=${(event) => setText(event.target.value)}
    />`;
  return html`<${Panel} title="Pairs" note=${note} aside=${aside}>
    ${
      rows.length
        ? html`<${Table} columns=${columns} rows=${rows} first=${15} />`
        : html`<${Empty}>None of these pairs matches.<//>`
    }
  <//>`;
}

function standing({ verdict, trusted }) {
  if (verdict) return html`<${Tag} tone=${verdict === "benign" ? "good" : "bad"}>judged ${verdict}<//>`;
  return trusted ? html`<${Tag}>normal<//>` : html`<${Tag} tone="warn">not yet normal<//>`;
}
