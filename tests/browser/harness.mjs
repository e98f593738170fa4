// The real binary and real Chromium, and the page as a person uses it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Only a hung test takes this long. A software GPU on a busy machine is slow. */
const PATIENCE_MS = 300_000;

export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
export const ALL_LANES = ["browser/cpu", "browser/burn", "agent/cpu"];
const ENDED = ["finished", "diverged", "cancelled", "failed"];

/** Each of these takes a test's context, or anything else with `after`, and cleans up with it. */
export async function startAgent(test, earlier) {
  const state = earlier?.state ?? (await mkdtemp(join(tmpdir(), "derby-")));
  const options = ["serve", "--port", earlier?.port ?? "0", "--state-dir", state];
  const child = spawn(process.env.DERBY_BINARY, options, { stdio: ["ignore", "pipe", "ignore"] });
  test.after(() => {
    child.kill("SIGKILL");
    return rm(state, { recursive: true, force: true });
  });
  const [link] = await once(createInterface(child.stdout), "line");
  const { origin, port } = new URL(link);
  return { child, link, origin, port, state };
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

export function withRace(link, spec, lanes) {
  const fragment = `spec=${Buffer.from(JSON.stringify(spec)).toString("base64url")}&lanes=${lanes.join(",")}`;
  return `${link}${link.includes("#") ? "&" : "#"}${fragment}`;
}

export class Derby {
  /** `prepare` gets the page before it loads. */
  static async open(test, link, { args, prepare } = {}) {
    const page = await (await startBrowser(test, args)).newPage();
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
