// A card for each event, with its total and the first place to look.
import { trendOf } from "./boxes.js";
import { header, loadSeries } from "./data.js";
import { byId, el, fill } from "./dom.js";
import { growth, percent, quantity, shortName, signed } from "./format.js";
import { rankMethods } from "./methods.js";
import { Selection } from "./selection.js";
import { showSeries, view } from "./view.js";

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
    const { amount, lead } = series.comparison ? greatestChange(series, series.comparison) : hottestLine(series);
    fill(total, ...amount);
    if (!lead) continue;
    const onclick = () => showSeries(index, lead.view);
    card.append(el("button", { className: "lead", title: header.names[lead.view.method], onclick }, ...lead.text));
  }
}

/** @param {import("./data.js").Series} series */
function hottestLine(series) {
  const selection = new Selection(series, { filters: new Map(), range: null, widths: "" });
  const heaviest = (/** @type {string} */ rank) => {
    const entry = rankMethods(selection, rank).sort((a, b) => b.self - a.self)[0];
    return entry?.self > 0 ? { ...entry, rank } : undefined;
  };
  const top = series.key === "safepoint" ? heaviest("subjects") : (heaviest("own") ?? heaviest(""));
  const lead = top && {
    view: { method: top.method, rank: top.rank, sort: "" },
    text: [
      `${percent(top.self, selection.total)} in `,
      el("code", "", shortName(top.method), top.line > 0 && `:${top.line}`),
    ],
  };
  return { amount: [quantity(selection.total, series)], lead };
}

/**
 * @param {import("./data.js").Series} series
 * @param {import("./data.js").Comparison} comparison
 */
function greatestChange(series, { total, changes }) {
  const trend = trendOf(total);
  const top = changes.find(([, self]) => trendOf(self) !== "same");
  const lead = top && {
    view: { method: top[0] },
    text: [`${signed(top[1][1] - top[1][0], series)} in `, el("code", "", shortName(top[0]))],
  };
  const verdict = el("span", trend, trend === "same" ? "within noise" : growth(total));
  return { amount: [`${quantity(total[0], series)} → ${quantity(total[1], series)} `, verdict], lead };
}
