// The page by keyboard, to a screen reader, and on a phone.
import assert from "node:assert/strict";
import test from "node:test";
import { CPU_LANES, Derby, counts, endless, preset, shows } from "./harness.mjs";
import { atEachWidth, violations } from "./inspections.mjs";
import { use } from "./keyboard.mjs";

test("the keyboard alone builds a net, races it, draws, looks at mistakes and keeps the race", async (t) => {
  const derby = await Derby.withAgent(t, await preset("quick", 6400), ["browser/cpu"]);
  const { page } = derby;
  const open = (view) => use(derby.link(view), "Enter");
  await use(derby.checkbox("agent/cpu"), "Space");
  await open("Build");
  await use(derby.button("Raise layer 2"), "Enter");
  await use(derby.field("units of layer 7"), "Control+a", "4", "8");
  const { layers } = await derby.spec();
  assert.deepEqual([layers[1].type, layers[7].units], ["relu", 48]);
  await use(derby.button("Start"), "Enter");
  for (const lane of CPU_LANES) await derby.reaches(lane, "finished");

  await open("Race");
  await use(page.getByRole("radio", { name: "By seconds" }), "ArrowLeft");
  await use(page.locator("#loss-chart").getByRole("group"), "End");
  await shows(page.locator("#loss-chart .readout"), /at 6,400 samples/);
  await Promise.all([page.waitForEvent("download"), use(derby.button("Save race"), "Enter")]);

  await open("Inside");
  const stem = Array(4).fill(["ArrowDown", "ArrowLeft", "ArrowDown"]).flat();
  await use(derby.field("Drawing pad"), "Space", ...Array(7).fill("ArrowRight"), ...stem, "ArrowDown", "Space");
  for (const lane of CPU_LANES) await derby.reads(lane, 7);

  await open("Mistakes");
  await use(page.getByRole("button", { name: "of 0 read as 0" }), "ArrowDown", "ArrowRight", "Enter");
  await shows(derby.panel, /Images of 1 that it read as 1/);
  await open("History");
  await Promise.all([page.waitForEvent("filechooser"), use(derby.field("Import a race"), "Space")]);
  await use(derby.field("The race's name"), "Control+a", "o", "k", "Enter");
  await derby.entry("ok").waitFor();
  await use(derby.button("Delete"), "Enter");
  await counts(page.locator("[data-race]"), 0);
  assert.deepEqual(derby.errors, []);
});

test("the keyboard pauses, steps, resumes and stops, and the focus stays on its button", async (t) => {
  const derby = await Derby.withAgent(t, await endless(), ["agent/cpu"]);
  const focus = derby.page.locator(":focus");
  await use(derby.button("Start"), "Enter");
  await derby.advances("agent/cpu");
  await use(derby.button("Pause"), "Enter");
  await derby.reaches("agent/cpu", "paused");
  await shows(focus, /Resume/);
  const loss = await derby.lane("agent/cpu").getAttribute("data-loss");
  await use(derby.button("Step"), "Enter");
  await counts(derby.page.locator(`[data-loss="${loss}"]`), 0);
  await derby.reaches("agent/cpu", "paused");
  await shows(focus, /Step/);
  await use(derby.button("Resume"), "Enter");
  await derby.advances("agent/cpu");
  await use(derby.button("Stop"), "Enter");
  await derby.reaches("agent/cpu", "cancelled");
});

/** Takes the page through its screens, each with something on it, and gathers what `inspect` finds wrong. */
async function tour(derby, inspect) {
  const [{ page }, findings] = [derby, []];
  const look = async (screen) => findings.push(...(await inspect()).map((finding) => `${screen}: ${finding}`));
  await look("first screen");
  await derby.openTab("Sweep");
  await derby.field("Values").fill("0.001 0.01");
  await derby.press("Run the sweep");
  await page.locator(".runs .best").waitFor();
  await look("Sweep");
  await derby.openTab("History");
  await page.locator("[data-race]").nth(1).waitFor();
  await look("History");
  await derby.openTab("Race");
  await page.locator("#loss-chart").getByRole("group").press("End");
  await look("a finished race");
  await derby.press("Open Convolution 0");
  await page.locator(".kernel").waitFor();
  await look("an open convolution");
  await derby.press("← Back");
  await derby.openTab("Inside");
  await derby.draw([[14, 4], [14, 24]]);
  await counts(page.locator("[data-prediction]"), 2);
  await look("Inside");
  await derby.openTab("Mistakes");
  await page.locator(".specimens li").first().waitFor();
  await look("Mistakes");
  await derby.openTab("Data");
  await derby.choose("Choose files", "two.csv", Array.from({ length: 14 }, (_, row) => `${row % 2}${`,${9 * row}`.repeat(784)}`).join("\n"));
  await page.locator("[data-preview]").waitFor();
  await look("Data");
  await derby.openTab("Build");
  await derby.field("kernel of layer 3").fill("19");
  await look("Build");
  await derby.press("Undo");
  await derby.field("Epochs").fill("9999");
  await derby.press("Start");
  await derby.advances("agent/cpu");
  await derby.press("Pause");
  await derby.reaches("agent/cpu", "paused");
  await derby.openTab("Race");
  await look("a paused race");
  return findings;
}

test("axe-core finds nothing serious on any screen, light or dark", async (t) => {
  const derby = await Derby.withAgent(t, await preset("quick", 640), CPU_LANES);
  assert.deepEqual(await tour(derby, () => violations(derby.page)), []);
});

test("no screen scrolls sideways or cuts anything off, on phones and laptops, even with a long name", async (t) => {
  const spec = await preset("quick", 640, { name: "a_name_that_is_long_and_has_nowhere_to_break_at_all" });
  spec.layers.splice(-1, 0, { type: "linear", units: 1024 }, { type: "batch_norm" });
  const derby = await Derby.withAgent(t, spec, CPU_LANES);
  assert.deepEqual(await tour(derby, () => atEachWidth(derby.page, [1366, 1100, 800, 480, 390, 360])), []);
});
