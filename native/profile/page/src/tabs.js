// A card for each event, with its total and the first places to look.
import { trendOf } from "./boxes.js";
import { header, loadSeries } from "./data.js";
import { byId, el, fill } from "./dom.js";
import { growth, percent, quantity, shortName, signed } from "./format.js";
import { rankMethods } from "./methods.js";
import { Selection } from "./selection.js";
import { showSeries, view } from "./view.js";

/** The style sheet shows as many of them as fit. */
const LEADS = 3;

const cards = header.series.map(({ title }, index) => {
  const total = el("b", "", "…");
  const tab = el("button", { className: "tab", onclick: () => showSeries(index) }, el("span", "", title), total);
  return { tab, total, card: el("div", "card", tab) };
});

export function showTabs() {
  if (!byId("tabs").hasChildNodes()) fill(byId("tabs"), ...cards.map(({ card }) => card));
  cards.forEach(({ tab }, index) => (tab.ariaPressed = String(index === view.series)));
}

/** Takes every series, so it comes after the first paint. */
export async function describeTabs() {
  for (const [index, { total, card }] of cards.entries()) {
    const series = await loadSeries(index);
    const { amount, leads } = series.comparison ? greatestChanges(series, series.comparison) : hottestLines(series);
    const buttons = leads.map(({ figure, method, line, rank }) => {
      const onclick = () => showSeries(index, { method, rank, sort: "" });
      const place = el("code", "", shortName(method), line > 0 && `:${line}`);
      return el("button", { className: "lead", title: header.names[method], onclick }, `${figure} in `, place);
    });
    fill(total, ...amount);
    card.append(el("div", "leads", ...buttons));
  }
}

/** @param {import("./data.js").Series} series */
function hottestLines(series) {
  const selection = Selection.of(series, { filters: new Map(), range: null, widths: "" });
  const heaviest = (/** @type {string} */ rank) =>
    rankMethods(selection, rank)
      .filter(({ self }) => self > 0)
      .sort((a, b) => b.self - a.self)
      .slice(0, LEADS)
      .map(({ method, line, self }) => ({ figure: percent(self, selection.total), method, line, rank }));
  const leads = heaviest(series.key === "safepoint" ? "subjects" : "own");
  return { amount: [quantity(selection.total, series)], leads: leads.length > 0 ? leads : heaviest("") };
}

/**
 * @param {import("./data.js").Series} series
 * @param {import("./data.js").Comparison} comparison
 */
function greatestChanges(series, { total, changes }) {
  const leads = changes
    .filter(([, self]) => trendOf(self) !== "same")
    .slice(0, LEADS)
    .map(([method, [before, after]]) => ({ figure: signed(after - before, series), method, line: 0, rank: "" }));
  const trend = trendOf(total);
  const verdict = el("span", trend, trend === "same" ? "within noise" : growth(total));
  return { amount: [`${quantity(total[0], series)} → ${quantity(total[1], series)} `, verdict], leads };
}
