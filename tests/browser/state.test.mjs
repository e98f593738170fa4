// A run's state moves from the CPU engine to Burn's and back. worker-agent/tests/state.rs does so for the native engines.
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import test from "node:test";
import { startAgent, startBrowser } from "./harness.mjs";

const OPTIMIZERS = [
  { type: "sgd", lr: 0.1, momentum: 0.9 },
  { type: "adamw", lr: 0.01, eps: 1e-4 },
  { type: "adadelta", lr: 1 },
];

/** In the page: takes two steps on each engine in turn, and returns the losses and the last state as one list. */
async function relay({ spec, engines }) {
  const losses = [];
  let state = new Float32Array();
  for (const { glue, wasm } of engines) {
    const engine = await import(glue);
    await engine.default({ module_or_path: wasm });
    const result = await engine.advance(JSON.stringify(spec), state, losses.length, 2);
    losses.push(...result.subarray(0, 2));
    state = result.subarray(2);
  }
  return [...losses, ...state];
}

test("a run moves to Burn and back, and goes on as it would have", async (t) => {
  const { origin } = await startAgent(t);
  const page = await (await startBrowser(t)).newPage();
  await page.goto(origin);
  const files = await readdir(process.env.DERBY_SITE, { recursive: true });
  const url = (name, extension) => `${origin}/${files.find((file) => new RegExp(`\\b${name}-\\w+\\.${extension}$`).test(file))}`;
  const [cpu, burn] = ["cpu", "burn"].map((name) => ({ glue: url(name, "js"), wasm: url(name, "wasm") }));
  for (const optimizer of OPTIMIZERS) {
    const spec = { ...JSON.parse(await readFile("tests/conformance/moving.json")), optimizer };
    const wanted = await page.evaluate(relay, { spec, engines: [cpu, cpu, cpu] });
    const got = await page.evaluate(relay, { spec, engines: [cpu, burn, cpu] });
    assert.equal(got.length, wanted.length);
    assert.ok(wanted.length > 2 * 4000, "the state has the optimizer's slots too");
    const wrong = got.findIndex((value, at) => !(Math.abs(value - wanted[at]) <= 2e-4 * Math.max(1, Math.abs(wanted[at]))));
    assert.equal(wrong, -1, `${optimizer.type} at ${wrong}: ${got[wrong]}, not ${wanted[wrong]}`);
  }
});
