// What the reader has chosen. All of it lives in the URL's fragment, so a link restores it and Back undoes a step.
import { header, NONE } from "./data.js";

/**
 * @typedef {object} View
 * @property {number} series
 * @property {Map<string, string[]>} filters The values kept, by facet.
 * @property {[number, number] | null} range Buckets, without the last.
 * @property {string} search
 * @property {boolean} callers Whether the flame graph goes from callees to callers.
 * @property {boolean} enlarged Whether the flame graph takes the room of what is above it.
 * @property {number} focus The method that the flame graph starts from.
 * @property {number[]} zoom The methods on the way to the box that fills the width.
 * @property {number} method The method whose details are shown.
 * @property {string} rank What the table lists: methods, `own` or `subjects`.
 * @property {string} sort
 * @property {string} widths In a comparison, whether boxes are as wide as they were after, or `before`.
 * @property {string} theme `light`, `dark`, or the system's.
 */

/** The settings that go into the URL as they are. Empty is the default. */
const WORDS = /** @type {const} */ (["search", "rank", "sort", "widths", "theme"]);
const FILTER_PREFIX = "only.";

/** @returns {View} */
function parseView() {
  const query = new URLSearchParams(location.hash.slice(1));
  const methodOf = (/** @type {string | null} */ text) => {
    const method = parseInt(text ?? "", 36);
    return method in header.names ? method : NONE;
  };
  const word = (/** @type {string} */ key) => query.get(key) ?? "";
  const filterKeys = [...new Set(query.keys())].filter((key) => key.startsWith(FILTER_PREFIX));
  const series = header.series.findIndex(({ key }) => key === query.get("event"));
  return {
    series: Math.max(0, series),
    filters: new Map(filterKeys.map((key) => [key.slice(FILTER_PREFIX.length), query.getAll(key)])),
    range: parseRange(word("from"), word("to")),
    callers: query.has("callers"),
    enlarged: query.has("enlarged"),
    focus: methodOf(query.get("focus")),
    zoom: word("zoom").split(".").filter(Boolean).map(methodOf),
    method: methodOf(query.get("method")),
    search: word("search"),
    rank: word("rank"),
    sort: word("sort"),
    widths: word("widths"),
    theme: word("theme"),
  };
}

/**
 * @param {...string} seconds
 * @returns {View["range"]}
 */
function parseRange(...seconds) {
  if (!header.recording) return null;
  const { bucketWidth, buckets } = header.recording;
  const bucketAt = (/** @type {string} */ text) => Math.round((parseFloat(text) * 1e9) / bucketWidth);
  const [from, to] = seconds.map((text) => Math.max(0, Math.min(buckets, bucketAt(text))));
  return from < to ? [from, to] : null;
}

function formatView() {
  const query = new URLSearchParams();
  if (view.series > 0) query.set("event", header.series[view.series].key);
  for (const key of WORDS) if (view[key]) query.set(key, view[key]);
  for (const [facet, values] of view.filters) for (const value of values) query.append(FILTER_PREFIX + facet, value);
  if (view.range && header.recording) {
    const width = header.recording.bucketWidth;
    const [from, to] = view.range.map((bucket) => String(Math.round((bucket * width) / 1e3) / 1e6));
    query.set("from", from);
    query.set("to", to);
  }
  if (view.callers) query.set("callers", "1");
  if (view.enlarged) query.set("enlarged", "1");
  if (view.focus !== NONE) query.set("focus", view.focus.toString(36));
  if (view.method !== NONE) query.set("method", view.method.toString(36));
  if (view.zoom.length > 0) query.set("zoom", view.zoom.map((method) => method.toString(36)).join("."));
  return `#${query}`;
}

export const view = parseView();

let viewChanged = () => {};

/** @param {() => void} listener */
export function onViewChange(listener) {
  viewChanged = listener;
  addEventListener("popstate", () => {
    Object.assign(view, parseView());
    listener();
  });
}

/**
 * @param {Partial<View>} changes
 * @param {"pushState" | "replaceState"} step `replaceState` if Back should not stop at the view before this one.
 */
export function change(changes, step = "pushState") {
  const before = formatView();
  Object.assign(view, changes);
  viewChanged();
  if (formatView() !== before) history[step](null, "", formatView());
}

/**
 * Switches to an event. Filters, time range and search stay.
 * @param {number} series
 * @param {Partial<View>} changes
 */
export function showSeries(series, changes = {}) {
  change({ series, zoom: [], focus: NONE, method: NONE, ...changes });
}

export function resetView() {
  showSeries(view.series, { filters: new Map(), range: null, search: "", callers: false });
}
