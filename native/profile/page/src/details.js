// The chosen method: its hot lines, or how it changed.
import { trendOf } from "./boxes.js";
import { NONE } from "./data.js";
import { byId, el, grid, refill, withBar } from "./dom.js";
import { growth, origin, percent, quantity, shortName } from "./format.js";
import { hotLines } from "./methods.js";
import { change, view } from "./view.js";

/** @typedef {import("./selection.js").Selection} Selection */

/**
 * @param {Selection} selection
 * @param {number} method
 */
export function showDetails(selection, method) {
  const details = byId("details");
  details.hidden = method === NONE;
  if (method === NONE) return;
  const { comparison } = selection.series;
  const close = el("button", { ariaLabel: "Close the details", onclick: () => change({ method: NONE }) }, "×");
  refill(
    details,
    el("header", "", el("div", "", el("h3", "", shortName(method)), el("p", "", origin(method))), close),
    el(
      "div",
      "actions",
      el("button", { onclick: () => focusOnMethod(true) }, "Who calls it"),
      el("button", { onclick: () => focusOnMethod(false) }, "What it calls"),
    ),
    comparison ? changeTable(selection, comparison, method) : lineTable(selection, method),
  );
}

/**
 * Starts the flame graph from the chosen method, wherever it is called.
 * @param {boolean} callers
 */
export function focusOnMethod(callers) {
  change({ focus: view.method, callers, zoom: [] });
}

/**
 * @param {Selection} selection
 * @param {number} method
 */
function lineTable(selection, method) {
  const share = (/** @type {number} */ weight) => {
    const text = weight > 0 ? percent(weight, selection.total) : "–";
    return withBar(el("div", { title: quantity(weight, selection.series) }, text), weight / selection.total);
  };
  const rows = hotLines(selection, method).map(({ number, self, total, callee }) => {
    const onclick = () => change({ method: callee });
    const link =
      callee !== NONE && el("button", { title: "What this line spends most in", onclick }, shortName(callee));
    return [el("div", "place", el("b", "", number > 0 ? String(number) : "any"), link), share(self), share(total)];
  });
  return rows.length > 0 ? grid(["Line", "Self", "Total"], rows) : el("p", "hint", "No samples in this selection");
}

/**
 * @param {Selection} selection
 * @param {import("./data.js").Comparison} comparison
 * @param {number} method
 */
function changeTable({ series }, { changes }, method) {
  const [, ...shifts] = changes.find(([changed]) => changed === method) ?? [];
  const rows = shifts.map((shift, index) => [
    ["Self", "Total"][index],
    quantity(shift[0], series),
    quantity(shift[1], series),
    el("span", trendOf(shift), growth(shift)),
    `±${quantity(shift[2], series)}`,
  ]);
  return grid(["", "Before", "After", "Change", "Noise"], rows);
}
