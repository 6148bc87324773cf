// Charts, drawn by uPlot.

import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { html } from "oddlink/draw/parts.js";
import { isDate, number, time } from "oddlink/draw/words.js";

const FONT = "12px system-ui, sans-serif";
const DAY = 86400;

const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const STYLES = {
  line: () => ({ width: 1.5 }),
  area: (stroke) => ({ width: 1.5, fill: `${stroke}26` }),
  dashed: () => ({ width: 1.5, dash: [6, 4], spanGaps: true }),
  dots: (stroke) => ({ paths: () => null, fill: stroke, points: { show: true, size: 7, fill: stroke } }),
  stems: (stroke) => ({ paths: uPlot.paths.bars({ size: [1, 4, 1] }), width: 0, fill: stroke }),
  bars: (stroke) => ({ paths: uPlot.paths.bars({ size: [0.8] }), width: 0, fill: stroke }),
};

/**
 * `x` ascends. A series is `{label, values, color, style}`, with null for no value. `x` is a time unless there is an
 * `xLabel`; with `categories` it counts them. `y` is `{log, range, format}`. `band` shades a span of `x`.
 */
export function Chart(props) {
  const { x, series, about, height = 200 } = props;
  const box = useRef();
  const drawn = useRef({}).current;
  drawn.props = props;
  const data = [x, ...series.map((each) => each.values)];
  const shape = JSON.stringify([series.map((each) => [each.label, each.style]), props.categories, isDate(x[0])]);

  useLayoutEffect(() => {
    const element = box.current;
    const plot = (drawn.plot = new uPlot({ width: element.clientWidth, height, ...optionsOf(drawn) }, data, element));
    plot.over.addEventListener("dblclick", () => (drawn.zoomed = false));
    const watcher = new ResizeObserver(
      () => element.clientWidth && plot.setSize({ width: element.clientWidth, height }),
    );
    watcher.observe(element);
    return () => {
      watcher.disconnect();
      plot.destroy();
    };
  }, [shape]);
  useLayoutEffect(() => {
    drawn.plot.setData(data, !drawn.zoomed);
    if (drawn.zoomed) drawn.plot.redraw();
  });
  return html`<div class="chart" role="img" aria-label=${about} ref=${box} />`;
}

function optionsOf(drawn) {
  const { x, series, xLabel, categories, y = {}, xFormat = number } = drawn.props;
  const dated = !xLabel && isDate(x[0]);
  const format = y.format ?? number;
  const axis = {
    stroke: color("dim"),
    font: FONT,
    labelFont: FONT,
    grid: { stroke: color("rule"), width: 1 },
    ticks: { show: false },
  };
  const written = (spell) => (_, value) => (value == null ? "" : spell(value));
  const spellX = categories ? (at) => categories[at] : xLabel ? xFormat : time;
  return {
    tzDate: (t) => uPlot.tzDate(new Date(t * 1000), "Etc/UTC"),
    padding: [10, 30, 0, 0],
    cursor: { y: false, drag: { x: !categories, y: false } },
    scales: {
      x: { time: dated, range: (_, low, high) => xRange(drawn.props, low, high) },
      y: { distr: y.log ? 3 : 1, range: (_, low, high) => yRange(y, low, high) },
    },
    axes: [
      {
        ...axis,
        size: dated ? 40 : 26,
        labelSize: 18,
        label: xLabel,
        space: dated ? 70 : categories ? 28 : 55,
        ...(categories && { incrs: [1, 2, 3, 6], grid: { show: false } }),
        values: dated ? timeTicks : (_, ticks) => ticks.map(spellX),
      },
      {
        ...axis,
        size: 56,
        space: 24,
        ...(y.log && { splits: (_, __, low, high) => decades(low, high), filter: (_, ticks) => ticks }),
        values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : format(tick))),
      },
    ],
    series: [
      { label: "", value: written(spellX) },
      ...series.map(({ label, color: name, style = "line" }) => ({
        label,
        stroke: color(name),
        points: { show: false },
        value: written(format),
        ...STYLES[style](color(name)),
      })),
    ],
    hooks: {
      setSelect: [(plot) => plot.select.width && (drawn.zoomed = true)],
      drawClear: [(plot) => drawn.props.band && shade(plot, drawn.props.band)],
    },
  };
}

function xRange({ categories, series, xLabel }, low, high) {
  if (categories) return [-0.5, categories.length - 0.5];
  if (low === high) return xLabel ? [low - 1, high + 1] : [low - 60, high + 60];
  const margin = series.some((each) => ["dots", "stems"].includes(each.style)) ? (high - low) / 40 : 0;
  return [low - margin, high + margin];
}

function yRange({ log, range, free }, low, high) {
  if (range) return range;
  if (log) return high > 0 ? [Math.min(low, 1) / 2, Math.max(high * 2, 10)] : [0.5, 10];
  if (free && low != null) return uPlot.rangeNum(low, high, 0.1, true);
  return [0, high > 0 ? high * 1.12 : 1];
}

function decades(low, high) {
  const ticks = [];
  for (let power = Math.ceil(Math.log10(low)); 10 ** power <= high; power++) ticks.push(10 ** power);
  return ticks;
}

/** The date stands under the first tick of each day. */
function timeTicks(_, ticks, __, ___, step) {
  return ticks.map((tick, at) => {
    const [date, hour] = time(tick).split(" ");
    if (step >= DAY) return step >= 28 * DAY ? date.slice(0, 7) : date.slice(5) + (at ? "" : `\n${date.slice(0, 4)}`);
    const newDay = at === 0 || !time(ticks[at - 1]).startsWith(date);
    return (step < 60 ? hour : hour.slice(0, 5)) + (newDay ? `\n${date}` : "");
  });
}

function shade(plot, band) {
  const { left, top, width, height } = plot.bbox;
  const [from, to] = band.map((t) => Math.min(Math.max(plot.valToPos(t, "x", true), left), left + width));
  plot.ctx.save();
  plot.ctx.fillStyle = `${color("bad")}${band[0] === band[1] ? "aa" : "1f"}`;
  plot.ctx.fillRect(from - 1, top, to - from + 2, height);
  plot.ctx.restore();
}

/** Activity by hour of the day, with the hours in `marked` in red. */
export function Hours({ hours, marked = new Set(), height = 150 }) {
  const total = hours.reduce((sum, each) => sum + each, 0) || 1;
  const shares = hours.map((each) => (100 * each) / total);
  const series = [{ label: "Usual activity", values: shares, color: "accent", style: "bars" }];
  if (marked.size) {
    const values = shares.map((share, hour) => (marked.has(hour) ? share : null));
    series.push({ label: "This incident", values, color: "bad", style: "dots" });
  }
  return html`<${Chart}
    about="Activity by hour of the day"
    x=${[...hours.keys()]}
    xLabel="Hour of the day, UTC"
    categories=${hours.map((_, hour) => String(hour).padStart(2, "0"))}
    y=${{ format: (value) => `${Number(value.toFixed(1))}%` }}
    series=${series}
    height=${height}
  />`;
}
