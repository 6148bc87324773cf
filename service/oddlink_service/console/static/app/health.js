// Whether a graph is well, and what to do where it is not; and what became of its logs.

import { html, Panel, Sentence, Table, Tag } from "oddlink/draw/parts.js";
import { count, duration, percent, plural, visible } from "oddlink/draw/words.js";

const DRIFTING = 3;
const NEARLY_FULL = 0.9;
const STALE_CHECKPOINT_SECONDS = 300;
const BARREN_RECORDS = 1000;

/** Each is `[label, state, advice]`. There is advice only where something is wrong. */
function checks(about, status, feed) {
  const rejects = Object.entries(status.rejects).filter(([, rows]) => rows);
  const full = about.limits && Math.max(about.nodes / about.limits.nodes, about.pairs / about.limits.pairs);
  return [
    [
      "Model",
      about.model,
      about.warming &&
        "It has no bundle, so scores lack the trained parts. Train one, and roll it out with oddlink admin.",
    ],
    ["Learning", about.frozen ? "frozen" : "on", about.frozen && "Nothing new becomes normal until it is unfrozen."],
    [
      "High scores",
      `${about.drift.toFixed(1)} times the expected share`,
      about.drift >= DRIFTING &&
        "An attack is under way, or the traffic has changed. If it has changed for good, train again.",
    ],
    about.drifted && [
      "Drifted series",
      count(about.drifted.length),
      about.drifted.length > 0 && `Refit to learn the new relations of ${about.drifted.slice(0, 5).join(", ")}.`,
    ],
    about.new_series?.length > 0 && [
      "New series",
      count(about.new_series.length),
      "They are not scored until a refit takes them in.",
    ],
    about.limits && [
      "Memory",
      `${plural(about.nodes, "node")}, ${plural(about.pairs, "pair")}`,
      full >= NEARLY_FULL && `${percent(full)} of its limit: old ones make room for new. Train with higher limits.`,
    ],
    [
      "Store",
      status.store_persistent ? "on disk" : "not durable",
      !status.store_persistent && "A crash of Redis loses edges. Set appendonly yes.",
    ],
    status.store_fullness >= NEARLY_FULL && [
      "Redis",
      `${percent(status.store_fullness)} full`,
      "Rows are refused once it is full. Raise its maxmemory.",
    ],
    [
      "Checkpoint",
      status.checkpoint_age < 1 ? "up to date" : `${duration(status.checkpoint_age)} behind`,
      status.checkpoint_age >= STALE_CHECKPOINT_SECONDS && "A restart will be slow. Look in the service's log.",
    ],
    [
      "Rejected rows",
      rejects.map(([cause, rows]) => `${count(rows)} (${cause})`).join(", ") || "none",
      rejects.length > 0 && "The reply to the sender names the cause of each.",
    ],
    status.skipped > 0 && [
      "Skipped batches",
      count(status.skipped),
      "They made scoring fail. The service's log has the traceback.",
    ],
    feed?.records_since_logon >= BARREN_RECORDS && [
      "Logs",
      `${count(feed.records_since_logon)} records without a logon`,
      "See their causes below.",
    ],
  ].filter(Boolean);
}

export function Health({ about, status, feed, span }) {
  const line = ([label, state, advice]) => html`<li class=${advice ? "warn" : "good"}>
    <span>${label}</span><span>${state}</span>${advice && html`<small><${Sentence} text=${advice} /></small>`}
  </li>`;
  const all = checks(about, status, feed);
  const wrong = all.filter(([, , advice]) => advice).length;
  const verdict = html`<${Tag} tone=${wrong ? "warn" : "good"}>${wrong ? `${wrong} to look at` : "all well"}<//>`;
  return html`<${Panel} title="Health" span=${span} aside=${verdict}><ul class="checks">${all.map(line)}</ul><//>`;
}

export function Feed({ feed }) {
  const causes = ["rejected", "ignored"].flatMap((fate) => feed[fate].map((cause) => ({ ...cause, fate })));
  const formats = Object.entries(feed.logons).map(([format, logons]) => `${plural(logons, "logon")} read as ${format}`);
  if (!causes.length && !formats.length) return null;
  const columns = [
    ["Records", (each) => count(each.count), "figure"],
    ["Fate", (each) => html`<${Tag} tone=${each.fate === "rejected" ? "bad" : ""}>${each.fate}<//>`, "tight"],
    [
      "Why, with a sample",
      (each) =>
        html`<details>
          <summary><${Sentence} text=${each.cause} /></summary>
          <pre>${visible(each.sample)}</pre>
        </details>`,
    ],
  ];
  const note = `${formats.join(", ") || "No logon"}, by this replica since it started.`;
  if (!causes.length) return html`<${Panel} title="Logs" note="${note} No record was ignored or rejected." />`;
  return html`<${Panel} title="Logs" note=${note}>
    <${Table} columns=${columns} rows=${causes} keyOf=${(each) => each.fate + each.cause} first=${6} />
  <//>`;
}
