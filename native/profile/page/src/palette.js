// The theme's colours, for drawing on a canvas.
import { Kind } from "./data.js";
import { byId } from "./dom.js";

/** @type {Map<number, { colour: string, title: string }>} */
export const KINDS = new Map([
  [Kind.Compiled, { colour: "compiled", title: "Compiled (C2)" }],
  [Kind.Inlined, { colour: "inlined", title: "Inlined" }],
  [Kind.C1, { colour: "c1", title: "Compiled (C1)" }],
  [Kind.Interpreted, { colour: "interpreted", title: "Interpreted" }],
  [Kind.NativeMethod, { colour: "native-method", title: "Native method" }],
  [Kind.Native, { colour: "native", title: "Native code" }],
  [Kind.Subject, { colour: "subject", title: "Class or operation" }],
  [Kind.Reason, { colour: "reason", title: "No frame known" }],
]);

export const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, string>} */
const resolved = new Map();

/**
 * The value of the CSS variable `--name` in the present theme.
 * @param {string} name
 */
export function colour(name) {
  const key = `${name} ${document.documentElement.dataset.theme} ${systemIsDark.matches}`;
  let value = resolved.get(key);
  if (!value) {
    // A canvas knows neither variables nor `light-dark()`.
    const probe = byId("probe");
    probe.style.color = `var(--${name})`;
    value = getComputedStyle(probe).color;
    resolved.set(key, value);
  }
  return value;
}
