// Repeats and reports on the page, and a report as a browser shows and prints it.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";
import { CPU_LANES, Derby, counts, preset, sample, shows, startStaticHost } from "./harness.mjs";

test("races are merged as repeats, and saved as a report with a baseline", async (t) => {
  const name = "<b>net</b>";
  const derby = await Derby.withAgent(t, await preset("softmax", 640, { name }), CPU_LANES);
  for (let race = 0; race < 3; race++) await derby.race(CPU_LANES);
  const single = await derby.save("Save report");
  assert.equal(single.name, "report-b-net-b.html");
  assert.match(single.buffer.toString(), /2 runs in 2 lanes.*Chrome \d+/s);

  await derby.openTab("History");
  await counts(derby.entry(name), 3);
  for (const newer of [0, 1]) await derby.entry(name).nth(newer).getByLabel("Report").check();
  await derby.field("Baseline").selectOption({ index: 1 });
  assert.match((await derby.save("Save as Markdown")).buffer.toString(), /4 runs in 2 lanes.*Since the baseline/s);
  assert.match((await derby.save("Save as a table")).buffer.toString(), /,browser\/cpu,.*,seconds,,2,/);
  const report = await derby.page.context().newPage();
  const requests = [];
  report.on("request", (request) => requests.push(request.url()));
  await report.setContent((await derby.save("Save as a page")).buffer.toString());
  assert.equal(await report.getByRole("heading", { level: 1 }).innerText(), name);
  assert.ok((await report.pdf({ format: "A4" })).toString("latin1").match(/\/Type \/Page\b/g).length <= 2, "it prints on two sheets");
  await report.setViewportSize({ width: 360, height: 700 });
  assert.deepEqual([await report.evaluate(() => document.documentElement.scrollWidth), requests], [360, []]);
  await report.close();

  await derby.press("Merge into one race");
  await derby.entry(`${name}, merged`).waitFor();
  await derby.reload();
  await derby.openTab("Race");
  for (const lane of CPU_LANES) await shows(derby.lane(lane), /2 of its 2 runs finished/);
  const { lanes } = JSON.parse((await derby.save("Save race")).buffer);
  assert.deepEqual(lanes.map(({ lane }) => lane), [...CPU_LANES, ...CPU_LANES.map((lane) => `${lane} (2)`)]);
  assert.deepEqual(derby.errors, []);
});

test("a file's repeats are one row, and one lucky run wins nothing", async (t) => {
  const file = JSON.parse(await readFile(sample("race-v1.json"), "utf8"));
  const run = (lane, seconds, index) => ({
    lane: index ? `${lane} (${index + 1})` : lane,
    events: file.lanes[0].events.map((event) => ("train_seconds" in event ? { ...event, train_seconds: seconds, eval_seconds: 0 } : event)),
  });
  const race = (times) => JSON.stringify({ ...file, commands: ["digit-derby race mine.json"], lanes: Object.entries(times).flatMap(([lane, all]) => all.map((seconds, index) => run(lane, seconds, index))) });
  const derby = await Derby.open(t, await startStaticHost(t));
  for (const [times, verdict] of [
    [{ lucky: [3.1, 0.9, 3], steady: [1, 1.1, 1.2] }, /^No winner: steady and lucky are within the noise/],
    [{ lucky: [3.1, 2.2, 3], steady: [1.4, 1.5, 1.6] }, /^steady won in 1\.50 s, 2\.0× as fast as lucky/],
  ]) {
    await derby.openTab("History");
    await derby.choose("Import a race", "race.json", race(times));
    await shows(derby.status, verdict);
  }
  await derby.openTab("Race");
  await counts(derby.page.locator("table.lanes [data-lane]"), 2);
  assert.match(await derby.figure("lucky", "Time"), /^3\.00 s\s+2\.20 s to 3\.10 s$/);
  assert.match((await derby.save("Save report")).buffer.toString(), /steady wins.*digit-derby race mine\.json/s);
  assert.deepEqual(derby.errors, []);
});
