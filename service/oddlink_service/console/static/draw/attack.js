// An incident as a graph: its path, what else its nodes did, and the neighbors implicated.

import { Diagram, labelOf } from "oddlink/draw/diagram.js";
import { html } from "oddlink/draw/parts.js";
import { clock, kindOf, visible } from "oddlink/draw/words.js";

/** Beside the path, a picture holds this many other nodes, and then neighbors. The tables hold the rest. */
const OTHERS = 4;
const NEIGHBORS = 4;
const END_OF = { u: "source", source: "source", v: "target", destination: "target", user: "account" };

export function Attack({ incident, alerts }) {
  const boxes = new Map();
  const arrows = [];
  const { path } = incident;
  path.forEach((id, at) => {
    const note = at === 0 ? "origin" : at === path.length - 1 && at > 1 ? "furthest reached" : kindOf(id);
    boxes.set(id, { id, role: at ? "path" : "origin", note });
  });
  addSteps([...incident.steps, ...alerts], path, alerts.length < incident.alert_count, boxes, arrows);
  path.slice(1).forEach((to, at) => {
    const drawn = arrows.some((each) => each.from === path[at] && each.to === to);
    if (!drawn) arrows.push({ from: path[at], to, role: "trail" });
  });
  addNeighbors(incident, alerts, boxes, arrows);
  const has = (role) => arrows.some((each) => each.role === role);
  const legend = [
    has("trail") && ["trail", "Traced back from its alerts"],
    has("path") && ["path", "The path"],
    has("step") && ["step", "Also alerted"],
    has("failed") && ["failed", "Refused"],
    has("neighbor") && ["neighbor", "Neighbor implicated"],
  ];
  const drawn = [...boxes.values()];
  return html`<${Diagram} about="The incident's path" boxes=${drawn} arrows=${arrows} legend=${legend} />`;
}

/** An alert has the fields of a step. With `partial` some alerts are not at hand, so a count is a least one. */
function addSteps(steps, path, partial, boxes, arrows) {
  const pairs = Map.groupBy(steps, (step) => JSON.stringify([step.source, step.target]));
  const hidden = [];
  const room = path.length + OTHERS;
  const peak = (same) => Math.max(...same.map((step) => step.score));
  for (const same of [...pairs.values()].sort((a, b) => peak(b) - peak(a))) {
    const { source, target } = same[0];
    const missing = [...new Set([source, target])].filter((id) => !boxes.has(id));
    if (boxes.size + missing.length > room) {
      hidden.push(same[0]);
      continue;
    }
    for (const id of missing) boxes.set(id, { id, role: "step" });
    const passed = same.filter((step) => !step.failed);
    const onPath = path.some((id, at) => id === source && path[at + 1] === target);
    const role = !passed.length ? "failed" : onPath ? "path" : "step";
    const lines = caption(passed.length ? passed : same, partial);
    // A logon at a host's own keyboard has no way to draw.
    if (source === target) boxes.get(source).note ??= lines[0];
    else arrows.push({ from: source, to: target, role, lines: onPath ? lines : [], title: lines.join(", ") });
    const refused = same.filter((step) => step.failed);
    if (onPath && passed.length && refused.length) {
      arrows.push({ from: source, to: target, role: "failed", lines: caption(refused, partial) });
    }
  }
  addHidden(hidden, partial, boxes, arrows);
}

function caption(steps, partial) {
  const accounts = [...new Set(steps.map((step) => step.account).filter(Boolean))];
  const who = accounts.length > 1 ? `${accounts.length}${partial ? "+" : ""} accounts` : accounts.map(labelOf)[0];
  return [
    who && `${steps[0].failed ? "refused" : "as"} ${who}`,
    `${clock(steps[0].t)}, score ${steps[0].score.toFixed(1)}`,
  ].filter(Boolean);
}

/** What has no room is one box for each node that it hangs on. */
function addHidden(hidden, partial, boxes, arrows) {
  const outward = hidden.filter((step) => boxes.has(step.source));
  const inward = hidden.filter((step) => boxes.has(step.target));
  for (const [steps, end, others] of [
    [outward, "source", "targets"],
    [inward, "target", "sources"],
  ]) {
    for (const [anchor, same] of Map.groupBy(steps, (step) => step[end])) {
      const id = `\0${others} of ${anchor}`;
      boxes.set(id, { id, role: "more", label: `${same.length}${partial ? "+" : ""} more` });
      const role = same.every((step) => step.failed) ? "failed" : "step";
      arrows.push(end === "source" ? { from: anchor, to: id, role } : { from: id, to: anchor, role });
    }
  }
}

function addNeighbors({ neighbors, steps }, alerts, boxes, arrows) {
  let room = NEIGHBORS;
  for (const { node, of, reason } of neighbors) {
    // One host is the destination of one alert and the source of the next, so the end has to match too.
    const same = (named) => named.node === node && named.of === of && named.reason === reason;
    const alert = alerts.find((each) => each.neighbors.some(same));
    const end = alert?.[END_OF[of]];
    if (
      !room ||
      !end ||
      boxes.has(node) ||
      steps.some((step) => [step.account, step.source, step.target].includes(node))
    )
      continue;
    if (!boxes.has(end)) {
      if (end !== alert.account || !boxes.has(alert.target)) continue;
      boxes.set(end, { id: end, role: "step", note: "account" });
      arrows.push({ from: end, to: alert.target, role: alert.failed ? "failed" : "step" });
    }
    boxes.set(node, { id: node, role: "neighbor", note: kindOf(node) });
    arrows.push({ from: node, to: end, role: "neighbor", title: visible(reason) });
    room--;
  }
}
