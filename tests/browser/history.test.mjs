// What the browser keeps, and what happens when it will not.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";
import { CPU_LANES, Derby, SEVEN, counts, eventually, preset, sample, shows, startStaticHost } from "./harness.mjs";
import { fillDatabase, leaveNoRoom, storedKeys } from "./database.mjs";

test("races outlast a reload, and can be renamed, opened and deleted", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640, { name: "first" }), CPU_LANES);
  await derby.race(CPU_LANES);
  const curve = await derby.curve("browser/cpu");
  await derby.openTab("Build");
  await derby.field("Name").fill("second");
  await derby.field("Seed").fill("1");
  await derby.race(CPU_LANES);
  await derby.openTab("History");
  await derby.entry("second").waitFor();
  await derby.entry("first").getByRole("textbox").fill("the best");
  await derby.page.keyboard.press("Enter");
  await shows(derby.entry("the best"), /\d%\s.* · browser\/cpu, agent\/cpu/);
  await derby.entry("the best").getByRole("textbox").fill(" ");
  await derby.page.keyboard.press("Enter");
  await eventually(async () => assert.equal(await derby.entry("the best").getByRole("textbox").inputValue(), "the best", "a blank name is refused"));
  await storedKeys(derby.page);

  await derby.reload();
  await derby.openTab("History");
  await counts(derby.page.locator("[data-race]"), 2);
  await derby.press("Open", derby.entry("the best"));
  await eventually(async () => assert.deepEqual(await derby.curve("browser/cpu"), curve));
  await derby.openTab("Inside");
  await derby.draw(SEVEN);
  await counts(derby.page.locator("[data-prediction]"), 2);

  await derby.openTab("History");
  for (const name of ["second", "the best"]) {
    await derby.press("Delete", derby.entry(name));
    await derby.press("Delete for good");
    await counts(derby.entry(name), 0);
  }
  assert.deepEqual(await storedKeys(derby.page), [], "their events and weights go with them");
  await derby.reload();
  await derby.openTab("History");
  await shows(derby.panel, /No race yet/);
  assert.deepEqual([await storedKeys(derby.page), derby.errors], [[], []]);
});

test("typing is left alone while a race redraws the page", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["agent/cpu"]);
  await derby.race(["agent/cpu"]);
  await derby.openTab("Build");
  await derby.field("Epochs").fill("99999");
  await derby.press("Start");
  const typed = {};
  const boxes = [["History", "The race's name"], ["Sweep", "Values"], ["Data", "Label column"], ["Build", "Name"], ["Build", "Agent's name"]];
  for (const [tab, label] of boxes) {
    await derby.openTab(tab);
    if (tab === "Data") await derby.page.getByText("How to read them").click();
    await derby.field(label).fill("half");
    await derby.advances("agent/cpu");
    typed[label] = await derby.field(label).inputValue();
  }
  assert.deepEqual(typed, Object.fromEntries(boxes.map(([, label]) => [label, "half"])));
});

const block = (name) => (page) =>
  page.addInitScript((name) => {
    Object.defineProperty(self, name, {
      get() {
        throw new DOMException("Access is denied.", "SecurityError");
      },
    });
  }, name);

for (const [fault, prepare] of [["blocked localStorage", block("localStorage")], ["blocked IndexedDB", block("indexedDB")], ["a full store", leaveNoRoom]]) {
  test(`${fault} is reported, and the race, the pad and saving go on`, async (t) => {
    const derby = await Derby.withAgent(t, await preset("softmax", 640), CPU_LANES, { prepare });
    await derby.race(CPU_LANES);
    await derby.page.getByText("storage is blocked or full").waitFor();
    await derby.openTab("Inside");
    await derby.draw(SEVEN);
    await counts(derby.page.locator("[data-prediction]"), 2);
    await derby.openTab("Race");
    assert.equal(JSON.parse((await derby.save("Save race")).buffer).lanes.length, 2);
    assert.deepEqual(derby.errors, []);
  });
}

test("a database of version 1 opens, with its race and its set", async (t) => {
  const derby = await Derby.open(t, await startStaticHost(t));
  await fillDatabase(derby.page, JSON.parse(await readFile(sample("page-database-v1.json"))));
  await derby.reload();
  await derby.openTab("History");
  await shows(derby.entry("Kept in version 1"), /15\.00%\s.* · first, second/);
  await derby.press("Open");
  for (const lane of ["first", "second"]) await derby.reaches(lane, "finished");

  await derby.openTab("Data");
  await shows(derby.field("Data sets"), /tiny\s[^]*2 training and 1 test images, in 3 classes/);
  await derby.openTab("Race");
  await derby.field("Preset").selectOption("softmax");
  await derby.field("Images").selectOption("All");
  await derby.openTab("Data");
  await derby.page.getByRole("radio", { name: "tiny" }).check();
  await derby.race(["browser/cpu"]);
  assert.equal((await derby.runs())[0].findLast(({ type }) => type === "evaluated").confusion.length, 3);
  assert.deepEqual(derby.errors, []);
});
