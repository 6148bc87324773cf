// Numbers, times and names as people read them. Times are in UTC.

/** Smaller times count rows, or seconds from the start of a data set. */
const FIRST_DATE = 1e8;
/** Control characters, and those that turn the direction of the text after them. */
const UNSEEN = /[\p{Cc}\p{Bidi_Control}\u2028\u2029\u200b\ufeff]/gu;
const PREFIX = /^(user|host):(?=[^])/;

const WHOLE = new Intl.NumberFormat("en");
const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

export const PATTERNS = {
  "lateral-movement": "Lateral movement",
  spraying: "Spraying",
  "brute-force": "Brute force",
  scan: "Scan",
  flood: "Flood",
  "account-misuse": "Account misuse",
  burst: "Burst",
  unusual: "Unusual",
  divergence: "Divergence",
};

export const count = (value) => WHOLE.format(value);
export const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
export const isDate = (t) => t >= FIRST_DATE;

export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 1e4 ? COMPACT : SIGNIFICANT).format(value);
}

export const time = (t) => (isDate(t) ? new Date(t * 1000).toISOString().slice(0, 19).replace("T", " ") : count(t));
export const minute = (t) => (isDate(t) ? time(t).slice(0, 16) : count(t));
export const clock = (t) => (isDate(t) ? time(t).slice(11, 16) : count(t));
export const hourOf = (t) => Math.floor(t / 3600) % 24;

export function duration(seconds) {
  for (const [unit, size] of Object.entries({ days: 86400, h: 3600, min: 60 })) {
    if (seconds >= 2 * size) return `${count(Math.round(seconds / size))} ${unit}`;
  }
  return `${Math.round(seconds)} s`;
}

/** How rare a score is in normal traffic. */
export const odds = (score) =>
  score > 12 ? "under 1 in a trillion" : `1 in ${count(Number((10 ** score).toPrecision(2)))}`;

export function rule({ rule, value }) {
  return {
    budget: `a budget of ${plural(value, "incident")} a day`,
    z: `a robust z-score of ${value}`,
    fixed: "fixed",
  }[rule];
}

/** Text with what cannot be seen written out, so that a name can neither pass for another nor reorder a sentence. */
export const visible = (text) => text.replace(UNSEEN, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

export const bare = (node) => node.replace(PREFIX, "");
export const kindOf = (node) => ({ user: "account", host: "host" })[PREFIX.exec(node)?.[1]];

/** Cut in the middle: long names tend to differ at their ends. */
export function shortened(text, most) {
  const characters = [...text];
  if (characters.length <= most) return text;
  return [...characters.slice(0, Math.floor(most / 2)), "…", ...characters.slice(1 - Math.ceil(most / 2))].join("");
}
