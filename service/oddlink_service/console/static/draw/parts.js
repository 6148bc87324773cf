// The small parts that every view is made of.

import htm from "htm";
import { createContext, h } from "preact";
import { useContext, useState } from "preact/hooks";
import { bare, count, kindOf, visible } from "oddlink/draw/words.js";

/** Values put into these templates become text nodes and attributes, never markup. */
export const html = htm.bind(h);

/**
 * What differs between the console and a report: `nodeLink(name)` and `incidentLink(id)` give a URL or null, and the
 * hook `useNode(name)` gives `{data, error}`.
 */
export const Site = createContext();

const LETTER = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc]";
/** From one right-to-left letter to the last before the sentence goes on in English. */
const RIGHT_TO_LEFT = new RegExp(`(${LETTER}(?:[^A-Za-z,]*${LETTER})?)`);

/** A sentence that may hold names. Right-to-left words are set apart, or they would take nearby numbers with them. */
export function Sentence({ text }) {
  const pieces = visible(text).split(RIGHT_TO_LEFT);
  return pieces.map((piece, at) => (at % 2 ? html`<bdi>${piece}</bdi>` : piece));
}

/** With `tagged`, an account says that it is one: most names are of hosts. */
export function Name({ node, tagged }) {
  const href = useContext(Site).nodeLink(node);
  const name = html`<bdi class="name">${visible(bare(node))}</bdi>`;
  const tag = tagged && kindOf(node) === "account" && html`${" "}<span class="tag">${kindOf(node)}</span>`;
  return html`${href ? html`<a href=${href}>${name}</a>` : name}${tag}`;
}

export const joined = (items, between) => items.flatMap((item, at) => (at ? [between, item] : [item]));

export const Tag = ({ tone = "", children }) => html`<span class="tag ${tone}">${children}</span>`;

export const Score = ({ value }) => html`<span class="score ${value >= 6 ? "high" : ""}">${value.toFixed(1)}</span>`;

export const Empty = ({ children }) => html`<div class="empty">${children}</div>`;

/** `span` is in twelfths of the page's width. */
export function Panel({ title, note, span = 12, aside, children }) {
  return html`<section class="panel span-${span}" aria-label=${title}>
    <header><h2>${title}</h2>${note && html`<p>${note}</p>`}${aside && html`<div class="aside">${aside}</div>`}</header>
    ${children}
  </section>`;
}

/** Pairs of a label and a value. One without a value is left out. */
export function Facts({ facts }) {
  const shown = facts.filter(([, value]) => value || value === 0);
  return html`<dl class="facts">
    ${shown.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}
    </dl>`;
}

/** A column is `[heading, cell(row), class]`. Past `first` rows, the rest wait behind a button. */
export function Table({ columns, rows, keyOf, chosen, first = Infinity }) {
  const [all, setAll] = useState(false);
  const used = columns.filter(Boolean);
  const line = (row, at) => html`<tr key=${keyOf?.(row) ?? at} class=${row === chosen ? "chosen" : ""}>
    ${used.map(([, cell, style]) => html`<td class=${style}>${cell(row)}</td>`)}
  </tr>`;
  return html`<div class="table">
    <table>
      <thead><tr>${used.map(([heading, , style]) => html`<th scope="col" class=${style}>${heading}</th>`)}</tr></thead>
      <tbody>${rows.filter((row, at) => all || at < first || row === chosen).map(line)}</tbody>
    </table>
    ${
      rows.length > first &&
      html`<button class="plain" onClick=${() => setAll(!all)}>
        ${all ? "Show fewer" : `Show all ${count(rows.length)}`}
      </button>`
    }
  </div>`;
}

export const Bar = ({ share, tone = "" }) =>
  html`<span class="bar ${tone}"><span style=${{ width: `${100 * Math.min(Math.max(share, 0), 1)}%` }} /></span>`;

/** In place of what has not come, or could not be had. */
export function Pending({ error, children }) {
  if (!error) return html`<div class="empty" role="status">Loading…</div>`;
  return html`<div class="empty" role="alert"><p><${Sentence} text=${error.message} /></p>${children}</div>`;
}
