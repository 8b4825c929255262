// Sums by method and by line, and search. A recursive method counts once for each sample.
import { header, Kind, NONE } from "./data.js";
import { Sum } from "./selection.js";

/**
 * @typedef {import("./data.js").Series} Series
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {{ method: number, self: number, line: number, lineSelf: number }} Entry `line` has the most of `self`.
 */

/** A lambda's hidden class only passes the call on, and has no lines. */
const IS_PLATFORM = header.names.map(
  (name) => name.includes("$$Lambda") || header.recording?.platform.some((prefix) => name.startsWith(prefix)),
);

/**
 * For each frame, 1 if a ranking lists its method.
 * @param {Series} series
 * @param {string} rank
 */
function rankedFrames({ frame: { method, kind } }, rank) {
  if (rank === "subjects") return kind.map((kind) => Number(kind === Kind.Subject));
  if (rank !== "own") return kind.map((kind) => Number(kind !== Kind.Subject));
  const notJava = [Kind.Native, Kind.Subject, Kind.Reason];
  return kind.map((kind, frame) => Number(!notJava.includes(kind) && !IS_PLATFORM[method[frame]]));
}

/**
 * Charges each sample to the innermost frame that the ranking lists, and returns an entry for every listed method.
 * @param {Selection} selection
 * @param {string} rank
 */
export function rankMethods(selection, rank) {
  const { series } = selection;
  const { frame, parent, leafNode } = series.tree;
  const isRanked = rankedFrames(series, rank);
  const byFrame = new Float64Array(series.frames);
  for (let leaf = 0; leaf < series.leaves; leaf++) {
    const weight = selection.sum(Sum.WEIGHT, leaf, leaf + 1);
    let node = weight > 0 ? leafNode[leaf] : NONE;
    while (node !== NONE && !isRanked[frame[node]]) node = parent[node];
    if (node !== NONE) byFrame[frame[node]] += weight;
  }

  /** @type {Map<number, Entry>} */
  const entries = new Map();
  /** @type {Map<number, number>} */
  const byLine = new Map();
  byFrame.forEach((weight, frame) => {
    if (!isRanked[frame]) return;
    const [method, line] = [series.frame.method[frame], series.frame.line[frame]];
    const entry = entries.get(method) ?? { method, self: 0, line: 0, lineSelf: 0 };
    entries.set(method, entry);
    if (weight === 0) return;
    entry.self += weight;
    // One line is several frames if it ran in several ways.
    const key = line * header.names.length + method;
    const lineSelf = (byLine.get(key) ?? 0) + weight;
    byLine.set(key, lineSelf);
    if (lineSelf > entry.lineSelf) Object.assign(entry, { line, lineSelf });
  });
  return [...entries.values()];
}

/**
 * For each method, the weight of the samples that have it anywhere in their stack.
 * @param {Selection} selection
 */
export function methodTotals(selection) {
  const { nodes, tree, frame } = selection.series;
  const totals = new Float64Array(header.names.length);
  const countedUntil = new Int32Array(header.names.length);
  for (let node = 0; node < nodes;) {
    const weight = selection.weightBelow(node);
    if (weight === 0) {
      node = tree.end[node];
      continue;
    }
    const method = frame.method[tree.frame[node]];
    if (node >= countedUntil[method]) {
      totals[method] += weight;
      countedUntil[method] = tree.end[node];
    }
    node++;
  }
  return totals;
}

/**
 * Visits the nodes of some methods, but not those that lie below another such node.
 * @param {Series} series
 * @param {(method: number) => unknown} isWanted
 * @param {(node: number) => void} visit
 */
export function forOutermost({ nodes, tree, frame }, isWanted, visit) {
  const isWantedFrame = frame.method.map((method) => (isWanted(method) ? 1 : 0));
  for (let node = 0; node < nodes;) {
    if (isWantedFrame[tree.frame[node]]) {
      visit(node);
      node = tree.end[node];
    } else {
      node++;
    }
  }
}

/**
 * The lines of a method, the heaviest first, each with the method that it spends most in.
 * @param {Selection} selection
 * @param {number} method
 */
export function hotLines(selection, method) {
  const { nodes, tree, frame } = selection.series;
  /** @type {Map<number, { self: number, total: number, countedUntil: number, callees: Map<number, number> }>} */
  const lines = new Map();
  for (let node = 0; node < nodes; node++) {
    const weight = frame.method[tree.frame[node]] === method ? selection.weightBelow(node) : 0;
    if (weight === 0) continue;
    const number = frame.line[tree.frame[node]];
    const line = lines.get(number) ?? { self: 0, total: 0, countedUntil: 0, callees: new Map() };
    lines.set(number, line);
    const isOutermost = node >= line.countedUntil;
    if (isOutermost) {
      line.total += weight;
      line.countedUntil = tree.end[node];
    }
    line.self += weight;
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      const callee = frame.method[tree.frame[child]];
      const below = selection.weightBelow(child);
      if (isOutermost) line.callees.set(callee, (line.callees.get(callee) ?? 0) + below);
      if (frame.kind[tree.frame[child]] !== Kind.Subject) line.self -= below;
    }
  }
  const summaries = [...lines].map(([number, { self, total, callees }]) => {
    const [callee] = [...callees].reduce((best, other) => (other[1] > best[1] ? other : best), [NONE, 0]);
    return { number, self: Math.max(0, self), total, callee };
  });
  return summaries.sort((a, b) => b.total - a.total);
}

/**
 * For each method, 1 if it matches. Text that some name contains is taken literally, so that `byte[]` and `Outer$Inner`
 * need no escapes; any other is a regular expression.
 * @param {string} text
 */
function matchingMethods(text) {
  const lowerCase = text.toLowerCase();
  const literal = Uint8Array.from(header.names, (name) => Number(name.toLowerCase().includes(lowerCase)));
  if (literal.includes(1)) return literal;
  try {
    const pattern = new RegExp(text, "i");
    return Uint8Array.from(header.names, (name) => Number(pattern.test(name)));
  } catch {
    return literal;
  }
}

/**
 * The methods that match, and the leaves that have one of them in their stack.
 * @param {Series} series
 * @param {string} text
 */
export function search(series, text) {
  if (text.trim() === "") return undefined;
  const { firstLeaf, end } = series.tree;
  const methods = matchingMethods(text.trim());
  const leaves = new Uint8Array(series.leaves);
  forOutermost(
    series,
    (method) => methods[method],
    (node) => leaves.fill(1, firstLeaf[node], firstLeaf[end[node]]),
  );
  return { methods, leaves };
}

/** @typedef {ReturnType<typeof search>} Matches */

/**
 * @param {Selection} selection
 * @param {Uint8Array} leaves
 */
export function matchedWeight(selection, leaves) {
  return leaves.reduce((sum, isMatched, leaf) => sum + isMatched * selection.sum(Sum.WEIGHT, leaf, leaf + 1), 0);
}
