// A numeric series as a line chart.
/** @import {Line, Series} from "../lib/types.js" */
import { h, svg } from "../lib/dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 170, 52, 14, 10, 22];
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });
const TINY = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "scientific" });

/** @param {number} value */
const short = (value) => (value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e15) ? TINY : SHORT).format(value);

/** @param {number} low @param {number} high @param {number} from @param {number} to */
const scale = (low, high, from, to) => (/** @type {number} */ value) =>
  high > low ? from + ((value - low) / (high - low)) * (to - from) : (from + to) / 2;

/** Round values within a range. @param {number} low @param {number} high */
function ticks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * ([1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5) ?? 10);
  const all = Array.from({ length: 6 }, (_, at) => (Math.ceil(low / step) + at) * step);
  return high > low ? all.filter((tick) => tick <= high) : [low];
}

/** Each line has a chart of its own, since a loss and a step count share no scale. @param {Line} line @param {string} axis */
function chart(line, axis) {
  const [first, last] = [line.points[0]?.[0] ?? 0, line.points.at(-1)?.[0] ?? 0];
  const [x, y] = [scale(first, last, LEFT, WIDTH - RIGHT), scale(line.min, line.max, HEIGHT - BOTTOM, TOP)];
  const path = `M${line.points.map(([a, b]) => `${x(a).toFixed(1)} ${y(b).toFixed(1)}`).join("L")}`;
  const whole = line.points.every(([a]) => Number.isInteger(a));
  return h(
    "figure.chart",
    {},
    h(
      "figcaption",
      {},
      line.name && h("strong", {}, line.name, axis && ` by ${axis}`),
      h("span.muted", {}, line.summary),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Chart of ${line.summary}` },
      ticks(line.min, line.max).map((tick) => [
        svg("path.grid", { d: `M${LEFT} ${y(tick)}H${WIDTH - RIGHT}` }),
        svg("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, short(tick)),
      ]),
      ticks(first, last)
        .filter((tick) => !whole || Number.isInteger(tick))
        .map((tick) => svg("text", { x: x(tick), y: HEIGHT - 4, "text-anchor": "middle" }, short(tick))),
      svg("path.area", { d: `${path}V${HEIGHT - BOTTOM}H${x(first)}z` }),
      svg("path.line", { d: path }),
      line.points.map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), r: 4 }, svg("title", {}, `${a}: ${b}`))),
    ),
  );
}

/** @param {Series} series */
export const drawSeries = (series) => series.lines.map((line) => chart(line, series.x));
