// The flame graph's toolbar and legend, the theme, and the keyboard.
import { header, NONE } from "./data.js";
import { focusOnMethod } from "./details.js";
import { byId, choices, el, fill, hideTip, refill, swatch } from "./dom.js";
import { chip } from "./filters.js";
import { flameKey, nextMatch, zoomOut } from "./flame.js";
import { percent, quantity, shortName } from "./format.js";
import { matchedWeight } from "./methods.js";
import { KINDS, systemIsDark } from "./palette.js";
import { change, resetView, showSeries, view } from "./view.js";

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {[boolean, string, string][]} */
const DIRECTIONS = [
  [false, "Top down", "From the threads' roots down to what they call"],
  [true, "Callers", "From the methods that were running back through their callers"],
];
/** @type {[string, string, string][]} */
const SIDES = [
  ["before", "Before", "Boxes are as wide as they were before, which shows code that is gone"],
  ["", "After", "Boxes are as wide as they are after, which shows code that is new"],
];
const TRENDS = [
  { colour: "grew", title: "Grew" },
  { colour: "shrank", title: "Shrank" },
  { colour: "same", title: "Within sampling noise" },
];

/** @param {boolean} callers */
function turn(callers) {
  change({ callers, zoom: [] });
}

/**
 * @param {import("./selection.js").Selection} selection
 * @param {import("./methods.js").Matches} matches
 */
export function showControls(selection, matches) {
  const { series, total } = selection;
  document.documentElement.dataset.theme = view.theme;
  document.body.classList.toggle("enlarged", view.enlarged);
  byId("enlarge").ariaPressed = String(view.enlarged);
  refill(byId("direction"), ...choices(DIRECTIONS, view.callers, turn));
  refill(byId("sides"), ...choices(series.comparison ? SIDES : [], view.widths, (widths) => change({ widths })));
  const unfocus = () => change({ focus: NONE, zoom: [] });
  refill(
    byId("scoping"),
    view.focus !== NONE && chip(el("b", "", `From ${shortName(view.focus)}`), "the focus", unfocus),
    view.zoom.length > 0 && chip(el("b", "", "Zoomed"), "the zoom", () => change({ zoom: [] })),
  );

  if (searchBox.value !== view.search) searchBox.value = view.search;
  const matched = matches ? matchedWeight(selection, matches.leaves) : 0;
  const share = matched > 0 ? `${percent(matched, total)} · ${quantity(matched, series)}` : "No match";
  fill(byId("matched"), matches && share);

  const kinds = [...KINDS].filter(([kind]) => series.frame.kind.includes(kind)).map(([, key]) => key);
  const key = (/** @type {{ colour: string, title: string }} */ { colour, title }) =>
    el("span", "", swatch(`var(--${colour})`), title);
  fill(byId("kinds"), ...(series.comparison ? TRENDS : kinds).map(key));
  const { gc, safepoints } = header.recording ?? {};
  const lanes = [
    gc?.count && { colour: "gc", title: "GC pauses" },
    safepoints?.count && { colour: "safepoint", title: "Safepoints" },
  ];
  fill(byId("lanes"), ...lanes.map((lane) => (lane && !series.isSnapshot ? key(lane) : false)));
}

function toggleTheme() {
  const isDark = view.theme ? view.theme === "dark" : systemIsDark.matches;
  change({ theme: isDark ? "light" : "dark" }, "replaceState");
}

function toggleRoom() {
  change({ enlarged: !view.enlarged }, "replaceState");
}

/** Undoes the narrowest choice. */
function backOut() {
  hideTip();
  if (view.search) change({ search: "" });
  else if (view.zoom.length > 0 || view.method !== NONE) change({ zoom: [], method: NONE });
  else if (view.focus !== NONE) change({ focus: NONE });
  else change({ range: null });
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  "/": () => {
    searchBox.focus();
    searchBox.select();
  },
  "?": () => byId("help").showPopover(),
  0: resetView,
  c: () => turn(!view.callers),
  f: () => focusOnMethod(view.callers),
  m: toggleRoom,
  n: () => nextMatch(1),
  N: () => nextMatch(-1),
  t: toggleTheme,
  Backspace: zoomOut,
  Escape: backOut,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
  if (isOthers || target instanceof HTMLInputElement || document.querySelector(":popover-open")) return;
  const isOnFlame = target === document.body || target === byId("flame") || key.startsWith("Arrow");
  if (Object.hasOwn(SHORTCUTS, key)) SHORTCUTS[key]();
  else if (Number(key) - 1 in header.series) showSeries(Number(key) - 1);
  else if (!isOnFlame || !flameKey(key)) return;
  event.preventDefault();
}

export function listenToControls() {
  addEventListener("keydown", onKey);
  searchBox.oninput = () => change({ search: searchBox.value }, view.search ? "replaceState" : "pushState");
  searchBox.onkeydown = ({ key }) => {
    if (key === "Enter") nextMatch(1);
    if (key !== "Escape") return;
    change({ search: "" });
    byId("flame").focus();
  };
  byId("theme").onclick = toggleTheme;
  byId("enlarge").onclick = toggleRoom;
  byId("reset").onclick = resetView;
}
