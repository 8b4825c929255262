// Shows the view, and works out again only what a change has touched.
import { Boxes } from "./boxes.js";
import { listenToControls, showControls } from "./controls.js";
import { header, loadSeries } from "./data.js";
import { showDetails } from "./details.js";
import { byId, fill } from "./dom.js";
import { showFilters } from "./filters.js";
import { listenToFlame, showFlame } from "./flame.js";
import { methodTotals, rankMethods, search } from "./methods.js";
import { showComparison, showRecording } from "./overview.js";
import { systemIsDark } from "./palette.js";
import { Selection, weightsByBucket } from "./selection.js";
import { listChanges, listMethods, ranksOf, showTable } from "./table.js";
import { describeTabs, showTabs } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { onViewChange, view } from "./view.js";

/** @type {Map<string, { inputs: unknown[], result: unknown }>} */
const remembered = new Map();

/**
 * Runs `work` only if the inputs differ from the last time.
 * @template T
 * @param {string} name
 * @param {unknown[]} inputs
 * @param {() => T} work
 */
function memo(name, inputs, work) {
  const last = remembered.get(name);
  if (last?.inputs.every((input, index) => input === inputs[index])) return /** @type {T} */ (last.result);
  const result = work();
  remembered.set(name, { inputs, result });
  return result;
}

/** @param {import("./data.js").Series} series */
function select(series) {
  return {
    selection: memo("selection", [series, view.filters, view.range, view.widths], () => Selection.of(series, view)),
    matches: memo("matches", [series, view.search], () => search(series, view.search)),
  };
}

/** @param {import("./data.js").Series} series */
function showGraph(series) {
  const { selection, matches } = select(series);
  if (series.comparison) showComparison(series.comparison);
  showTabs();
  memo("filters", [selection], () => showFilters(selection));
  showControls(selection, matches);

  // The canvases come last, since all of the above decides their size.
  const { recording } = header;
  byId("timeline").hidden = !recording || series.isSnapshot;
  if (recording && !series.isSnapshot && !view.enlarged) {
    const weights = () => weightsByBucket(series, view.filters, matches?.leaves, recording.buckets);
    memo("timeline", [series, view.filters, matches], () => new Timeline(recording, series, weights())).draw();
  }
  const boxes = memo("boxes", [selection, view.callers, view.focus], () => new Boxes(selection, view));
  showFlame(boxes, matches);
}

/** @param {import("./data.js").Series} series */
function showMethods(series) {
  const { selection, matches } = select(series);
  const rank = ranksOf(series).some(([rank]) => rank === view.rank) ? view.rank : "";
  const listings = memo("listings", [selection, rank], () => {
    if (series.comparison) return listChanges(series, series.comparison);
    const totals = memo("totals", [selection], () => methodTotals(selection));
    return listMethods(selection, rankMethods(selection, rank), totals);
  });
  memo("table", [listings, matches, view.sort, view.method], () => showTable(series, rank, listings, matches));
  memo("details", [selection, view.method], () => showDetails(selection, view.method));
}

async function render() {
  const series = await loadSeries(view.series);
  if (series.index !== view.series) return;
  showGraph(series);
  showMethods(series);
}

async function start() {
  if (header.recording) showRecording(header.recording);
  if (header.series.length === 0) return fill(byId("status"), "There are no samples to show.");
  const series = await loadSeries(view.series);
  byId("status").hidden = true;
  byId("report").hidden = false;
  showGraph(series);

  // The table and the cards take a pass over every stack, which the flame graph need not wait for.
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  showMethods(series);
  onViewChange(render);
  new ResizeObserver(render).observe(byId("flame"));
  systemIsDark.onchange = render;
  listenToFlame();
  listenToControls();
  await describeTabs();
}

start()
  .catch((error) => {
    byId("status").hidden = false;
    fill(byId("status"), `This report cannot be shown: ${error}`);
    throw error;
  })
  .finally(() => (document.body.ariaBusy = "false"));
