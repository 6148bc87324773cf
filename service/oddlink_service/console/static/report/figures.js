// The charts that only a report has.

import { Chart } from "oddlink/draw/chart.js";
import { html, Panel, Table } from "oddlink/draw/parts.js";
import { count, number, percent, visible } from "oddlink/draw/words.js";

const COLORS = ["accent", "bad", "good", "violet", "warn", "teal", "pink", "dim"];
const TRADE_ROWS = 10;

const rounded = (value) => number(Number(value.toPrecision(value < 100 ? 2 : 4)));

export function PrecisionRecall({ curve: { name, recall, lines }, span }) {
  const series = lines.map(({ name, precision }, at) => ({
    label: visible(name),
    values: precision,
    color: COLORS[at % COLORS.length],
  }));
  return html`<${Panel} title="Precision against recall" note=${visible(name)} span=${span}>
    <${Chart}
      about="Precision against recall"
      x=${recall}
      xLabel="Recall"
      xFormat=${percent}
      y=${{ range: [0, 1.02], format: percent }}
      series=${series}
      height=${230}
    />
  <//>`;
}

export function ScoresOverTime({ run: { course, threshold, labelled } }) {
  const series = [
    { label: labelled ? "Normal" : "Score", values: course.normal, color: "accent", style: "stems" },
    labelled && { label: "Labelled anomaly", values: course.anomalous, color: "bad", style: "dots" },
    { label: "Threshold at the end", values: course.t.map(() => threshold), color: "warn", style: "dashed" },
  ].filter(Boolean);
  const note = "The highest of each slice of time. Drag to zoom; double-click to go back.";
  return html`<${Panel} title="Scores over time" note=${note}>
    <${Chart} about="Scores over time" x=${course.t} series=${series} height=${230} />
  <//>`;
}

export function Trade({ run }) {
  const { thresholds, incidents, false_incidents, caught, per } = run.trade;
  const positive = (values) => values.map((value) => value || null);
  const series = [
    { label: `Incidents ${per}`, values: positive(incidents), color: "accent" },
    run.labelled && { label: "Of which false", values: positive(false_incidents), color: "warn" },
  ].filter(Boolean);
  const columns = [
    ["Threshold", (at) => thresholds[at].toFixed(1), "figure"],
    [`Incidents ${per}`, (at) => rounded(incidents[at]), "figure wide"],
    run.labelled && ["False", (at) => rounded(false_incidents[at]), "figure wide"],
    run.labelled && ["Anomalies caught", (at) => percent(caught[at]), "figure wide"],
  ];
  const halves = [...thresholds.keys()].filter((at) => Number.isInteger(2 * thresholds[at]));
  const round = halves.filter((_, place) => place % Math.ceil(halves.length / TRADE_ROWS) === 0);
  const note = `An estimate. In red, the threshold at the end. Incidents raised: ${count(run.incident_count)}.`;
  return html`<${Panel} title="Threshold against incidents" note=${note} span=${7}>
      <${Chart}
        about="Incidents at each threshold"
        x=${thresholds}
        xLabel="Threshold"
        y=${{ log: true }}
        series=${series}
        band=${[run.threshold, run.threshold]}
        height=${280}
      />
    <//>
    <${Panel} title="At round thresholds" span=${5}><${Table} columns=${columns} rows=${round} /><//>`;
}
