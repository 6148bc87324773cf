// What is usual for an incident's accounts and first source, beside what they did in it.

import { useContext, useState } from "preact/hooks";
import { Hours } from "oddlink/draw/chart.js";
import { labelOf } from "oddlink/draw/diagram.js";
import { Empty, html, Name, Panel, Pending, Site, Table, Tag } from "oddlink/draw/parts.js";
import { count, hourOf, kindOf, minute } from "oddlink/draw/words.js";

const MOST_ACCOUNTS = 3;
const LISTED = 5;
/** An attack's first edges often score below the threshold, so what began this long before it is new too. */
const LEAD_SECONDS = 3600;

/** For each kind of node: a label, the pairs that it covers, and a step's fields for the node and for its peer. */
const ASPECTS = {
  account: [
    ["Logs on from", "user-source", "out", "account", "source"],
    ["Logs on to", "user-destination", "out", "account", "target"],
  ],
  host: [
    ["Accounts used from it", "user-source", "in", "source", "account"],
    ["Reaches", "source-destination", "out", "source", "target"],
  ],
  node: [
    ["Reaches", "edge", "out", "source", "target"],
    ["Reached by", "edge", "in", "target", "source"],
  ],
};

export function Usual({ incident, alerts, span }) {
  const [chosen, choose] = useState();
  const accounts = (steps) => [...new Set(steps.map((step) => step.account).filter(Boolean))];
  // The accounts of a spray are its victims, and many do not exist.
  const all = accounts(incident.steps);
  const used = all.length <= MOST_ACCOUNTS ? all : accounts(incident.steps.filter((step) => !step.failed));
  const first = incident.path.find((node) => incident.steps.some((step) => step.source === node)) ?? incident.origin;
  const subjects = [...new Set([...used.slice(0, MOST_ACCOUNTS), first])];
  const subject = subjects.includes(chosen) ? chosen : subjects[0];
  const tabs = subjects.map(
    (node) =>
      html`<button aria-pressed=${node === subject} onClick=${() => choose(node)}><bdi>${labelOf(node)}</bdi></button>`,
  );
  return html`<${Panel} title="Usual, and what happened" span=${span} aside=${html`<div class="tabs">${tabs}</div>`}>
    <${Comparison} key=${subject} subject=${subject} incident=${incident} alerts=${alerts} />
  <//>`;
}

function Comparison({ subject, incident, alerts }) {
  const { data: node, error } = useContext(Site).useNode(subject);
  if (!node) return html`<${Pending} error=${error} />`;
  const plain = node.neighbors.some((peer) => peer.relation === "edge");
  const rows = ASPECTS[(!plain && kindOf(subject)) || "node"].map(([label, relation, direction, own, other]) => {
    const peers = node.neighbors.filter((peer) => peer.relation === relation && peer.direction === direction);
    const met = incident.steps.filter((step) => step[own] === subject).map((step) => step[other]);
    const usual = peers.filter((peer) => !isNew(peer, incident) && peer.trusted).sort((a, b) => b.count - a.count);
    return { label, peers, usual, met: [...new Set(met)].filter((name) => name && name !== subject) };
  });
  const known = (peer) => html`<${Name} node=${peer.node} /> <span class="dim">×${count(peer.count)}</span>`;
  const now = (row) => (name) =>
    html`<${Name} node=${name} /> ${novelty(
      row.peers.find((peer) => peer.node === name),
      incident,
    )}`;
  const columns = [
    ["", (row) => row.label, "dim"],
    ["Usually", (row) => listed(row.usual, known, "Nothing before this")],
    ["In this incident", (row) => listed(row.met, now(row), "Nothing")],
  ];
  const acts = incident.steps.filter((step) => [step.source, step.target, step.account].includes(subject));
  const hours = node.hours && hoursWithout(node, incident, alerts);
  return html`<${Table} columns=${columns} rows=${rows} />
    ${
      isNew(node, incident)
        ? html`<${Empty}>It was first seen at ${minute(node.first)}, so nothing is usual for it yet.<//>`
        : hours?.some(Boolean) &&
          html`<${Hours} hours=${hours} marked=${new Set(acts.map((step) => hourOf(step.t)))} />`
    }`;
}

/**
 * A node's hours count the incident too, which would make the hour of a scan look like its most usual. They count each
 * moment once, a logon as two edges, and no failure. The alerts at hand stand in for those that are not.
 */
export function hoursWithout({ node, hours }, incident, alerts) {
  const own = alerts.filter((alert) => !alert.failed && [alert.source, alert.account].includes(node));
  const left = [...hours];
  for (const [t, [alert]] of Map.groupBy(own, (each) => each.t)) {
    left[hourOf(t)] -= ((alert.account ? 2 : 1) * incident.alert_count) / alerts.length;
  }
  return left.map((each) => Math.max(each, 0));
}

const isNew = (peer, incident) => peer.first >= incident.first - LEAD_SECONDS;

function novelty(peer, incident) {
  if (!peer) return html`<${Tag} tone="warn">rare<//>`;
  if (isNew(peer, incident)) return html`<${Tag} tone="bad">new<//>`;
  return peer.trusted ? html`<${Tag}>seen before<//>` : html`<${Tag} tone="warn">not yet normal<//>`;
}

function listed(items, line, otherwise) {
  if (!items.length) return html`<span class="dim">${otherwise}</span>`;
  return html`<ul>
    ${items.slice(0, LISTED).map((item) => html`<li>${line(item)}</li>`)}
    ${items.length > LISTED && html`<li class="dim">and more</li>`}
  </ul>`;
}
