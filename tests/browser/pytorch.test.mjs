// What the page hands to real PyTorch, and takes back from it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { CPU_LANES, Derby, SEVEN, preset, sample, shows, startStaticHost, temporaryFolder, withRace } from "./harness.mjs";

async function python(...options) {
  const env = { ...process.env, PYTHONPATH: "tests/oracle", CUDA_VISIBLE_DEVICES: "", OMP_NUM_THREADS: "1" };
  return (await promisify(execFile)(process.env.DERBY_TEST_PYTHON, options, { env })).stdout;
}

const correct = (events) => events.findLast(({ type }) => type === "evaluated").correct;

test("each lane's weights score the same in PyTorch, and PyTorch's load back into the page", async (t) => {
  const spec = await preset("quick", 0, { data: { train_limit: 5000, test_limit: 500, mean: 0.1307, std: 0.3081 } });
  spec.layers.splice(1, 0, { type: "batch_norm" });
  const [derby, resaved] = [await Derby.withAgent(t, spec, CPU_LANES), join(await temporaryFolder(t), "from-pytorch.safetensors")];
  await derby.race(CPU_LANES);
  await derby.openTab("Inside");
  const runs = await derby.runs();
  for (const events of runs) {
    await derby.field("Look inside").selectOption(events[0].device.host === "browser" ? "browser/cpu" : "agent/cpu");
    const { path } = await derby.save("Save weights");
    assert.equal(Number(await python("tests/browser/score_weights.py", JSON.stringify(spec), path, resaved)), correct(events));
  }

  const other = await Derby.withAgent(t, spec, CPU_LANES);
  await other.openTab("Build");
  await other.choose("Load weights", sample("weights-v1.safetensors"));
  await other.button("Drop the loaded weights").waitFor();
  assert.equal((await other.spec()).name, "every-layer", "a file of ours brings its own net");
  await other.choose("Load weights", resaved);
  await shows(other.page.getByRole("alert"), /The weights cannot be loaded.*\d\.(weight|bias)/);
  await other.press("Undo");
  await other.choose("Load weights", resaved);
  await other.page.getByText("Loaded the weights").waitFor();
  await other.openTab("Inside");
  await other.draw(SEVEN);
  await other.reads("loaded weights", 7);
  await other.openTab("Mistakes");
  await other.page.locator(".confusion").waitFor();
  const diagonal = await other.page.locator(".confusion .right").allInnerTexts();
  assert.equal(diagonal.reduce((sum, count) => sum + Number(count), 0), correct(runs.at(-1)));
  await other.race(CPU_LANES);
  for (const events of await other.runs()) assert.ok(events.find(({ losses }) => losses).losses[0] < 1, "the race starts from them");
  assert.deepEqual([...derby.errors, ...other.errors], []);
});

test("a checkpoint from PyTorch loads under its own names, and leaves again as ONNX and as a script", async (t) => {
  const layers = [{ type: "flatten" }, { type: "linear", units: 10 }];
  const spec = { layers, optimizer: { type: "sgd", lr: 0 }, batch_size: 8, epochs: 1, data: { train_limit: 8, test_limit: 8 } };
  const [derby, folder] = [await openBuild(t, spec), await temporaryFolder(t)];
  await writeFile(join(folder, "pointer.pt"), "version https://git-lfs.github.com/spec/v1\n");
  await derby.choose("Load weights", join(folder, "pointer.pt"));
  await shows(derby.page.getByRole("alert"), /Git LFS pointer/);
  await python("tests/browser/round_trip.py", "write", folder);
  await derby.choose("Load weights", join(folder, "checkpoint.pt"));
  await derby.page.getByText("`state_dict.module.fc1` → layer 1 (linear)").waitFor();
  await derby.openTab("Inside");
  const names = [];
  const saved = new Promise((resolve) => derby.page.on("download", async (download) => {
    await download.saveAs(join(folder, download.suggestedFilename()));
    if (names.push(download.suggestedFilename()) === 3) resolve();
  }));
  await derby.press("Export ONNX");
  await derby.press("Export PyTorch");
  await saved;
  assert.match(names.sort().join(), /^model\.onnx,train\.py,weights-\w{8}\.safetensors$/);
  assert.match(await python("tests/browser/round_trip.py", "check", folder), /Both exports hold the checkpoint's net/);
  assert.deepEqual(derby.errors, []);
});

async function openBuild(t, spec) {
  const derby = await Derby.open(t, withRace(await startStaticHost(t), spec, ["browser/cpu"]));
  await derby.openTab("Build");
  return derby;
}

const lastAccuracy = (output) => parseFloat(output.split("test accuracy ").at(-1));

test("the copied script runs and learns, and a name that looks like code stays text in it", async (t) => {
  const name = '=1+1 <script> """\\"); exit(3) #';
  const derby = await openBuild(t, await preset("quick", 3200, { name }));
  const script = join(await temporaryFolder(t), "train.py");
  await writeFile(script, await derby.copy("Copy as PyTorch"));
  const output = await python(script, "assets/mnist");
  assert.ok(output.startsWith(`Training '${name.replace("\\", "\\\\")}' on cpu\n`), output);
  assert.ok(lastAccuracy(output) > 80, output);
});

test("the saved script learns with every kind of layer", async (t) => {
  const spec = JSON.parse(await readFile(sample("spec-v1.json")));
  spec.layers[0].channels = 16;
  // Straight after a pool of small values, the sigmoid would learn very slowly.
  spec.layers.splice(8, 0, { type: "linear", units: 32 }, { type: "batch_norm" });
  // This covers the last 3×3 image, so that a global pool after it forgets nothing.
  spec.layers.splice(7, 0, { type: "conv2d", channels: 32, kernel: 3 });
  const derby = await openBuild(t, { ...spec, data: { train_limit: 3200, test_limit: 200 }, optimizer: { type: "adam", lr: 0.02 } });
  const kinds = await derby.field("New layer").locator("option").evaluateAll((all) => all.map(({ value }) => value));
  // The sample is frozen, so layers that are newer than it come from the editor's menu.
  for (const kind of kinds.filter((kind) => spec.layers.every(({ type }) => type !== kind))) {
    await derby.field("New layer").selectOption(kind);
    await derby.press("Add layer");
  }
  const used = await derby.page.locator("[data-layer] select").evaluateAll((all) => all.map(({ value }) => value));
  assert.deepEqual(new Set(used), new Set(kinds));
  const { name, path } = await derby.save("Save train.py");
  const output = await python(path, "assets/mnist");
  assert.equal(name, "train.py");
  assert.ok(lastAccuracy(output) > 80, output);
});
