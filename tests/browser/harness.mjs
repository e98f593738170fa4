// The real binary and real Chromium, and the page as a person uses it.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, extname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

/** Only a hung test takes this long. A software GPU on a busy machine is slow. */
export const PATIENCE_MS = Number(process.env.DERBY_TEST_PATIENCE_MS ?? 300_000);

/** Without PyTorch and a GPU, an agent offers just `cpu`, on any machine. */
const ONLY_CPU = { DERBY_PYTHON: "no-such-python", WGPU_BACKEND: "noop" };

export const IS_THOROUGH = Boolean(process.env.DERBY_TEST_THOROUGH);
/** The options of a test that is too slow for CI. */
export const THOROUGH = { skip: !IS_THOROUGH && "left to ./dev test thorough" };
export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
export const ALL_LANES = ["browser/cpu", "browser/gpu", "browser/burn", "agent/cpu"];
export const CPU_LANES = ["browser/cpu", "agent/cpu"];
/** A 7, as a stroke on the pad. */
export const SEVEN = [[6, 6], [21, 6], [11, 24]];
const ENDED = ["finished", "diverged", "cancelled", "failed"];

// Each function that takes a test's context (or anything else with `after`) cleans up with it.

export async function temporaryFolder(test) {
  const folder = await mkdtemp(join(tmpdir(), "derby-"));
  test.after(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function startProcess(test, program, options, { signal = "SIGKILL", env } = {}) {
  const child = spawn(program, options, { stdio: ["ignore", "pipe", "ignore"], env: { ...process.env, ...ONLY_CPU, ...env } });
  test.after(() => child.kill(signal));
  return child;
}

/** With the `state` and the `port` of an earlier agent, it is that agent started again. */
export async function startAgent(test, { state, port = "0", options = [], env } = {}) {
  state ??= await temporaryFolder(test);
  const child = startProcess(test, process.env.DERBY_BINARY, ["serve", "--port", port, "--state-dir", state, ...options], { env });
  const [link] = await once(createInterface(child.stdout), "line");
  return { child, link, origin: new URL(link).origin, port: port === "0" ? new URL(link).port : port, state, options, env };
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

/** What a site has a recording of, beside the page's first race. */
export const recorded = () => preset("softmax", 640, { name: "recorded" });

/** Runs `digit-derby site`, and rejects if that fails. */
export function writeSite(folder, ...options) {
  return promisify(execFile)(process.env.DERBY_BINARY, ["site", folder, "--device", "cpu", ...options], { env: { ...process.env, ...ONLY_CPU } });
}

let sharedSite;

/** It outlasts the test that first asks for it, since the file's other tests use it too. */
async function writeSharedSite() {
  const folder = await mkdtemp(join(tmpdir(), "derby-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  await writeFile(join(folder, "spec.json"), JSON.stringify(await recorded()));
  await writeSite(join(folder, "site"), "--record", join(folder, "spec.json"));
  return join(folder, "site");
}

/** What `digit-derby site` wrote, under a sub-path of a plain file server. */
export async function startStaticHost(test, folder) {
  folder ??= await (sharedSite ??= writeSharedSite());
  const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".json": "application/json", ".svg": "image/svg+xml", ".wasm": "application/wasm" };
  const server = createServer(async ({ url }, response) => {
    const name = url === "/demo/" ? "index.html" : basename(url);
    const body = url.startsWith("/demo/") && (await readFile(join(folder, name)).catch(() => false));
    response.writeHead(body ? 200 : 404, { "content-type": types[extname(name)] ?? "application/octet-stream" }).end(body || "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/demo/`;
}

export async function startBrowser(test, args = SOFTWARE_GPU) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  test.after(() => browser.close());
  return browser;
}

/** A preset on its first samples, with these fields set. */
export async function preset(name, trainLimit, changes = {}) {
  const spec = JSON.parse(await readFile(new URL(`../../assets/presets/${name}.json`, import.meta.url)));
  return { ...spec, data: { ...spec.data, train_limit: trainLimit, test_limit: 100 }, epochs: 1, ...changes };
}

/** A conformance case's spec, with these fields set. */
export async function conformanceCase(name, changes = {}) {
  return { ...JSON.parse(await readFile(new URL(`../conformance/specs/${name}.json`, import.meta.url))), ...changes };
}

export const endless = () => preset("softmax", 2000, { epochs: 50_000 });

/** A sample from `tests/formats`, as a path. */
export const sample = (name) => fileURLToPath(new URL(`../formats/${name}`, import.meta.url));

/** Repeats an assertion until it holds. The page draws a moment after it is told something. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS / 5; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits for an element's text, and says what it is instead if it never comes. */
export function shows(locator, pattern) {
  return eventually(async () => assert.match(await locator.innerText(), pattern));
}

export function counts(locator, count) {
  return eventually(async () => assert.equal(await locator.count(), count));
}

export function withRace(link, spec, lanes) {
  const fragment = `spec=${Buffer.from(JSON.stringify(spec)).toString("base64url")}&lanes=${lanes.join(",")}`;
  return `${link}${link.includes("#") ? "&" : "#"}${fragment}`;
}

// Each of these prepares a page, or a context, before it loads.

export const withCores = (count) => (page) => page.addInitScript((value) => Object.defineProperty(navigator, "hardwareConcurrency", { value }), count);

/** As if the user had chosen so many workers for `browser/cpu` on an earlier visit. */
export const withWorkers = (count) => (page) =>
  page.addInitScript((chosen) => localStorage.setItem(`derby.v1.workers ${location.origin}${location.pathname}`, chosen), count);

/** As in Safari, a module with the fused multiply-add's opcode is not valid. */
export function withoutRelaxedSimd(page) {
  return page.addInitScript(() => {
    const validate = WebAssembly.validate;
    WebAssembly.validate = (bytes) => !bytes.join().includes("253,133,2") && validate(bytes);
  });
}

export class Derby {
  /** `prepare` gets the page before it loads, and `context` has Playwright's options for a browser context.
   * The page has its lanes and details open, as an engineer would have it, unless it `isPlain`. */
  static async open(test, link, { args, prepare, context, isPlain } = {}) {
    return Derby.openIn(await (await startBrowser(test, args)).newContext(context), link, prepare, isPlain);
  }

  /** The page of a new agent, set up for a race. */
  static async withAgent(test, spec, lanes, options) {
    return Derby.open(test, withRace((await startAgent(test)).link, spec, lanes), options);
  }

  /** A new tab, which shares its storage with the context's others. */
  static async openIn(context, link, prepare, isPlain) {
    const derby = await Derby.visit(context, link, prepare);
    await derby.isReady();
    if (!isPlain) await derby.showDetails();
    return derby;
  }

  /** The same, without waiting for the page to find its devices. */
  static async visit(context, link, prepare) {
    const page = await context.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const derby = new Derby(page);
    await page.addInitScript(recordEvents);
    await prepare?.(page);
    await page.goto(link);
    return derby;
  }

  constructor(page) {
    this.page = page;
    this.status = page.getByRole("status");
    this.notice = page.locator(".notices");
    this.panel = page.locator("#view");
    /** Uncaught errors, and breaches of the Content-Security-Policy. */
    this.errors = [];
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security") && this.errors.push(message.text()));
  }

  isReady() {
    return this.status.filter({ hasNotText: "Looking for devices" }).waitFor();
  }

  /** Without moving the focus or the pointer. */
  showDetails() {
    return this.page.evaluate(() => document.querySelector('#race [aria-expanded="false"]')?.click());
  }

  async reload() {
    await this.page.reload();
    await this.isReady();
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  press(name, within) {
    return this.button(name, within).click();
  }

  field(label) {
    return this.page.getByLabel(label, { exact: true });
  }

  openTab(name) {
    return this.link(name).click();
  }

  /** The navigation's link to a view. */
  link(name) {
    return this.page.getByRole("navigation").getByRole("link", { name });
  }

  /** Presses Start, and waits until these lanes have finished that race, not an earlier one. */
  async race(lanes) {
    const earlier = await this.lane(lanes[0]).evaluateAll(([row]) => row?.dataset.run);
    await this.press("Start");
    await this.lane(lanes[0]).and(this.page.locator(`[data-run]:not([data-run="${earlier}"])`)).waitFor();
    for (const lane of lanes) await this.reaches(lane, "finished");
  }

  /** One of a lane's figures in the results, by its heading. */
  figure(name, heading) {
    return this.lane(name).locator(`[data-label="${heading}"]`).innerText();
  }

  /** The file that a button saves. */
  async save(button) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.press(button)]);
    const path = await download.path();
    return { name: download.suggestedFilename(), path, buffer: await readFile(path) };
  }

  /** What a button puts on the clipboard. */
  async copy(button) {
    await this.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await this.press(button);
    await this.page.getByText(/^Copied /).waitFor();
    await this.press("Dismiss");
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** Answers a file button's chooser with a path, or with a file's name and contents. */
  async choose(button, file, contents) {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), this.page.locator("label", { hasText: button }).click()]);
    await chooser.setFiles(contents === undefined ? file : { name: file, mimeType: "application/octet-stream", buffer: Buffer.from(contents) });
  }

  /** Drags files or folders in from outside the browser. */
  async drop(...files) {
    const session = await this.page.context().newCDPSession(this.page);
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", { type, x: 200, y: 200, data: { items: [], files, dragOperationsMask: 1 } });
    }
  }

  /** Where on the screen these points of the pad's 28×28 are. */
  async onPad(points) {
    await this.field("Drawing pad").scrollIntoViewIfNeeded();
    const { x, y, width, height } = await this.field("Drawing pad").boundingBox();
    return points.map(([across, down]) => ({ x: x + (width * across) / 28, y: y + (height * down) / 28 }));
  }

  /** One stroke with the mouse. */
  async draw(points) {
    const [first, ...rest] = await this.onPad(points);
    await this.page.mouse.move(first.x, first.y);
    await this.page.mouse.down();
    for (const { x, y } of rest) await this.page.mouse.move(x, y, { steps: 4 });
    await this.page.mouse.up();
  }

  /** Waits until a model reads the pad as this class. */
  reads(model, digit) {
    return eventually(async () => assert.equal(await this.page.locator(`[data-model="${model}"]`).getAttribute("data-prediction"), String(digit)));
  }

  /** The card of the lesson that is open, if it has this ID. */
  lesson(id) {
    return this.page.locator(`[data-lesson="${id}"]`);
  }

  /** Guesses, runs the open lesson, and waits for its check. */
  async takeLesson(guess) {
    await this.page.getByRole("radio", { name: guess, exact: true }).check();
    await this.press("Run the lesson");
    await this.page.locator("[data-check]").waitFor();
  }

  /** A lane's heading in an experiment of the Lab view. */
  measuring(experiment, lane) {
    return this.page.getByRole("region", { name: experiment }).locator(`[data-measuring="${lane}"]`);
  }

  tickedLanes() {
    return this.page.locator('[name="lane"]:checked').evaluateAll((boxes) => boxes.map(({ value }) => value));
  }

  /** A race's entry in the history. */
  entry(name) {
    return this.page.locator(`[data-race=${JSON.stringify(name)}]`);
  }

  /** The spec in the Build view's JSON. */
  async spec() {
    // After a long frame the page fills its boxes in a later task.
    await this.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    return JSON.parse(await this.field("The spec as JSON").inputValue());
  }

  /** The workers of lanes, without the studio's. */
  laneWorkers() {
    return this.page.workers().filter(isLaneWorker);
  }

  lane(name) {
    return this.page.locator(`[data-lane="${name}"]`);
  }

  checkbox(name) {
    return this.page.getByRole("checkbox", { name });
  }

  /** Fails at once if the lane ends in some other way. */
  async reaches(name, state) {
    const reached = this.lane(name).and(this.page.locator([state, ...ENDED].map((each) => `[data-state="${each}"]`).join()));
    assert.equal(await reached.getAttribute("data-state"), state, await this.lane(name).innerText());
  }

  async hasLoss(name) {
    await this.lane(name).and(this.page.locator("[data-loss]")).waitFor();
  }

  /** Waits until the lane shows a loss other than the present one. */
  async advances(name) {
    await this.hasLoss(name);
    const loss = await this.lane(name).getAttribute("data-loss");
    await this.lane(name).and(this.page.locator(`[data-state="running"]:not([data-loss="${loss}"])`)).waitFor();
  }

  async addAgent(link, name = "") {
    await this.page.getByLabel("Agent's link").fill(link);
    await this.page.getByLabel("Agent's name").fill(name);
    await this.press("Add agent");
  }

  agent(name) {
    return this.page.locator(`[data-agent="${name}"]`);
  }

  agentShows(name, text) {
    return shows(this.agent(name), text);
  }

  /** The points of the lane's loss curve. */
  async curve(name) {
    return (await this.page.locator(`#loss-chart [data-curve="${name}"] path`).first().getAttribute("d")).split(/[ML]/).slice(1);
  }

  /** Each run's events, as the page received them. */
  runs() {
    return this.page.evaluate(() => [...self.recordedRuns.values()]);
  }
}

export function isLaneWorker(worker) {
  return basename(worker.url()).startsWith("worker-");
}

function recordEvents() {
  self.recordedRuns = new Map();
  const record = (run, event) => self.recordedRuns.set(run, [...(self.recordedRuns.get(run) ?? []), event]);
  self.Worker = class extends Worker {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", ({ data }) => typeof data === "string" && record(this, JSON.parse(data)));
    }
  };
  self.WebSocket = class extends WebSocket {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", ({ data }) => {
        const { type, run, event } = JSON.parse(data);
        if (type === "event") record(run, event);
      });
    }
  };
}
