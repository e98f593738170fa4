// The real binary and real Chromium, and the page as a person uses it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, extname, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Only a hung test takes this long. A software GPU on a busy machine is slow. */
const PATIENCE_MS = 300_000;

export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
export const ALL_LANES = ["browser/cpu", "browser/burn", "agent/cpu"];
const ENDED = ["finished", "diverged", "cancelled", "failed"];

// Each function that takes a test's context (or anything else with `after`) cleans up with it.

export async function temporaryFolder(test) {
  const folder = await mkdtemp(join(tmpdir(), "derby-"));
  test.after(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function startProcess(test, program, options, signal = "SIGKILL") {
  const child = spawn(program, options, { stdio: ["ignore", "pipe", "ignore"] });
  test.after(() => child.kill(signal));
  return child;
}

/** With the `state` and the `port` of an earlier agent, it is that agent started again. */
export async function startAgent(test, { state, port = "0", options = [] } = {}) {
  state ??= await temporaryFolder(test);
  const child = startProcess(test, process.env.DERBY_BINARY, ["serve", "--port", port, "--state-dir", state, ...options]);
  const [link] = await once(createInterface(child.stdout), "line");
  return { child, link, origin: new URL(link).origin, port: port === "0" ? new URL(link).port : port, state, options };
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

/** The built page under a sub-path of a plain file server. */
export async function startStaticHost(test) {
  const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };
  const server = createServer(async ({ url }, response) => {
    const name = url === "/demo/" ? "index.html" : basename(url);
    const body = url.startsWith("/demo/") && (await readFile(join(process.env.DERBY_SITE, name)).catch(() => false));
    response.writeHead(body ? 200 : 404, { "content-type": types[extname(name)] ?? "application/octet-stream" }).end(body || "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/demo/`;
}

async function startBrowser(test, args = SOFTWARE_GPU) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  test.after(() => browser.close());
  return browser;
}

/** A preset on its first samples, with these fields set. */
export async function preset(name, trainLimit, changes = {}) {
  const spec = JSON.parse(await readFile(new URL(`../../assets/presets/${name}.json`, import.meta.url)));
  return { ...spec, data: { ...spec.data, train_limit: trainLimit, test_limit: 100 }, epochs: 1, ...changes };
}

export function withRace(link, spec, lanes) {
  const fragment = `spec=${Buffer.from(JSON.stringify(spec)).toString("base64url")}&lanes=${lanes.join(",")}`;
  return `${link}${link.includes("#") ? "&" : "#"}${fragment}`;
}

export class Derby {
  /** `prepare` gets the page before it loads. */
  static async open(test, link, { args, prepare } = {}) {
    return Derby.openIn(await (await startBrowser(test, args)).newContext(), link, prepare);
  }

  /** A new tab, which shares its storage with the context's others. */
  static async openIn(context, link, prepare) {
    const page = await context.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const derby = new Derby(page);
    await page.addInitScript(recordEvents);
    await prepare?.(page);
    await page.goto(link);
    await page.getByRole("status").filter({ hasNotText: "Looking for devices" }).waitFor();
    return derby;
  }

  constructor(page) {
    this.page = page;
    /** Uncaught errors, and breaches of the Content-Security-Policy. */
    this.errors = [];
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security") && this.errors.push(message.text()));
  }

  press(name) {
    return this.page.getByRole("button", { name, exact: true }).click();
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

  /** Says what the agent's entry shows instead, if it never shows this. */
  async agentShows(name, text) {
    await this.agent(name).filter({ hasText: text }).waitFor({ timeout: 60_000 }).catch(() => {});
    assert.match(await this.agent(name).innerText(), text);
  }

  /** The points of the lane's loss curve. */
  async curve(name) {
    return (await this.page.locator(`[data-curve="${name}"] path`).first().getAttribute("d")).split(/[ML]/).slice(1);
  }

  /** Each run's events, as the page received them. */
  runs() {
    return this.page.evaluate(() => [...self.recordedRuns.values()]);
  }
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
