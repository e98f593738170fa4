// Charts, pausing and overlays.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CPU_LANES, Derby, counts, endless, preset, sample, shows, startStaticHost } from "./harness.mjs";

const settingsThatDiffer = (derby) =>
  derby.page.locator(".differences .setting").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

test("the charts change axis, scale and smoothing, and a crosshair reads their values", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 3200), CPU_LANES);
  await derby.race(CPU_LANES);
  const chart = derby.page.locator("#loss-chart");
  const [frame, readout] = [chart.getByRole("group"), chart.locator(".readout")];
  const losses = (await derby.runs())[0].flatMap((event) => event.losses ?? []);

  await chart.getByRole("img", { name: "Training loss by seconds" }).waitFor();
  await derby.page.getByText("By step").click();
  await frame.hover();
  await shows(readout, /browser\/cpu.*agent\/cpu/s);
  const [, loss, step] = (await readout.innerText()).match(/agent\/cpu\s+([\d.]+)\s+at (\d+) steps/);
  assert.ok(Math.abs(step - 25) <= 2 && Math.abs(loss - losses[step - 1]) < 1e-4, `${loss} at step ${step}`);
  for (const [axis, end] of [["By samples", /at 3,200 samples/], ["By seconds", /at [\d.]+ seconds/], ["By step", /at 50 steps/]]) {
    await derby.page.getByText(axis).click();
    await frame.press(axis === "By seconds" ? "Home" : "End");
    await shows(readout, end);
  }

  const heights = async () => (await derby.curve("agent/cpu")).map((point) => Number(point.split(" ")[1]));
  const roughness = (values) => values.slice(1).reduce((sum, value, index) => sum + Math.abs(value - values[index]), 0);
  const logarithmic = await heights();
  await derby.checkbox("Log scale").uncheck();
  await chart.getByRole("img", { name: "Training loss by steps", exact: true }).waitFor();
  const linear = await heights();
  assert.notDeepEqual(linear, logarithmic);
  await derby.field("Smoothing").fill("0.9");
  await shows(chart, /smoothed/);
  assert.ok(roughness(await heights()) < roughness(linear) * 0.7);

  const looks = (within) => within.locator(".line").evaluateAll((lines) => lines.map(getComputedStyle).map(({ stroke, strokeDasharray }) => [stroke, strokeDasharray]));
  const [first, second] = await looks(chart.locator("[data-curve]"));
  assert.ok(first[0] !== second[0] && first[1] !== second[1], "lanes differ in colour and in dash");
  for (const place of ["#accuracy-chart [data-curve]", ".legend", "[data-lane]", "[data-model]"]) {
    if (place === "[data-model]") await derby.openTab("Inside").then(() => counts(derby.page.locator(place), 2));
    assert.deepEqual((await looks(derby.page.locator(place))).map(([colour]) => colour), [first[0], second[0]], place);
  }
});

test("the charts are sketches before a race, and then show its test loss, its speed and the climb from chance", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 3200, { epochs: 2 }), ["agent/cpu"]);
  const charts = derby.page.getByRole("region", { name: "Charts" });
  await counts(charts.locator(".sketch"), 4);
  await derby.race(["agent/cpu"]);
  await counts(charts.locator(".sketch"), 0);
  const [events] = await derby.runs();
  const lastValue = async (id) => {
    await charts.locator(id).getByRole("group").press("End");
    await shows(charts.locator(`${id} .readout`), /at 100 steps/);
    return Number((await charts.locator(`${id} .readout b`).innerText()).replaceAll(",", ""));
  };
  assert.ok(Math.abs((await lastValue("#test-loss-chart")) - events.findLast(({ type }) => type === "evaluated").loss) < 1e-4);
  assert.ok((await lastValue("#speed-chart")) > 0);
  await counts(charts.locator("#test-loss-chart .faint"), 1);
  assert.equal((await derby.save("Save speed chart")).name, "speed-chart.png");

  const [chance, lowestTick] = [charts.locator('[data-level="chance"] line'), charts.locator("#accuracy-chart text.y").first()];
  assert.deepEqual([await chance.getAttribute("y1"), await lowestTick.textContent()], ["90.00%", "0"]);
  assert.match(await charts.locator("#accuracy-chart .faint path").getAttribute("d"), /^M0 900L500 /);
  await derby.checkbox("Zoom in on accuracy").check();
  await counts(chance, 0);
  assert.ok((await lowestTick.textContent()) >= 50);
});

for (const lane of [...CPU_LANES, "browser/gpu"]) {
  test(`${lane} shows its time left, and pauses, steps and resumes with its clock stopped`, async (t) => {
    const derby = await Derby.withAgent(t, await endless(), [lane]);
    const progress = async () => (await derby.runs())[0].filter(({ type }) => type === "progress");
    const pausedAt = (step) => shows(derby.lane(lane), new RegExp(`Paused at step ${step.toLocaleString("en-US")} of`));
    await derby.press("Start");
    await shows(derby.lane(lane), /Step [\d,]+ of 1,600,000\. About [\d.]+ (s|min|h) left/);
    await derby.press("Pause");
    await derby.reaches(lane, "paused");
    await shows(derby.status, /Paused, with the clocks stopped/);
    const last = (await progress()).at(-1);
    const step = last.first_step + last.losses.length;
    await pausedAt(step);

    await sleep(2000);
    await pausedAt(step);
    for (const taken of [1, 2]) {
      await derby.press("Step");
      await pausedAt(step + taken);
    }
    assert.ok((await progress()).at(-1).train_seconds - last.train_seconds < 2, "the pause is not on the clock");
    await derby.press("Resume");
    await derby.advances(lane);
    await derby.press("Pause");
    await derby.reaches(lane, "paused");
    await derby.press("Stop");
    await derby.reaches(lane, "cancelled");
    assert.deepEqual(derby.errors, []);
  });
}

test("a pause holds every lane, also after a reload, until Resume", async (t) => {
  const derby = await Derby.withAgent(t, await endless(), CPU_LANES);
  await derby.checkbox("All at once").check();
  await derby.press("Start");
  for (const lane of CPU_LANES) await derby.advances(lane);
  await derby.press("Pause");
  for (const lane of CPU_LANES) await derby.reaches(lane, "paused");
  await derby.reload();
  for (const lane of CPU_LANES) await derby.reaches(lane, "paused");
  await derby.press("Resume");
  for (const lane of CPU_LANES) await derby.advances(lane);
});

test("an earlier race lies over the present one, with just the settings that differ", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640, { name: "first" }), ["agent/cpu"]);
  await derby.race(["agent/cpu"]);
  await derby.openTab("Build");
  for (const [label, text] of [["Name", "second"], ["Learning rate", "0.01"], ["Batch size", "32"]]) await derby.field(label).fill(text);
  await derby.race(["agent/cpu"]);
  await derby.openTab("History");
  await derby.entry("first").getByLabel("Overlay").click();
  const comparison = derby.page.getByRole("region", { name: "Comparison" });
  await shows(comparison.locator(".legend"), /A: first · agent\/cpu\s+second · agent\/cpu/);
  assert.deepEqual([(await derby.curve("A: first · agent/cpu")).length, (await derby.curve("second · agent/cpu")).length], [10, 20]);
  assert.deepEqual(await settingsThatDiffer(derby), [["optimizer.lr", "0.05", "0.01"], ["batch_size", "64", "32"]]);
  await derby.press("Clear the overlays");
  await counts(comparison, 0);
  assert.equal(await derby.entry("first").getByLabel("Overlay").isChecked(), false);
});

test("the verdict says when lanes disagree", async (t) => {
  const race = JSON.parse(await readFile(sample("race-v1.json")));
  race.lanes[1].events[1].losses[0] += 0.5;
  const derby = await Derby.open(t, await startStaticHost(t));
  await derby.openTab("History");
  await derby.choose("Import a race", "race.json", JSON.stringify(race));
  await shows(derby.page.locator("[data-verdict]"), /The lanes do not agree/);
});
