// The filter buttons, and the list of values that each one opens.
import { byId, el, fill, refill, withBar } from "./dom.js";
import { facetsOf, isUseful } from "./facets.js";
import { counted, percent, quantity } from "./format.js";
import { weightsByValue } from "./selection.js";
import { rangeText } from "./timeline.js";
import { change, view } from "./view.js";

/**
 * @typedef {import("./data.js").Series} Series
 * @typedef {import("./facets.js").Facet} Facet
 */

const VALUES_SHOWN = 100;

/** @param {string} value */
function valueText(value) {
  return value || "(none)";
}

/**
 * @param {Facet} facet
 * @param {string[]} values
 */
function keepOnly({ key }, values) {
  const filters = new Map(view.filters).set(key, values);
  if (values.length === 0) filters.delete(key);
  change({ filters });
}

/**
 * A chosen setting, with a button that clears it.
 * @param {HTMLElement} label
 * @param {string} what
 * @param {() => void} onclick
 */
export function chip(label, what, onclick) {
  const title = `Clear ${what}`;
  return el("span", "chip", label, el("button", { title, ariaLabel: title, onclick }, "×"));
}

/** @param {import("./selection.js").Selection} selection */
export function showFilters({ series, total, samples }) {
  byId("scope").hidden = Boolean(series.comparison);
  const facets = facetsOf(series).filter((facet) => view.filters.has(facet.key) || isUseful(series, facet));
  const buttons = facets.map((facet) => {
    const values = view.filters.get(facet.key);
    const kept = values && (values.length === 1 ? valueText(values[0]) : `${values.length} chosen`);
    const button = el(
      "button",
      { className: "facet", name: facet.key },
      el("span", "", facet.title),
      kept && el("b", "", kept),
    );
    button.onclick = () => openPicker(series, facet, button);
    return values ? chip(button, `the filter on ${facet.title}`, () => keepOnly(facet, [])) : button;
  });
  const range = view.range
    ? chip(el("b", "", rangeText(view.range)), "the time range", () => change({ range: null }))
    : el("span", "hint", "Drag below to select a time range");
  const snapshot = el("span", "hint", "A snapshot from the end of the recording");
  refill(byId("filters"), ...buttons, series.isSnapshot ? snapshot : range);
  fill(byId("selected"), el("b", "", quantity(total, series)), ` in ${counted(samples, "sample")}`);
}

/**
 * @param {Series} series
 * @param {Facet} facet
 * @param {HTMLElement} anchor
 */
function openPicker(series, facet, anchor) {
  const weights = weightsByValue(series, view, facet);
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  const chosen = () => view.filters.get(facet.key) ?? [];
  const finder = el("input", { type: "search", placeholder: "Find, then Enter keeps all found", ariaLabel: "Find" });
  const found = () => weights.filter(([value]) => value.toLowerCase().includes(finder.value.trim().toLowerCase()));
  const list = el("div", "values");

  const row = (/** @type {[string, number]} */ [value, weight]) => {
    const box = el("input", { type: "checkbox", checked: chosen().includes(value) });
    box.onchange = () => keepOnly(facet, box.checked ? [...chosen(), value] : chosen().filter((it) => it !== value));
    const cells = [el("span", "", valueText(value)), el("b", "", percent(weight, total))];
    return withBar(el("label", { title: `${value}: ${quantity(weight, series)}` }, box, ...cells), weight / total);
  };
  const showValues = () => {
    const values = found();
    const rest = values.length - VALUES_SHOWN;
    const note = values.length === 0 ? "Nothing found" : rest > 0 && `and ${rest.toLocaleString("en-US")} more`;
    fill(list, ...values.slice(0, VALUES_SHOWN).map(row), note && el("p", "hint", note));
  };
  finder.oninput = showValues;
  finder.onkeydown = ({ key }) => {
    const values = found().map(([value]) => value);
    if (key !== "Enter" || values.length === 0) return;
    keepOnly(facet, values.length < weights.length ? values : []);
    showValues();
  };

  const picker = byId("picker");
  fill(picker, finder, list);
  showValues();
  picker.showPopover();
  // The browser would go back to the anchor, but a change of the filters replaces that.
  picker.onbeforetoggle = ({ newState }) => {
    if (newState === "closed") document.getElementsByName(facet.key)[0]?.focus();
  };
  const { left, bottom } = anchor.getBoundingClientRect();
  picker.style.left = `${Math.max(8, Math.min(left, innerWidth - picker.offsetWidth - 8))}px`;
  picker.style.top = `${scrollY + bottom + 6}px`;
  finder.focus();
}
