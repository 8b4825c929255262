// The weights of the samples that the filters and the time range keep.
import { keptContexts } from "./facets.js";

/**
 * @typedef {import("./data.js").Series} Series
 * @typedef {Pick<import("./view.js").View, "filters" | "range" | "widths">} Criteria
 */

/** The columns of `Selection.sums`. In a comparison, OTHER is the side that does not give the widths. */
export const Sum = { WEIGHT: 0, VARIANCE: 1, OTHER: 2, OTHER_VARIANCE: 3, SAMPLES: 4, COLUMNS: 5 };

/**
 * What to multiply each context's weights by, for the WEIGHT and the OTHER column.
 * @param {Series} series
 * @param {Criteria} criteria
 */
function gainsOf(series, { filters, widths }) {
  const { comparison, context } = series;
  if (!comparison) return [keptContexts(series, filters), new Float64Array(series.contexts)];
  const after = Float64Array.from(context.thread);
  const before = after.map((isAfter) => (isAfter ? 0 : comparison.scale));
  return widths === "before" ? [before, after] : [after, before];
}

/**
 * @param {Series} series
 * @param {Criteria["range"]} range
 */
function bucketsKept(series, range) {
  return range && !series.isSnapshot ? range : [0, 1 << 16];
}

/**
 * Running sums over the leaves, so that any subtree takes one subtraction.
 * @param {Series} series
 * @param {Criteria} criteria
 */
function runningSums(series, criteria) {
  const { start, context, bucket, samples, weight, variance } = series.row;
  const [toWeight, toOther] = gainsOf(series, criteria);
  const [from, to] = bucketsKept(series, criteria.range);
  const sums = new Float64Array((series.leaves + 1) * Sum.COLUMNS);
  let [weights, variances, others, otherVariances, count] = [0, 0, 0, 0, 0];
  for (let leaf = 0; leaf < series.leaves; leaf++) {
    for (let row = start[leaf]; row < start[leaf + 1]; row++) {
      const gain = toWeight[context[row]];
      const otherGain = toOther[context[row]];
      if (gain + otherGain === 0 || bucket[row] < from || bucket[row] >= to) continue;
      weights += weight[row] * gain;
      variances += variance[row] * gain * gain;
      others += weight[row] * otherGain;
      otherVariances += variance[row] * otherGain * otherGain;
      count += samples[row];
    }
    const at = (leaf + 1) * Sum.COLUMNS;
    sums[at + Sum.WEIGHT] = weights;
    sums[at + Sum.VARIANCE] = variances;
    sums[at + Sum.OTHER] = others;
    sums[at + Sum.OTHER_VARIANCE] = otherVariances;
    sums[at + Sum.SAMPLES] = count;
  }
  return sums;
}

export class Selection {
  /** @type {Selection[]} For each series, the one without criteria, which the reader keeps coming back to. */
  static #wholes = [];

  /**
   * @param {Series} series
   * @param {Criteria} criteria
   */
  static of(series, criteria) {
    if (criteria.filters.size > 0 || criteria.range || criteria.widths) return new Selection(series, criteria);
    return (Selection.#wholes[series.index] ??= new Selection(series, criteria));
  }

  /**
   * @param {Series} series
   * @param {Criteria} criteria
   */
  constructor(series, criteria) {
    this.series = series;
    this.sums = runningSums(series, criteria);
    const totalOf = (/** @type {number} */ column) => this.sum(column, 0, series.leaves);
    this.total = totalOf(Sum.WEIGHT);
    this.samples = totalOf(Sum.SAMPLES);
    /** What a typical sample weighs, on each side of a comparison; 0 for a side without any. */
    this.grain = totalOf(Sum.VARIANCE) / this.total || 0;
    this.otherGrain = totalOf(Sum.OTHER_VARIANCE) / totalOf(Sum.OTHER) || 0;
  }

  /**
   * Sums a column over the leaves from `first` up to `end`.
   * @param {number} column
   * @param {number} first
   * @param {number} end
   */
  sum(column, first, end) {
    return this.sums[end * Sum.COLUMNS + column] - this.sums[first * Sum.COLUMNS + column];
  }

  /**
   * The weight of a node with all that it calls.
   * @param {number} node
   * @param {number} owner
   */
  weightBelow(node, owner) {
    return this.sum(Sum.WEIGHT, owner, this.series.tree.end[node]);
  }
}

/**
 * The weight in each bucket: of all samples, of those that the filters keep, and of those that also match the search.
 * @param {Series} series
 * @param {Criteria["filters"]} filters
 * @param {Uint8Array | undefined} matchedLeaves
 * @param {number} buckets
 */
export function weightsByBucket(series, filters, matchedLeaves, buckets) {
  const { start, context, bucket, weight } = series.row;
  const isKept = keptContexts(series, filters);
  const [all, kept, matched] = [0, 1, 2].map(() => new Float64Array(buckets));
  for (let leaf = 0; leaf < series.leaves; leaf++) {
    for (let row = start[leaf]; row < start[leaf + 1]; row++) {
      all[bucket[row]] += weight[row];
      if (!isKept[context[row]]) continue;
      kept[bucket[row]] += weight[row];
      if (matchedLeaves?.[leaf]) matched[bucket[row]] += weight[row];
    }
  }
  return { all, kept, matched };
}

/**
 * A facet's values with their weights under the other filters, the heaviest first.
 * @param {Series} series
 * @param {Criteria} criteria
 * @param {import("./facets.js").Facet} facet
 */
export function weightsByValue(series, { filters, range }, facet) {
  const { context, bucket, weight } = series.row;
  const isKept = keptContexts(series, new Map([...filters].filter(([key]) => key !== facet.key)));
  const [from, to] = bucketsKept(series, range);
  const byContext = new Float64Array(series.contexts);
  for (let row = 0; row < series.rows; row++) {
    if (bucket[row] >= from && bucket[row] < to) byContext[context[row]] += weight[row];
  }
  // A value that is kept stays in the list even without samples, or it could not be taken out again.
  const byValue = new Map(filters.get(facet.key)?.map((value) => [value, 0]));
  byContext.forEach((weight, context) => {
    const value = facet.valueOf(context);
    if (weight * isKept[context] > 0) byValue.set(value, (byValue.get(value) ?? 0) + weight);
  });
  return [...byValue].sort((a, b) => b[1] - a[1]);
}
