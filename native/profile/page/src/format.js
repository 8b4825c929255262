// Names and quantities as a person reads them.
import { header } from "./data.js";

/** @type {[string, number][]} */
const TIMES = [
  ["ns", 1],
  ["µs", 1e3],
  ["ms", 1e6],
  ["s", 1e9],
  ["min", 6e10],
  ["h", 3.6e12],
];
/** @type {[string, number][]} */
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"].map((suffix, power) => [suffix, 1024 ** power]);

/** @param {number} number */
export function threeDigits(number) {
  return number.toFixed(number < 9.995 ? 2 : number < 99.95 ? 1 : 0);
}

/**
 * @param {number} amount
 * @param {[string, number][]} scales
 */
function scaled(amount, scales) {
  const [suffix, size] = scales.find(([, size]) => Math.abs(amount) / size < 999.5) ?? scales[scales.length - 1];
  const number = Math.abs(amount) / size;
  return `${amount < 0 ? "−" : ""}${size === 1 ? Math.round(number) : threeDigits(number)} ${suffix}`;
}

/** @param {number} nanoseconds */
export function time(nanoseconds) {
  return nanoseconds === 0 ? "0 s" : scaled(nanoseconds, TIMES);
}

/**
 * @param {number} amount
 * @param {{ isBytes: boolean }} series
 */
export function quantity(amount, { isBytes }) {
  return isBytes ? scaled(amount, SIZES) : time(amount);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const size = whole > 0 ? (100 * Math.abs(part)) / whole : 0;
  if (size > 0 && size < 0.05) return "<0.1%";
  return `${part < 0 ? "−" : ""}${size.toFixed(1)}%`;
}

/**
 * A change, such as `+1.20 s`.
 * @param {number} amount
 * @param {{ isBytes: boolean }} series
 */
export function signed(amount, series) {
  return (amount > 0 ? "+" : "") + quantity(amount, series);
}

/** @param {import("./data.js").Shift} shift */
export function growth([before, after]) {
  if (before === after) return "same";
  if (before === 0) return "new";
  if (after === 0) return "gone";
  if (after >= 3 * before) return `×${threeDigits(after / before)}`;
  return (after > before ? "+" : "") + percent(after - before, before);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * A time since the recording began, as exact as `resolution` calls for.
 * @param {number} nanoseconds
 * @param {number} resolution
 */
export function moment(nanoseconds, resolution) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(resolution / 1e9))));
  if (decimals > 0 || nanoseconds < 120e9) return `${(nanoseconds / 1e9).toFixed(decimals)} s`;
  const seconds = Math.round(nanoseconds / 1e9);
  const pad = (/** @type {number} */ number) => String(Math.floor(number) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${pad(seconds / 60)}:${pad(seconds)}`;
}

/**
 * A name without its Java package.
 * @param {number} method
 */
export function shortName(method) {
  return header.names[method].replace(/^(?:[a-z][a-z0-9_]*\.)+(?=[A-Z])/, "");
}

/**
 * What the short name leaves out: the package or the library.
 * @param {number} method
 */
export function origin(method) {
  return header.libraries[method] || header.names[method].slice(0, -shortName(method).length).replace(/\.$/, "");
}
