// The Build tab.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, counts, eventually, preset, shows, startStaticHost, withRace } from "./harness.mjs";

async function openEditor(t, name) {
  const derby = await Derby.open(t, withRace(await startStaticHost(t), await preset(name, 320), ["browser/cpu"]));
  await derby.openTab("Build");
  const layer = (index) => derby.page.locator(`[data-layer="${index}"]`);
  const hasLayers = (kinds) => eventually(async () => assert.equal((await derby.spec()).layers.map(({ type }) => type).join(" "), kinds));
  return { derby, layer, hasLayers, totals: derby.page.locator("[data-totals]") };
}

test("layers are added, changed, reordered and removed, with shapes and counts in step, and the net races", async (t) => {
  const { derby, layer, hasLayers, totals } = await openEditor(t, "softmax");
  await shows(totals, /^7,850 parameters, and 15,680 FLOPs/);
  await derby.press("Add layer");
  await shows(layer(0), /→ 8×26×26\s+80 parameters\s+97,344 FLOPs/);
  await derby.field("channels of layer 0").fill("4");
  await derby.field("stride of layer 0").fill("2");
  await shows(layer(0), /→ 4×13×13\s+40 parameters/);
  await shows(totals, /^6,810 parameters/);

  await derby.field("New layer").selectOption("relu");
  await derby.press("Add layer");
  await hasLayers("conv2d flatten relu linear");
  await derby.press("Raise layer 2");
  await hasLayers("conv2d relu flatten linear");
  await derby.field("Layer 1").selectOption("max_pool");
  await shows(layer(1), /→ 4×6×6/);
  await derby.press("Lower layer 0");
  await hasLayers("max_pool conv2d flatten linear");
  assert.equal(await derby.field("channels of layer 1").inputValue(), "4");
  await derby.press("Remove layer 0");
  await hasLayers("conv2d flatten linear");

  await derby.race(["browser/cpu"]);
  assert.equal((await derby.runs())[0][0].parameters, 6810);
  assert.deepEqual(derby.errors, []);
});

test("an error stands at the layer that causes it, and Undo and Redo go back and forth", async (t) => {
  const { derby, layer } = await openEditor(t, "quick");
  const [before, kernel] = [await derby.spec(), derby.field("kernel of layer 3")];
  await kernel.selectText();
  await kernel.pressSequentially("19");
  await shows(layer(3).locator(".problem"), /19/);
  await counts(derby.page.locator("[data-layer] .problem"), 1);
  await shows(layer(2), /→ 8×12×12/);
  assert.ok(await derby.button("Start").isDisabled());

  await derby.press("Undo");
  await counts(derby.page.locator("[data-layer] .problem"), 0);
  assert.deepEqual([await derby.spec(), await kernel.inputValue()], [before, "3"]);
  assert.ok(await derby.button("Start").isEnabled());
  await derby.press("Redo");
  await shows(layer(3).locator(".problem"), /19/);
});

test("each training control explains itself, and reaches the JSON and the link", async (t) => {
  const { derby } = await openEditor(t, "softmax");
  await derby.field("Optimizer").selectOption("adam");
  await derby.field("Schedule").selectOption("milestones");
  const typed = { "Learning rate": "0.025", "At epochs": "1, 2", "Batch size": "20", Epochs: "3", Seed: "5", "Training subset": "1,000", "Target accuracy": "0.9" };
  for (const [label, text] of Object.entries(typed)) {
    await derby.field(label).selectText();
    await derby.field(label).pressSequentially(text);
  }
  for (const label of ["Optimizer", "Schedule", ...Object.keys(typed)]) {
    await shows(derby.page.locator(`#${await derby.field(label).getAttribute("aria-describedby")}`), /\w+ \w+.*\.$/);
  }
  await derby.reload();
  await derby.openTab("Build");
  const { optimizer, schedule, batch_size, epochs, seed, data, target_accuracy } = await derby.spec();
  assert.deepEqual(
    [optimizer.type, optimizer.lr, schedule.epochs, batch_size, epochs, seed, data.train_limit, target_accuracy],
    ["adam", 0.025, [1, 2], 20, 3, 5, 1000, 0.9],
  );
});

test("typed JSON reaches the controls, even with comments and trailing commas, and broken JSON is undone", async (t) => {
  const { derby, layer } = await openEditor(t, "softmax");
  const json = derby.field("The spec as JSON");
  const text = `\uFEFF{"version": 1, // mine
    "layers": [{"type": "Flatten"}, {"type": "LINEAR", "units": 12}, {"type": "linear", "units": 10},],
    "optimizer": {"type": "Adam", "lr": 0.002}, "batch_size": 48, "epochs": 1,}`;
  await json.fill(text);
  await shows(layer(1), /→ 12\s+9,420 parameters/);
  const values = await Promise.all(["Layer 1", "Optimizer", "Learning rate", "Batch size"].map((label) => derby.field(label).inputValue()));
  assert.deepEqual([values, await json.inputValue()], [["linear", "adam", "0.002", "48"], text]);

  await json.fill('{"layers": [');
  await shows(derby.page.locator("[data-problem]"), /line 1/);
  assert.ok(await derby.button("Start").isDisabled());
  await derby.press("Undo");
  await eventually(async () => assert.equal((await derby.spec()).batch_size, 48));
  for (const odd of ["[]", "7", '{"layers": [3, null]}', '{"layers": {}, "optimizer": []}']) {
    await json.fill(odd);
    await shows(derby.page.locator("[data-problem]"), /\w/);
  }
  assert.deepEqual(derby.errors, []);
});
