// The ways to tell samples apart: thread, thread pool, phase, thread state and each label.
import { header } from "./data.js";

/** @typedef {import("./data.js").Series} Series */

/**
 * @typedef {object} Facet
 * @property {string} key
 * @property {string} title
 * @property {(context: number) => string} valueOf Empty for a sample without the label, or a thread without a name.
 */

/** By the numbers of `Phase` and `ThreadState`. */
const PHASES = ["start-up", "steady"];
const STATES = ["running", "running", "blocked", "waiting for a CPU"];
const POOLS = header.threads.map((name) => name.replace(/\d+/g, "*"));
const LABEL_KEYS = [...new Set(header.labelSets.flatMap((labels) => labels.map(([key]) => key)))].sort();

/**
 * @param {Series} series
 * @returns {Facet[]}
 */
export function facetsOf({ key, comparison, context: { thread, labels, phase, state } }) {
  if (comparison) return [];
  /** @type {Facet[]} */
  const facets = [
    { key: "thread", title: "Thread", valueOf: (context) => header.threads[thread[context]] },
    { key: "pool", title: "Pool", valueOf: (context) => POOLS[thread[context]] },
    { key: "phase", title: "Phase", valueOf: (context) => PHASES[phase[context]] },
  ];
  if (key === "wall") facets.push({ key: "state", title: "State", valueOf: (context) => STATES[state[context]] });
  for (const title of LABEL_KEYS) {
    const valueOf = (/** @type {number} */ context) =>
      header.labelSets[labels[context]].find(([key]) => key === title)?.[1] ?? "";
    facets.push({ key: `label.${title}`, title, valueOf });
  }
  return facets;
}

/**
 * Whether filtering by a facet could make a difference.
 * @param {Series} series
 * @param {Facet} facet
 */
export function isUseful(series, { key, valueOf }) {
  if (key === "pool" && new Set(POOLS).size === new Set(header.threads).size) return false;
  return key === "thread" || series.context.thread.some((_, context) => valueOf(context) !== valueOf(0));
}

/**
 * For each context, 1 if the filters keep it.
 * @param {Series} series
 * @param {Map<string, string[]>} filters
 */
export function keptContexts(series, filters) {
  let kept = new Float64Array(series.contexts).fill(1);
  for (const { key, valueOf } of facetsOf(series).filter(({ key }) => filters.has(key))) {
    const values = new Set(filters.get(key));
    kept = kept.map((isKept, context) => Number(isKept && values.has(valueOf(context))));
  }
  return kept;
}
