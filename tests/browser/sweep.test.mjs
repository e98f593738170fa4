// Sweeps, and the best value that they name.
import assert from "node:assert/strict";
import test from "node:test";
import { CPU_LANES, Derby, counts, endless, eventually, preset, shows } from "./harness.mjs";

const results = (derby) => derby.page.getByRole("region", { name: "Sweep results" });
const values = (derby) => results(derby).locator("[data-value]").evaluateAll((rows) => rows.map((row) => row.dataset.value));

test("one press sweeps the rate and names the best, which outlasts a reload and goes into the net", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 1280, { optimizer: { type: "sgd", lr: 0.005 } }), CPU_LANES);
  await derby.openTab("Sweep");
  await derby.press("Run the sweep");
  await shows(results(derby), /Learning rate 0.05 did best.*It is the highest value tried/s);
  assert.deepEqual(await values(derby), ["0.0005", "0.005", "0.05"]);
  const best = Math.max(...(await derby.runs()).map((run) => run.findLast(({ type }) => type === "evaluated").correct));
  await shows(results(derby).locator(".best"), new RegExp(`0.05\\s*Best\\s+${best}.00%`));

  await derby.reload();
  await derby.openTab("Sweep");
  await counts(results(derby).locator('[data-chart="Test accuracy"] [data-curve]'), 3);
  await derby.button("Use learning rate 0.05").press("Enter");
  await shows(derby.page.locator(":focus"), /The net has this value/);
  await derby.openTab("Build");
  assert.equal((await derby.spec()).optimizer.lr, 0.05);
  await derby.openTab("History");
  await counts(derby.page.locator("[data-race]"), 3);
  await shows(derby.page.locator(".differences .setting"), /^optimizer.lr\s+0.0005\s+0.005\s+0.05$/);
  assert.deepEqual(derby.errors, []);
});

test("a sweep takes other settings and typed values, and refuses a wrong one", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["agent/cpu"]);
  await derby.openTab("Sweep");
  for (const [setting, typed] of [["Batch size", "16 64"], ["Optimizer", "sgd adam"]]) {
    await derby.field("Setting").selectOption(setting);
    await derby.field("Values").fill(typed);
    await derby.field("Values").press("Enter");
    await eventually(async () => assert.deepEqual(await values(derby), typed.split(" ")));
    await shows(results(derby), new RegExp(`${setting} \\w+ did best`, "i"));
  }
  await derby.field("Values").fill("sgd nonsense");
  await derby.press("Run the sweep");
  await shows(derby.page.getByRole("alert"), /The sweep cannot run.*nonsense/);
  assert.deepEqual([await values(derby), derby.errors], [["sgd", "adam"], []]);
});

test("Stop ends a whole sweep", async (t) => {
  const derby = await Derby.withAgent(t, await endless(), ["agent/cpu"]);
  await derby.openTab("Sweep");
  await derby.press("Run the sweep");
  await results(derby).locator("[data-curve]").first().waitFor({ state: "attached" });
  await shows(results(derby), /Race 1 of 3: trying learning rate 0.005/);
  await derby.press("Stop");
  await shows(results(derby), /No race finished.*Stopped.*Not run.*Not run/s);
  assert.equal((await derby.runs()).length, 1);
});
