import assert from "node:assert/strict";
import test from "node:test";
import { CPU_LANES, Derby, THOROUGH, eventually, preset } from "./harness.mjs";
import { storedKeys } from "./database.mjs";

const ROUNDS = 50;

/** An agent lists this many of its runs, and the history fewer. The page may grow until those lists are full. */
const LISTED_RUNS = 50;

/** Per round: room for a history entry and compiled code, and far less than a race or its images. */
const MOST_GROWTH = { heapBytes: 10_000, wasmBytes: 10_000, nodes: 1, listeners: 0.2 };

function watchWasmMemory() {
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = async (...options) => {
    const made = await instantiate(...options);
    self.wasmMemory = made.instance.exports.memory;
    return made;
  };
}

test(`${ROUNDS} starts and stops do not grow the page's memory`, THOROUGH, async (t) => {
  // Wasm's memory never shrinks. With slow steps no race gets long, so none sets a new peak by its timing alone.
  const derby = await Derby.withAgent(t, await preset("lenet", 2000, { epochs: 9999 }), ["agent/cpu"], { prepare: (page) => page.addInitScript(watchWasmMemory) });
  const session = await derby.page.context().newCDPSession(derby.page);
  await derby.checkbox("All at once").check();

  async function startAndStop(lanes, rounds) {
    for (let round = 0; round < rounds; round++) {
      await derby.button("Start").press("Enter");
      for (const lane of lanes) await derby.lane(lane).and(derby.page.locator('[data-state="running"][data-loss]')).waitFor();
      await derby.button("Stop").press("Enter");
      for (const lane of lanes) await derby.reaches(lane, "cancelled");
    }
    await eventually(() => assert.deepEqual(derby.laneWorkers(), []));
    // Without a race on show, whose length is a matter of timing.
    await derby.openTab("History");
    await storedKeys(derby.page);
    await derby.press("Delete", derby.page.locator("[data-race]").first());
    await derby.press("Delete for good");
    await derby.openTab("Inside");
    await derby.page.evaluate(() => self.recordedRuns.clear());
  }

  async function sizes() {
    await storedKeys(derby.page);
    for (let pass = 0; pass < 3; pass++) await session.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await session.send("Runtime.getHeapUsage");
    const { nodes, jsEventListeners } = await session.send("Memory.getDOMCounters");
    const wasmBytes = await derby.page.evaluate(() => self.wasmMemory.buffer.byteLength);
    return { heapBytes: usedSize + backingStorageSize, wasmBytes, nodes, listeners: jsEventListeners };
  }

  await startAndStop(["agent/cpu"], LISTED_RUNS);
  await derby.checkbox("browser/cpu").check();
  await startAndStop(CPU_LANES, 3);
  const before = await sizes();
  await startAndStop(CPU_LANES, ROUNDS);
  const after = await sizes();
  t.diagnostic(JSON.stringify({ before, after }));
  for (const [name, most] of Object.entries(MOST_GROWTH)) {
    assert.ok(after[name] - before[name] <= most * ROUNDS, `${name} grew from ${before[name]} to ${after[name]}`);
  }
  assert.deepEqual(derby.errors, []);
});
