// PyTorch's devices as lanes.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import test from "node:test";
import { Derby, SEVEN, counts, preset, shows, startAgent, temporaryFolder, withRace } from "./harness.mjs";

const WITH_PYTORCH = { DERBY_PYTHON: process.env.DERBY_TEST_PYTHON, CUDA_VISIBLE_DEVICES: "", OMP_WAIT_POLICY: "passive" };

test("a link's group of three ranks shows each one's share and their usage, and agrees with the browser", async (t) => {
  const [{ link }, group] = [await startAgent(t, { env: WITH_PYTORCH }), "agent/torch-cpu:0+1+2"];
  const derby = await Derby.open(t, withRace(link, await preset("softmax", 6400), ["browser/cpu", group]));
  await derby.checkbox(group).waitFor();
  await derby.race(["browser/cpu", group]);
  await shows(derby.lane(group), /Of each batch, torch-cpu\S* on \S+ takes 22, torch-cpu\S* on \S+ takes 21, torch-cpu\S* on \S+ takes 21\. They spent [\d.]+ s communicating/);
  await shows(derby.lane(group).locator(".usage"), /[\d.]+ [MG]B/);
  assert.equal(await derby.figure(group, "Losses"), "agree");
  await derby.openTab("Inside");
  await derby.draw(SEVEN);
  await counts(derby.page.locator("[data-prediction]"), 2);
  assert.deepEqual(derby.errors, []);
});

test("a stand-in HPU is labelled as one, on offer and in the results", async (t) => {
  const root = await temporaryFolder(t);
  const card = join(root, "sys/bus/pci/devices/habanalabs");
  for (const folder of [card, join(root, "sys/module/habanalabs")]) await mkdir(folder, { recursive: true });
  await writeFile(join(card, "vendor"), "0x1da3");
  await writeFile(join(card, "class"), "0x120000");
  const env = {
    ...WITH_PYTORCH,
    DERBY_SYSTEM_ROOT: root,
    STANDIN_STATE: root,
    STANDIN_HPU_MODULES: "0",
    PT_HPU_LAZY_MODE: "0",
    PYTHONPATH: ["gaudi", "device"].map((name) => resolve("tests/standins", name)).join(delimiter),
    PATH: [resolve("tests/standins/gaudi/bin"), process.env.PATH].join(delimiter),
  };
  const derby = await Derby.open(t, withRace((await startAgent(t, { env })).link, await preset("softmax", 320), ["agent/hpu:0"]));
  await derby.checkbox(/agent\/hpu:0.*Gaudi.*\(stand-in\)/).waitFor();
  await derby.race(["agent/hpu:0"]);
  await shows(derby.lane("agent/hpu:0").locator(".device"), /Gaudi.*\(stand-in\)/);
  await shows(derby.lane("agent/hpu:0").locator(".device .caution"), /stand-in/);
});

test("a lane in bf16 is ticked under its device, and is labelled in the verdict, the results and the history", async (t) => {
  const [{ link }, lane] = [await startAgent(t, { env: WITH_PYTORCH }), "agent/torch-cpu@bf16"];
  const derby = await Derby.open(t, withRace(link, await preset("softmax", 640), ["agent/cpu"]));
  await derby.checkbox(/agent\/torch-cpu in bf16/).check();
  await derby.race(["agent/cpu", lane]);
  await shows(derby.lane(lane).locator(".device"), /(, |emulated )bf16/);
  assert.equal(await derby.figure(lane, "Losses"), "agree at bf16's tolerance");
  await derby.page.getByText(/The fastest float32 lane is this computer\./).first().waitFor();
  await derby.openTab("History");
  await shows(derby.page.locator(".entries"), /agent\/torch-cpu@bf16/);
  assert.deepEqual(derby.errors, []);
});
