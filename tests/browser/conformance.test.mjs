import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import test from "node:test";
import { Derby, IS_THOROUGH, startAgent, startBrowser, temporaryFolder, withCores, withRace, withWorkers, withoutRelaxedSimd } from "./harness.mjs";

const SPECS = "tests/conformance/specs";

const CASES = (await readdir(SPECS)).map((name) => basename(name, ".json"));
// All the cases take a minute on the CPU, and many on a software GPU.
const FEW_CASES = IS_THOROUGH ? CASES : ["batch-norm-stride-padding", "crop-pad-flip", "nested-residual-dropout"];
const MORE_CASES = CASES.filter((name, index) => FEW_CASES.includes(name) || index % 4 === 0);

/** Trains the cases in one lane, holds its events to the oracle, and returns the devices that the runs named. */
async function conform(t, lane, tolerance, prepare, cases = FEW_CASES) {
  const [{ origin }, folder, context] = [await startAgent(t), await temporaryFolder(t), await (await startBrowser(t)).newContext()];
  const devices = [];
  await prepare?.(context);
  for (const name of cases.map((name) => `${name}.json`)) {
    const derby = await Derby.openIn(context, withRace(`${origin}/`, JSON.parse(await readFile(join(SPECS, name))), [lane]));
    await derby.race([lane]);
    const [events] = await derby.runs();
    devices.push(events.find(({ type }) => type === "started").device);
    await writeFile(join(folder, name), events.map((event) => JSON.stringify(event)).join("\n"));
    await derby.page.close();
  }
  // One browser has trained every case, so the judge's command only prints the events.
  const print = ["sh", "-c", 'cat "$0/${1##*/}"', folder, "{}"];
  const options = ["tests/conformance/conform.py", "--tolerance", tolerance, ...cases.map((name) => `--only=${name}`), "--", ...print];
  const { status, stdout, stderr } = spawnSync(process.env.DERBY_TEST_PYTHON, options, { encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return devices;
}

// Three workers get uneven shares, and none of a short last batch.
for (const [workers, build, cases] of [[3, "relaxed SIMD", MORE_CASES], [2, "SIMD128", FEW_CASES], [1, "relaxed SIMD", FEW_CASES], [1, "SIMD128", FEW_CASES]]) {
  const detail = `wasm ${build}, ${workers} worker${workers > 1 ? "s" : ""}`;
  test(`the conformance cases pass on browser/cpu with ${detail}`, async (t) => {
    const steps = [withCores(4), withWorkers(workers), ...(build === "SIMD128" ? [withoutRelaxedSimd] : [])];
    const devices = await conform(t, "browser/cpu", "5e-5", (context) => Promise.all(steps.map((step) => step(context))), cases);
    // A batch of one sample is never shared.
    const others = devices.filter((device) => device.detail !== detail);
    assert.ok(others.length < devices.length / 4, JSON.stringify(others));
  });
}

// A GPU's exp and tanh are looser.
for (const [lane, cases] of [["browser/gpu", FEW_CASES], ["browser/burn", IS_THOROUGH ? CASES : FEW_CASES.slice(0, 1)]]) {
  test(`the conformance cases pass on ${lane}`, (t) => conform(t, lane, "2e-4", undefined, cases));
}

// A real card gets other kernels, and Chromium's WGSL compiler is stricter than the native one.
test("the conformance cases pass on browser/gpu with the kernels for real cards", async (t) => {
  const takeAdapterForHardware = (context) =>
    context.route(/\/webgpu-\w+\.js$/, (route) =>
      route.fulfill({
        contentType: "text/javascript",
        body: `import * as real from "${route.request().url()}?real";
               export const probeWebGpu = async () => ({ ...(await real.probeWebGpu()), software: false });`,
      }),
    );
  const devices = await conform(t, "browser/gpu", "2e-4", takeAdapterForHardware);
  assert.ok(devices.every(({ software }) => software === false));
});
