// The top of the page: what was recorded, the CPU ledger and the findings.
import { byId, el, fill, grid, swatch } from "./dom.js";
import { counted, moment, percent, threeDigits, time } from "./format.js";

/**
 * @typedef {import("./data.js").Recording} Recording
 * @typedef {import("./data.js").Ledger} Ledger
 */

const LONGEST_PAUSES_SHOWN = 5;

/** @param {import("./data.js").Comparison} comparison */
export function showComparison({ lengthBefore, lengthAfter, scale }) {
  document.title = "Comparison · jtally";
  const scaling = Math.abs(scale - 1) >= 0.005 && `; the figures from before are scaled by ${threeDigits(scale)}`;
  const lengths = `${time(lengthBefore)} before and ${time(lengthAfter)} after`;
  fill(byId("about"), el("b", "", "Comparison"), lengths, scaling);
}

/** @param {Recording} recording */
export function showRecording(recording) {
  const info = new Map(recording.info);
  const start = new Date(recording.startMillis).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const process = info.get("label.service") ?? (info.has("pid") ? `Process ${info.get("pid")}` : "Profile");
  const name = recording.jvms > 1 ? counted(recording.jvms, "JVM") : process;
  document.title = `${name} · ${start} · jtally`;
  const facts = [`${time(recording.length)} from ${start}`, info.get("jvm")].filter(Boolean);
  fill(byId("about"), el("b", "", name), facts.join(" · "));

  byId("overview").hidden = false;
  if (recording.ledger && recording.ledger.kernel > 0) showLedger(recording.ledger);
  else fill(byId("verdict"), "This recording has no CPU ledger, so its total cannot be checked against the kernel's.");
  fill(byId("findings"), ...recording.findings.map((finding) => el("li", "", finding)));
  fill(
    byId("facts"),
    recording.ledger ? ledgerTable(recording.ledger) : undefined,
    pauseTables(recording),
    info.size > 0 &&
      el(
        "div",
        "info",
        grid(
          ["Recording", ""],
          recording.info.map(([key, value]) => [key, key === "settings" ? value.replaceAll(",", ", ") : value]),
        ),
      ),
  );
}

/** @param {Ledger} ledger */
function showLedger({ kernel, accounts }) {
  const attributed = accounts.filter((account) => account.isAttributed);
  const known = attributed.reduce((sum, account) => sum + account.time, 0);
  fill(
    byId("verdict"),
    "The kernel counted ",
    el("b", "", time(kernel)),
    " of CPU, and ",
    el("b", "", percent(known, kernel)),
    " of it is in samples with a stack.",
  );
  const parts = [...attributed, { key: "unattributed", title: "Not attributed", time: kernel - known }]
    .filter((part) => part.time > 0)
    .map((part) => ({ ...part, paint: `var(--ledger-${part.key})` }));
  const segments = parts.map((part) => {
    const segment = el("i", { title: `${part.title}: ${time(part.time)}` });
    Object.assign(segment.style, { flexGrow: (1000 * part.time) / kernel, background: part.paint });
    return segment;
  });
  const keys = parts.map((part) =>
    el("span", "", swatch(part.paint), `${part.title} `, el("b", "", percent(part.time, kernel))),
  );
  fill(byId("ledger"), el("div", "stack", ...segments), el("div", "legend", ...keys));
}

/** @param {Ledger} ledger */
function ledgerTable({ kernel, handler, accounts }) {
  const lines = [
    ...accounts.filter((account) => account.time !== 0),
    { title: "Counted by the kernel", time: kernel },
    { title: "Of that, taking samples", time: handler },
  ];
  const rows = lines.map((line) => [line.title, time(line.time), percent(line.time, kernel)]);
  return el("div", "", grid(["CPU ledger", "Time", "Share"], rows));
}

/** @param {Recording} recording */
function pauseTables({ operations, gc, safepoints, bucketWidth }) {
  const phases = operations.map(({ name, count, total, reaching, at, leaving, longest }) => [
    name,
    count.toLocaleString("en-US"),
    ...[total, reaching, at, leaving, longest].map(time),
  ]);
  const longestOf = (/** @type {import("./data.js").Pauses} */ pauses, /** @type {string} */ noun) => {
    const shown = pauses.longest.slice(0, LONGEST_PAUSES_SHOWN);
    const rows = shown.map(({ name, start, duration }) => [name, moment(start, bucketWidth), time(duration)]);
    const title = `Longest of ${counted(pauses.count, noun)} (${time(pauses.total)})`;
    return pauses.count > 0 && grid([title, "When", "Length"], rows);
  };
  const tables = [
    phases.length > 0 && grid(["Safepoints", "Count", "Total", "Reaching", "At", "Leaving", "Longest"], phases),
    longestOf(gc, "GC pause"),
    longestOf(safepoints, "safepoint"),
  ];
  return tables.some(Boolean) && el("div", "", ...tables);
}
