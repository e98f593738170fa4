// The device lab, on every kind of lane.
import assert from "node:assert/strict";
import test from "node:test";
import { ALL_LANES, Derby, THOROUGH, counts, eventually, preset } from "./harness.mjs";
import { overflow, violations } from "./inspections.mjs";
import { commonSides, measurements, overtakesAt } from "./measurements.mjs";

const SECONDS = { µs: 1e-6, ms: 1e-3, s: 1 };

/** The numbers in a cell, with times in seconds. */
function numbers(text) {
  return [...text.matchAll(/(\d[\d,.]*) ([^\s,]+)/g)].map(([, number, unit]) => number.replaceAll(",", "") * (SECONDS[unit] ?? 1));
}

/** The words in which the page should compare a GPU lane with the browser's CPU. */
function crossover(runs, lane) {
  const [gpu, cpu] = [measurements(runs, lane), measurements(runs, "browser/cpu")];
  const [bare, copied] = ["gflops", "gflops_with_copies"].map((figure) => overtakesAt(gpu, cpu, figure));
  const [from, upTo] = [(side) => `from ${side}×${side}`, commonSides(gpu, cpu).map((side) => `up to ${side}×${side}`).at(-1)];
  if (bare) return `${lane} overtakes browser/cpu ${from(bare)}; with the copies, ${copied ? from(copied) : `not ${upTo}`}.`;
  return copied ? `${lane} overtakes browser/cpu ${from(copied)}, copies included.` : `${lane} does not overtake browser/cpu ${upTo}.`;
}

test("the lab measures the browser's three lanes and the agent's", THOROUGH, async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ALL_LANES);
  const region = (name) => derby.page.getByRole("region", { name });
  await derby.checkbox("All at once").check();
  await derby.openTab("Lab");

  /** Waits until every lane has two points in the table, or fails with what the lane says instead. */
  const begin = async (name) => {
    await derby.press(name, derby.panel);
    for (const [column, lane] of ALL_LANES.entries()) {
      const cell = region(name).locator("tbody tr").nth(1).getByRole("cell").nth(column).filter({ hasText: /\d/ });
      await cell.or(derby.measuring(name, lane).and(derby.page.locator('[data-state="failed"]'))).first().waitFor();
      assert.equal(await cell.count(), 1, await derby.measuring(name, lane).innerText());
    }
  };
  const states = (name) => Promise.all(ALL_LANES.map((lane) => derby.measuring(name, lane).getAttribute("data-state")));
  const ends = (name) => region(name).and(derby.page.locator('[data-live="false"]')).waitFor();

  /** Each lane's column starts with these of each point's figures, and each chart has a curve for it. */
  const showsEvents = async (name, fields) => {
    const runs = await derby.runs();
    for (const [column, lane] of ALL_LANES.entries()) {
      const cells = await region(name).locator(`tbody td:nth-of-type(${column + 1})`).allInnerTexts();
      const [shown, points] = [cells.filter((text) => text.trim()).map(numbers), measurements(runs, lane)];
      assert.equal(shown.length, points.length, lane);
      for (const [row, point] of points.entries()) {
        fields.forEach((field, at) => assert.ok(Math.abs(shown[row][at] / point[field] - 1) < 0.01, `${lane} shows ${cells[row]} for ${JSON.stringify(point)}`));
      }
      assert.ok((await region(name).locator(`[data-curve="${lane}"]`).count()) > 0, `${lane} has a curve`);
    }
    assert.deepEqual(await region(name).locator(".legend li").allInnerTexts(), ALL_LANES);
  };

  await t.test("Matrix products runs to its end, and says where each GPU lane overtakes", async () => {
    await begin("Matrix products");
    await ends("Matrix products");
    assert.deepEqual(await states("Matrix products"), ALL_LANES.map(() => "finished"));
    await showsEvents("Matrix products", ["gflops"]);
    const [runs, gpus] = [await derby.runs(), ["browser/gpu", "browser/burn"]];
    assert.deepEqual(await region("Matrix products").locator(".finding").allInnerTexts(), gpus.map((lane) => crossover(runs, lane)));
    for (const lane of gpus) assert.match(await derby.measuring("Matrix products", lane).innerText(), /software GPU.*Shared its processor/s);
  });

  for (const [name, fields] of [["Copies", ["send_seconds", "fetch_seconds"]], ["Batch size", ["images_per_second"]]]) {
    await t.test(`${name} has figures for every lane`, async () => {
      await begin(name);
      // A fast machine may be through already.
      await derby.button("Stop measuring").evaluateAll((buttons) => buttons[0]?.click());
      await ends(name);
      for (const state of await states(name)) assert.match(state, /^(cancelled|finished)$/);
      await showsEvents(name, fields);
    });
  }

  await t.test("Stop ends the lane at work and those that wait, and the page can race again", async () => {
    await derby.checkbox("All at once").uncheck();
    await derby.press("Matrix products", derby.panel);
    await eventually(async () => assert.ok((await states("Matrix products")).includes("running")));
    assert.ok(await derby.button("Start").isDisabled());
    await derby.press("Stop measuring");
    await ends("Matrix products");
    assert.deepEqual(await states("Matrix products"), ALL_LANES.map(() => "cancelled"));
    await counts(derby.panel.locator(".experiment"), 3);
    await eventually(() => assert.deepEqual(derby.laneWorkers(), []));
    for (const lane of ["browser/gpu", "browser/burn"]) await derby.checkbox(lane).uncheck();
    await derby.race(["browser/cpu", "agent/cpu"]);
    assert.deepEqual(derby.errors, []);
  });
});

test("the lab's results outlast a reload, reach another tab, and are saved as a table and a picture", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["agent/cpu"]);
  const copies = (each) => each.page.getByRole("region", { name: "Copies" });
  await derby.openTab("Lab");
  await derby.press("Copies");
  await copies(derby).locator("tbody tr").nth(1).waitFor();
  // A fast machine may be through already.
  await derby.button("Stop measuring").evaluateAll((buttons) => buttons[0]?.click());
  await derby.button("Save as CSV: Copies").waitFor();
  const [table, points] = [await copies(derby).locator("table").innerText(), measurements(await derby.runs(), "agent/cpu")];

  await derby.reload();
  for (const each of [await Derby.openIn(derby.page.context(), derby.page.url()), derby]) {
    await each.page.bringToFront();
    await each.openTab("Lab");
    assert.equal(await copies(each).locator("table").innerText(), table);
  }
  const { name, buffer } = await derby.save("Save as CSV: Copies");
  const [heading, ...rows] = buffer.toString().trim().split("\r\n");
  assert.deepEqual([name, heading], ["lab-transfer.csv", "lane,device,bytes,send_seconds,fetch_seconds"]);
  const saved = rows.map((row) => row.split(",").slice(-3).map(Number));
  assert.equal(saved.length, points.length);
  points.forEach(({ size, send_seconds, fetch_seconds }, row) => [size, send_seconds, fetch_seconds].forEach((figure, at) => assert.ok(Math.abs(saved[row][at] / figure - 1) < 1e-12)));
  assert.equal((await derby.save("Save chart: To the device")).buffer.subarray(1, 4).toString(), "PNG");
  await derby.page.setViewportSize({ width: 360, height: 740 });
  assert.deepEqual([...(await overflow(derby.page)), ...(await violations(derby.page)), ...derby.errors], []);
});

test("a split keeps a browser's lane and an agent's in step, and marks the best share", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["browser/cpu", "agent/cpu"]);
  const split = derby.page.getByRole("region", { name: "Split" });
  await derby.openTab("Lab");
  await derby.press("Split");
  await split.locator(".finding").waitFor();
  const finding = await split.locator(".finding").innerText();
  assert.match(finding, /rows to browser\/cpu and [\d.]+% to agent\/cpu\..*one processor/);

  const runs = await derby.runs();
  const [ours, theirs] = ["browser/cpu", "agent/cpu"].map((lane) => measurements(runs, lane).map(({ share }) => share).filter(({ task }) => task === "time"));
  assert.ok(ours.length >= 45 && ours.every((share, round) => share.rows + theirs[round].rows === share.side));
  const end = (share) => share.time + share.multiply_seconds;
  assert.ok(ours.some((share, round) => share.rows && theirs[round].rows && share.time < end(theirs[round]) && theirs[round].time < end(share)), "they worked at once");

  const { buffer } = await derby.save("Save as CSV: Split");
  const rows = buffer.toString().trim().split("\r\n").filter((row) => row.startsWith('"browser/cpu"')).map((row) => row.split(",").slice(-6).map(Number));
  const [side, best] = rows.filter(([side, rows]) => rows > 0 && rows < side).reduce((a, b) => (b.at(-1) < a.at(-1) ? b : a));
  assert.ok(finding.includes(`gives ${Math.round((1000 * best) / side) / 10}%`), finding);
  await counts(split.locator('#split-chart .mark, #split-chart [data-level="faster device alone"]'), 2);

  await derby.reload();
  await derby.openTab("Lab");
  assert.equal(await split.locator(".finding").innerText(), finding);
  await derby.page.setViewportSize({ width: 360, height: 740 });
  assert.deepEqual([...(await overflow(derby.page)), ...(await violations(derby.page)), ...derby.errors], []);
});
