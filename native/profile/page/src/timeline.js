// The timeline: the event's rate, with a lane each for GC pauses and safepoints. Dragging selects a time range.
import { header } from "./data.js";
import { byId, el, fact, freshPen, hideTip, showTip } from "./dom.js";
import { moment, percent, quantity, threeDigits, time } from "./format.js";
import { colour } from "./palette.js";
import { change, view } from "./view.js";

/** @typedef {ReturnType<typeof import("./selection.js").weightsByBucket>} Weights */

const PLOT_TOP = 16;
const PLOT_BOTTOM = 62;
const LANE_HEIGHT = 9;
const AXIS_HEIGHT = 18;
const NARROWEST_BAR = 5;
/** In shorter bars, the sampling period would show more than the load. */
const PERIODS_IN_A_BAR = 4;
const TICK_SECONDS = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600];

export class Timeline {
  canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  /** @type {[number, number] | undefined} The bars where a drag began and where it is now. */
  drag;

  /**
   * Takes over the canvas.
   * @param {import("./data.js").Recording} recording
   * @param {import("./data.js").Series} series
   * @param {Weights} weights
   */
  constructor(recording, series, weights) {
    this.recording = recording;
    this.series = series;
    this.weights = weights;
    this.lanes = [
      { title: "GC pauses", paint: "gc", ...recording.gc },
      { title: "Safepoints", paint: "safepoint", ...recording.safepoints },
    ].filter((lane) => lane.count > 0);

    const { canvas } = this;
    canvas.style.height = `${PLOT_BOTTOM + this.lanes.length * LANE_HEIGHT + AXIS_HEIGHT}px`;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = [this.#barAt(event), this.#barAt(event)];
    };
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#drop();
    canvas.onpointercancel = () => {
      this.drag = undefined;
      this.draw();
    };
    canvas.onpointerleave = hideTip;
    canvas.onkeydown = (event) => this.#press(event);
  }

  /** How many buckets make a bar. */
  get #stride() {
    const { buckets, bucketWidth } = this.recording;
    const forWidth = (buckets * NARROWEST_BAR) / Math.max(1, this.canvas.clientWidth);
    return Math.ceil(Math.max(forWidth, (PERIODS_IN_A_BAR * this.series.step) / bucketWidth));
  }

  /** The last bar takes the buckets that are left over. */
  get #bars() {
    return Math.max(1, Math.floor(this.recording.buckets / this.#stride));
  }

  /**
   * @param {...number} bars
   * @returns {[number, number]} The buckets that they span.
   */
  #span(...bars) {
    const end = Math.max(...bars) + 1;
    return [Math.min(...bars) * this.#stride, end < this.#bars ? end * this.#stride : this.recording.buckets];
  }

  /** @param {number} bucket */
  #x(bucket) {
    return (bucket / this.recording.buckets) * this.canvas.clientWidth;
  }

  /** @param {MouseEvent} event */
  #barAt({ offsetX }) {
    return Math.max(0, Math.min(this.#bars - 1, Math.floor(offsetX / this.#x(this.#stride))));
  }

  /**
   * The weight for each nanosecond.
   * @param {ArrayLike<number>} byBucket
   * @param {[number, number]} span
   */
  #rate(byBucket, [from, to]) {
    let sum = 0;
    for (let bucket = from; bucket < to; bucket++) sum += byBucket[bucket];
    return sum / ((to - from) * this.recording.bucketWidth);
  }

  /** @param {number} rate */
  #rateText(rate) {
    if (this.series.isBytes) return `${quantity(rate * 1e9, this.series)}/s`;
    if (this.series.key === "safepoint") return `${percent(rate, 1)} of the time`;
    return `${threeDigits(rate)} ${this.series.key === "cpu" ? "cores" : "threads"}`;
  }

  draw() {
    const pen = freshPen(this.canvas, 11);
    const spans = Array.from({ length: this.#bars }, (_, bar) => this.#span(bar));
    const edges = spans.map(([from, to]) => [this.#x(from), Math.max(1, this.#x(to - from) - 1)]);
    const peak = Math.max(...spans.map((span) => this.#rate(this.weights.all, span)));
    const { all, kept, matched } = this.weights;
    for (const [paint, byBucket] of Object.entries({ sliver: all, load: kept, match: matched })) {
      pen.fillStyle = colour(paint);
      spans.forEach((span, bar) => {
        const height = (this.#rate(byBucket, span) / peak) * (PLOT_BOTTOM - PLOT_TOP);
        if (height > 0) pen.fillRect(edges[bar][0], PLOT_BOTTOM, edges[bar][1], -Math.max(1, height));
      });
    }
    this.lanes.forEach(({ paint, byBucket }, lane) => {
      const shares = spans.map((span) => this.#rate(byBucket, span));
      const worst = Math.max(...shares);
      pen.fillStyle = colour(paint);
      shares.forEach((share, bar) => {
        pen.globalAlpha = share > 0 ? 0.25 + (0.75 * share) / worst : 0.06;
        pen.fillRect(edges[bar][0], PLOT_BOTTOM + 2 + lane * LANE_HEIGHT, edges[bar][1], LANE_HEIGHT - 2);
      });
    });
    pen.globalAlpha = 1;
    this.#drawRange(pen);
    this.#drawAxis(pen);
    this.#drawCaptions(pen, `${this.series.title}, up to ${this.#rateText(peak)}`);
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawRange(pen) {
    const range = this.drag ? this.#span(...this.drag) : view.range;
    if (!range) return;
    const [left, right] = range.map((bucket) => this.#x(bucket));
    const height = this.canvas.clientHeight - AXIS_HEIGHT - PLOT_TOP + 2;
    pen.fillStyle = colour("veil");
    pen.fillRect(0, PLOT_TOP, left, height);
    pen.fillRect(right, PLOT_TOP, this.canvas.clientWidth, height);
    pen.strokeStyle = colour("accent");
    pen.lineWidth = 1.5;
    pen.strokeRect(left, PLOT_TOP - 1, right - left - 1, height + 1);
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawAxis(pen) {
    const { clientWidth, clientHeight } = this.canvas;
    const length = this.recording.buckets * this.recording.bucketWidth;
    const shortest = (length * 90) / clientWidth / 1e9;
    const tick = 1e9 * (TICK_SECONDS.find((seconds) => seconds >= shortest) ?? 86400 * Math.ceil(shortest / 86400));
    pen.fillStyle = colour("muted");
    for (let at = 0; at < length; at += tick) {
      const x = Math.round((at / length) * clientWidth);
      pen.fillRect(x, clientHeight - AXIS_HEIGHT + 3, 1, 6);
      if (x < clientWidth - 48) pen.fillText(moment(at, tick), x + 4, clientHeight - 7);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string} caption
   */
  #drawCaptions(pen, caption) {
    pen.fillStyle = colour("muted");
    pen.fillText(caption, 0, 7);
    const { startupBuckets, buckets } = this.recording;
    if (startupBuckets === 0 || startupBuckets >= buckets) return;
    const x = Math.round(this.#x(startupBuckets)) - 1;
    const label = "start-up ends";
    const left = x - pen.measureText(label).width - 4;
    const free = pen.measureText(caption).width + 12;
    pen.fillRect(x, x > free ? 2 : PLOT_TOP, 1, PLOT_BOTTOM - (x > free ? 2 : PLOT_TOP));
    if (x > free) pen.fillText(label, left > free ? left : x + 5, 7);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    if (this.drag) {
      this.drag[1] = this.#barAt(event);
      this.draw();
    }
    const span = this.#span(...(this.drag ?? [this.#barAt(event)]));
    const [from, to] = span.map((bucket) => bucket * this.recording.bucketWidth);
    const pauses = this.lanes.map(({ title, byBucket, longest }) => {
      const paused = this.#rate(byBucket, span) * (to - from);
      const worst = longest.find(({ start, duration }) => start < to && start + duration > from);
      const longestOne = worst && fact(`Longest: ${worst.name}`, time(worst.duration));
      return paused > 0 && el("div", "", fact(title, time(paused)), longestOne);
    });
    showTip(
      event,
      el("h3", "", rangeText(span)),
      el("p", "", new Date(this.recording.startMillis + from / 1e6).toLocaleString()),
      fact(this.series.title, this.#rateText(this.#rate(this.weights.kept, span))),
      view.search !== "" && fact("Matched", this.#rateText(this.#rate(this.weights.matched, span))),
      ...pauses,
    );
  }

  /** A click selects one bar, or clears the range if there is one. */
  #drop() {
    const { drag } = this;
    if (!drag) return;
    this.drag = undefined;
    change({ range: drag[0] === drag[1] && view.range ? null : this.#span(...drag) });
  }

  /**
   * The arrows move the range; with Shift, only its end.
   * @param {KeyboardEvent} event
   */
  #press(event) {
    if ((event.key !== "ArrowLeft" && event.key !== "ArrowRight") || event.altKey) return;
    event.preventDefault();
    const { buckets } = this.recording;
    if (!view.range) return change({ range: this.#span(0, Math.floor(this.#bars / 10)) });
    const [from, to] = view.range;
    const least = event.shiftKey ? from + 1 - to : -from;
    const step = Math.max(least, Math.min(buckets - to, event.key === "ArrowLeft" ? -this.#stride : this.#stride));
    change({ range: [event.shiftKey ? from : from + step, to + step] }, "replaceState");
  }
}

/** @param {[number, number]} buckets */
export function rangeText(buckets) {
  const width = header.recording?.bucketWidth ?? 0;
  return buckets.map((bucket) => moment(bucket * width, width)).join(" – ");
}
