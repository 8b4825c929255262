// Makes recordings from scripts, has the real `jtally` turn them into pages, and opens those in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const PROJECT = fileURLToPath(new URL("../../../..", import.meta.url));
export const SECOND = 1e9;
const RELEASE = join(PROJECT, "target/release");
const ROW_HEIGHT = 20;

const folder = mkdtempSync(join(tmpdir(), "jtally-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** @param {string} name */
export function scratch(name) {
  return join(folder, name);
}

/** @param {...string} words */
export function jtally(...words) {
  return execFileSync(join(RELEASE, "jtally"), words, { cwd: folder, encoding: "utf8", timeout: 120_000 });
}

/** The input of the `scripted_recording` example, which says what its lines mean. */
export class Script {
  /** @type {string[]} */
  #lines = [];
  #frames = 0;
  #stacks = 0;

  /** @param {object} line */
  #add(line) {
    this.#lines.push(JSON.stringify(line));
  }

  /**
   * @param {string} owner A class with slashes, or a library.
   * @param {string} name
   */
  frame(owner, name, line = 0, kind = "Compiled") {
    this.#add({ frame: [owner, name, line, kind] });
    return this.#frames++;
  }

  /** @param {...number} frames From the root. */
  stack(...frames) {
    this.#add({ stack: frames });
    return this.#stacks++;
  }

  /**
   * @param {string} type
   * @param {number} seconds
   * @param {Record<string, string | number>} fields
   */
  event(type, seconds, fields) {
    this.#add({ event: [type, Math.round(seconds * SECOND), fields] });
  }

  /**
   * CPU samples, evenly spread.
   * @param {number} count
   * @param {string} sampledThread
   * @param {number} stackTrace
   * @param {number[]} seconds From and to.
   */
  samples(count, sampledThread, stackTrace, [from, to]) {
    for (let index = 0; index < count; index++) {
      this.event("jdk.ExecutionSample", from + ((to - from) * index) / count, { sampledThread, stackTrace });
    }
  }

  /**
   * Begins a chunk in which a CPU sample stands for 10 ms and a wall sample for 50 ms.
   * @param {number} seconds
   */
  begin(seconds, phase = "steady") {
    this.event("jdk.ActiveSetting", seconds, { id: 101, name: "period", value: "10 ms" });
    this.event("jdk.ActiveSetting", seconds, { id: 102, name: "period", value: "50 ms" });
    this.event("jtally.Info", seconds, { key: "phase", value: phase });
  }

  /** @param {number} seconds */
  end(seconds) {
    this.#add({ end: seconds * SECOND });
  }

  /** @param {string} name */
  record(name) {
    const file = scratch(`${name}.jfr`);
    execFileSync(join(RELEASE, "examples/scripted_recording"), [file], { input: this.#lines.join("\n") });
    return file;
  }

  /**
   * @param {string} name
   * @param {...string} options
   */
  report(name, ...options) {
    jtally("convert", this.record(name), "-o", `${name}.html`, ...options);
    return scratch(`${name}.html`);
  }
}

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "put chromium on the PATH, or name it in CHROMIUM");
  return chromium.launch({ executablePath });
}

/** A browser tab, as a reader sees it. */
export class Report {
  /** @type {string[]} Errors, dialogs and requests, of which a report must cause none. */
  faults = [];

  /** @param {import("playwright-core").Page} page */
  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.faults.push(String(error.stack)));
    page.on("console", (message) => this.faults.push(message.text()));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()));
    page.on("request", (request) => request.isNavigationRequest() || this.faults.push(request.url()));
  }

  /** @param {import("playwright-core").Browser} browser */
  static async in(browser) {
    return new Report(await browser.newPage({ viewport: { width: 1440, height: 900 } }));
  }

  /** @param {string} file */
  async open(file, fragment = "") {
    // Otherwise a change of the fragment alone would not load the file again.
    await this.page.goto("about:blank");
    await this.page.goto(pathToFileURL(file).href + fragment);
    await this.page.waitForFunction(() => document.body.ariaBusy === "false");
  }

  /**
   * The text of each match, with single spaces.
   * @param {string} selector
   */
  async texts(selector) {
    const texts = await this.page.locator(selector).allInnerTexts();
    return texts.map((text) => text.replace(/\s+/g, " ").trim());
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join(" ");
  }

  /** The table of methods, without packages. */
  rows() {
    const cellsOf = (/** @type {Element[]} */ rows) =>
      rows.map((row) => [...row.querySelectorAll(".name, .line, td + td")].map((cell) => cell.textContent).join(" "));
    return this.page.locator("#listing tbody tr").evaluateAll(cellsOf);
  }

  /** @param {string | RegExp} name */
  async click(name) {
    await this.page.getByRole("button", { name, exact: true }).first().click();
  }

  /** @param {...string} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /**
   * Moves the pointer over an element.
   * @param {string} selector
   * @param {number} share How far from the left edge to the right one.
   * @param {number} y
   */
  async point(selector, share, y) {
    const box = await this.page.locator(selector).boundingBox();
    assert.ok(box, `${selector} is not shown`);
    await this.page.mouse.move(box.x + box.width * share, box.y + y);
  }

  /**
   * The tooltip at a place in the flame graph.
   * @param {number} share
   * @param {number} row
   */
  async tip(share, row) {
    await this.point("#flame-canvas", share, (row + 0.5) * ROW_HEIGHT);
    return this.text("#tip:visible");
  }

  /**
   * @param {number} share
   * @param {number} row
   */
  async zoom(share, row) {
    await this.tip(share, row);
    await this.page.mouse.down();
    await this.page.mouse.up();
  }

  /**
   * Drags over the timeline.
   * @param {number} from
   * @param {number} to
   */
  async drag(from, to) {
    await this.point("#timeline", from, 40);
    await this.page.mouse.down();
    await this.point("#timeline", to, 40);
    await this.page.mouse.up();
  }

  /**
   * Which of the theme's colours the flame graph has at a place, above the label.
   * @param {number} share
   * @param {number} row
   */
  paint(share, row) {
    const named = (/** @type {HTMLCanvasElement} */ canvas, /** @type {number[]} */ [share, y]) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy?.drawImage(canvas, -Math.round(canvas.width * share), -y);
      const pixel = copy?.getImageData(0, 0, 1, 1).data ?? [];
      const probe = document.body.appendChild(document.createElement("i"));
      const names = ["compiled", "inlined", "interpreted", "native", "subject", "match", "grew", "shrank", "same"];
      const name = names.find((name) => {
        probe.style.color = `var(--${name})`;
        const channels = getComputedStyle(probe).color.match(/\d+/g) ?? [];
        return channels.every((channel, index) => Math.abs(Number(channel) - pixel[index]) < 4);
      });
      probe.remove();
      return name;
    };
    return this.page.locator("#flame-canvas").evaluate(named, [share, row * ROW_HEIGHT + 3]);
  }
}
