// The flame graph's boxes: the call tree, merged by method. A box's children are made only once they are asked for, so
// the work follows what is on the screen and not the size of the profile.
import { header, Kind, NONE } from "./data.js";
import { forChildren, forOutermost } from "./methods.js";
import { Sum } from "./selection.js";

export class Box {
  weight = 0;
  variance = 0;
  /** In a comparison, the weight on the other side. */
  other = 0;
  otherVariance = 0;
  samples = 0;
  /** The weight by how the method ran. */
  kinds = new Array(Kind.Reason + 1).fill(0);
  /** The first of its runs, until it has children. */
  firstRun = NONE;
  /** @type {Box[] | undefined} */
  children = undefined;

  /**
   * @param {number} method
   * @param {Box} [parent]
   */
  constructor(method, parent) {
    this.method = method;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** The methods from the root to this box. */
  path() {
    const methods = [];
    for (let /** @type {Box} */ box = this; box.parent; box = box.parent) methods.push(box.method);
    return methods.reverse();
  }
}

/**
 * A box is made of runs: consecutive leaves that pass through one node. The runs of the boxes that have no children yet
 * never overlap, so a run goes by its first leaf, and a few arrays hold them all as linked lists.
 */
export class Boxes {
  /** @type {(Box | undefined)[]} The children that are being made, by method. */
  #making = new Array(header.names.length).fill(undefined);
  /** @type {Box[]} */
  #made = [];
  #runNode;
  #runOwner;
  #runEnd;
  #nextRun;

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {Pick<import("./view.js").View, "callers" | "focus">} shape
   */
  constructor(selection, { callers, focus }) {
    const { series } = selection;
    this.selection = selection;
    this.callers = callers;
    this.#runNode = new Int32Array(series.leaves);
    this.#runOwner = new Int32Array(series.leaves);
    this.#runEnd = new Int32Array(series.leaves);
    this.#nextRun = new Int32Array(series.leaves);

    const root = new Box(NONE);
    const { tree, leaves } = series;
    if (focus !== NONE) {
      forOutermost(series, (method) => method === focus, this.#subtreeAdder(root));
    } else if (callers) {
      for (let leaf = 0; leaf < leaves; leaf++) this.#addRun(root, tree.start[leaf + 1] - 1, leaf, leaf, leaf + 1);
    } else {
      forChildren(tree, NONE, NONE, this.#subtreeAdder(root));
    }
    for (const child of this.#finish(root)) {
      for (const sum of /** @type {const} */ (["weight", "variance", "other", "otherVariance", "samples"])) {
        root[sum] += child[sum];
      }
    }
    this.root = root;
  }

  /**
   * The heaviest first.
   * @param {Box} box
   */
  childrenOf(box) {
    if (box.children) return box.children;
    const { tree } = this.selection.series;
    const addSubtree = this.#subtreeAdder(box);
    for (let run = box.firstRun; run !== NONE;) {
      const node = this.#runNode[run];
      const owner = this.#runOwner[run];
      const end = this.#runEnd[run];
      const next = this.#nextRun[run];
      if (!this.callers) forChildren(tree, node, owner, addSubtree);
      else if (node > tree.start[owner]) this.#addRun(box, node - 1, owner, run, end);
      else if (tree.fork[owner] !== NONE) this.#addRun(box, tree.fork[owner], tree.forkOwner[owner], run, end);
      run = next;
    }
    return this.#finish(box);
  }

  /**
   * The box at the end of a path, or the last one on it that has samples.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const method of path) {
      const child = this.childrenOf(box).find((child) => child.method === method);
      if (!child?.weight) break;
      box = child;
    }
    return box;
  }

  /**
   * @param {Box} parent
   * @returns {(node: number, owner: number) => void}
   */
  #subtreeAdder(parent) {
    const { end } = this.selection.series.tree;
    return (node, owner) => this.#addRun(parent, node, owner, owner, end[node]);
  }

  /**
   * @param {Box} parent
   * @param {number} node
   * @param {number} owner
   * @param {number} first
   * @param {number} end
   */
  #addRun(parent, node, owner, first, end) {
    const { selection } = this;
    const samples = selection.sum(Sum.SAMPLES, first, end);
    if (samples === 0) return;
    const frame = selection.series.tree.frame[node];
    const method = selection.series.frame.method[frame];
    let box = this.#making[method];
    if (!box) {
      box = this.#making[method] = new Box(method, parent);
      this.#made.push(box);
    }
    const weight = selection.sum(Sum.WEIGHT, first, end);
    box.weight += weight;
    box.kinds[selection.series.frame.kind[frame]] += weight;
    box.variance += selection.sum(Sum.VARIANCE, first, end);
    box.other += selection.sum(Sum.OTHER, first, end);
    box.otherVariance += selection.sum(Sum.OTHER_VARIANCE, first, end);
    box.samples += samples;
    this.#runNode[first] = node;
    this.#runOwner[first] = owner;
    this.#runEnd[first] = end;
    this.#nextRun[first] = box.firstRun;
    box.firstRun = first;
  }

  /** @param {Box} parent */
  #finish(parent) {
    const children = this.#made.sort((a, b) => b.weight - a.weight || a.method - b.method);
    for (const child of children) this.#making[child.method] = undefined;
    this.#made = [];
    return (parent.children = children);
  }
}

/**
 * How a box changed. The noise is that of `report/diff.rs`, which judges whole methods.
 * @param {Box} box
 * @param {import("./selection.js").Selection} selection
 * @param {string} widths
 * @returns {import("./data.js").Shift}
 */
export function shiftOf({ weight, variance, other, otherVariance }, selection, widths) {
  const grain = weight > 0 ? variance / weight : selection.grain;
  const otherGrain = other > 0 ? otherVariance / other : selection.otherGrain;
  const ifUnchanged = weight * otherGrain + other * grain;
  const noise = (selection.series.comparison?.sigmas ?? 0) * Math.sqrt(Math.max(variance + otherVariance, ifUnchanged));
  return widths === "before" ? [weight, other, noise] : [other, weight, noise];
}

/** @param {import("./data.js").Shift} shift */
export function trendOf([before, after, noise]) {
  if (Math.abs(after - before) <= noise) return "same";
  return after > before ? "grew" : "shrank";
}
