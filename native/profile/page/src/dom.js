// Builds elements. Strings only ever become text nodes, so no name from the application is read as markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties Or just the class.
 * @param {...Child} children
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * Fills an element with controls, and keeps the keyboard's focus on the one in the same place.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("button")];
  const focused = controls().findIndex((control) => control === document.activeElement);
  fill(element, ...children);
  controls()[focused]?.focus({ preventScroll: true });
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * A row of buttons of which one is pressed.
 * @template T
 * @param {[value: T, label: string, hint: string][]} options
 * @param {T} chosen
 * @param {(value: T) => void} choose
 */
export function choices(options, chosen, choose) {
  return options.map(([value, label, title]) =>
    el("button", { title, ariaPressed: String(value === chosen), onclick: () => choose(value) }, label),
  );
}

/**
 * A table whose first column is text and whose others are numbers.
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function grid(titles, rows) {
  const head = el("tr", "", ...titles.map((title) => el("th", "", title)));
  const body = rows.map((cells) => el("tr", "", ...cells.map((cell) => el("td", "", cell))));
  return el("table", "grid", el("thead", "", head), el("tbody", "", ...body));
}

/** @param {string} colour A CSS colour. */
export function swatch(colour) {
  const element = el("i", "swatch");
  element.style.background = colour;
  return element;
}

/**
 * Gives an element a bar behind its text.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {number} share From 0 to 1.
 */
export function withBar(element, share) {
  element.classList.add("bar");
  element.style.setProperty("--share", `${100 * share}%`);
  return element;
}

/**
 * Clears a canvas, fits its pixels to its size on the screen, and returns a pen that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} fontSize
 */
export function freshPen(canvas, fontSize) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${fontSize}px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Shows the tooltip beside a point of the window.
 * @param {{ clientX: number, clientY: number }} point
 * @param {...Child} children
 */
export function showTip({ clientX, clientY }, ...children) {
  const tip = byId("tip");
  fill(tip, ...children);
  tip.hidden = false;
  const gap = 14;
  const fitsBelow = clientY + gap + tip.offsetHeight < innerHeight;
  const left = Math.max(4, Math.min(clientX + gap, innerWidth - tip.offsetWidth - gap));
  tip.style.translate = `${left}px ${fitsBelow ? clientY + gap : clientY - gap - tip.offsetHeight}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/**
 * A line of a tooltip.
 * @param {Child} label
 * @param {string} value
 */
export function fact(label, value) {
  return el("div", "fact", el("span", "", label), el("b", "", value));
}
