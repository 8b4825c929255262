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
function show(series) {
  const { filters, range, widths, callers, focus, method } = view;
  const selection = memo("selection", [series, filters, range, widths], () => Selection.of(series, view));
  const matches = memo("matches", [series, view.search], () => search(series, view.search));
  const rank = ranksOf(series).some(([rank]) => rank === view.rank) ? view.rank : "";
  const listings = memo("listings", [selection, rank], () => {
    if (series.comparison) return listChanges(series, series.comparison);
    const totals = memo("totals", [selection], () => methodTotals(selection));
    return listMethods(selection, rankMethods(selection, rank), totals);
  });

  if (series.comparison) showComparison(series.comparison);
  showTabs();
  memo("filters", [selection], () => showFilters(selection));
  showControls(selection, matches);
  memo("table", [listings, matches, view.sort, method], () => showTable(series, rank, listings, matches));
  memo("details", [selection, method], () => showDetails(selection, method));

  // The canvases come last, since all of the above decides their size.
  const { recording } = header;
  byId("timeline").hidden = !recording || series.isSnapshot;
  if (recording && !series.isSnapshot && !view.enlarged) {
    const weights = () => weightsByBucket(series, filters, matches?.leaves, recording.buckets);
    memo("timeline", [series, filters, matches], () => new Timeline(recording, series, weights())).draw();
  }
  const boxes = memo("boxes", [selection, callers, focus], () => new Boxes(selection, view));
  showFlame(boxes, matches);
}

async function render() {
  const series = await loadSeries(view.series);
  if (series.index === view.series) show(series);
}

async function start() {
  if (header.recording) showRecording(header.recording);
  if (header.series.length === 0) return fill(byId("status"), "There are no samples to show.");
  await loadSeries(view.series);
  byId("status").hidden = true;
  byId("report").hidden = false;
  await render();

  onViewChange(render);
  new ResizeObserver(render).observe(byId("flame"));
  systemIsDark.onchange = render;
  listenToFlame();
  listenToControls();
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  await describeTabs();
}

start()
  .catch((error) => {
    byId("status").hidden = false;
    fill(byId("status"), `This report cannot be shown: ${error}`);
    throw error;
  })
  .finally(() => (document.body.ariaBusy = "false"));
