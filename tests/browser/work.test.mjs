// A user's work against reloads, second tabs, double clicks and damaged storage.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CPU_LANES, Derby, counts, endless, eventually, preset, sample, shows, startAgent, temporaryFolder, withRace } from "./harness.mjs";
import { damageBlobs, fillDatabase, storedKeys } from "./database.mjs";

const rows = (shade) => Array.from({ length: 14 }, (_, row) => `${row % 2}${`,${shade * row}`.repeat(784)}`).join("\n");

async function addSet(derby, name, shade) {
  await derby.openTab("Data");
  await derby.choose("Choose files", `${name}.csv`, rows(shade));
  await derby.press("Use this set");
  await derby.page.getByRole("radio", { name }).waitFor();
}

test("a running race and a net with an error outlast a reload and the printed link", async (t) => {
  const { link, origin } = await startAgent(t);
  const derby = await Derby.open(t, `${origin}/`);
  assert.ok(await derby.checkbox(/agent\/cpu.*The agent is running, but this page lacks its token/).isDisabled());
  await derby.page.goto(withRace(link, await endless(), ["agent/cpu"]));
  await derby.press("Start");
  await derby.advances("agent/cpu");
  await derby.openTab("Build");
  await derby.field("Training subset").fill("10.000");
  await derby.field("units of layer 1").fill("ten");
  await shows(derby.page.locator("[data-layer] .problem"), /ten/);
  const draft = await derby.spec();
  assert.equal(draft.data.train_limit, 10_000);
  const isAllThere = async (each) => {
    await each.advances("agent/cpu");
    await each.openTab("Build");
    await eventually(async () => assert.deepEqual(await each.spec(), draft));
  };
  await derby.reload();
  await isAllThere(derby);
  await derby.page.goto(link);
  await isAllThere(derby);
  await isAllThere(await Derby.openIn(derby.page.context(), link));

  await derby.press("Pause");
  await derby.reaches("agent/cpu", "paused");
  await derby.page.getByText("Latest runs").click();
  await derby.agentShows("agent", /on cpu: paused/);
  assert.deepEqual(derby.errors, []);
});

test("two tabs share their agents and history, and each keeps its own race and net", async (t) => {
  const { link, origin } = await startAgent(t);
  const other = await startAgent(t, { options: ["--allow-origin", origin] });
  const first = await Derby.open(t, withRace(link, { ...(await endless()), name: "long" }, ["browser/cpu"]));
  await first.press("Start");
  await first.advances("browser/cpu");
  const second = await Derby.openIn(first.page.context(), withRace(link, await preset("softmax", 640, { name: "short" }), ["agent/cpu"]));
  await counts(second.lane("browser/cpu"), 0);
  await second.race(["agent/cpu"]);
  await second.addAgent(other.link, "lab");
  await first.agentShows("lab", /1 device/);
  await first.press("Stop");
  for (const tab of [first, second]) {
    await tab.openTab("History");
    await counts(tab.page.locator("[data-race]"), 2);
  }
  await first.entry("short").getByRole("textbox").fill("renamed");
  await first.page.keyboard.press("Enter");
  await second.entry("renamed").waitFor();
  await first.press("Forget lab");
  await counts(second.agent("lab"), 0);

  for (const [tab, name, file] of [[first, "long", "race-long.json"], [second, "short", "race-renamed.json"]]) {
    await tab.reload();
    await tab.openTab("Build");
    await eventually(async () => assert.equal((await tab.spec()).name, name));
    await tab.openTab("Race");
    await eventually(async () => assert.equal((await tab.save("Save race")).name, file));
    assert.deepEqual(tab.errors, []);
  }
});

test("a double click deletes one race or set, which can be restored even after a reload", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["agent/cpu"]);
  const [races, deleted] = [derby.page.locator("[data-race]"), derby.page.locator("[data-deleted]")];
  for (let race = 0; race < 3; race++) await derby.race(["agent/cpu"]);
  await derby.openTab("History");
  await counts(races, 3);
  // The second of them, so that the race on the page stays, and the third moves under the pointer.
  await derby.button("Delete", races.nth(1)).dblclick({ delay: 50 });
  await storedKeys(derby.page);
  assert.deepEqual([await races.count(), await deleted.count()], [2, 1]);
  await derby.press("Undo", derby.notice);
  await counts(races, 3);

  for (const [name, shade] of [["one", 3], ["two", 9]]) await addSet(derby, name, shade);
  await derby.button("Remove one").dblclick({ delay: 50 });
  await eventually(async () => assert.deepEqual(await deleted.locator("span").allInnerTexts(), ["one"]));
  await derby.press("Rename two");
  await derby.field("New name of two").fill("three");
  await derby.page.keyboard.press("Enter");
  await derby.button("Remove three").waitFor();
  await storedKeys(derby.page);
  await derby.reload();
  await derby.openTab("Data");
  await derby.press("Restore");
  await shows(derby.field("Data sets"), /one.*three/s);
  await derby.page.getByRole("radio", { name: "one" }).check();
  await derby.race(["agent/cpu"]);
  assert.deepEqual(derby.errors, []);
});

test("a run that is opened from the agent's list leaves its race in the history whole", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["agent/cpu", "agent/missing"]);
  await derby.race(["agent/cpu"]);
  await derby.openTab("History");
  await shows(derby.entry("softmax"), /agent\/cpu, agent\/missing/);
  await derby.page.getByText("Latest runs").click();
  await derby.press("Open", derby.agent("agent"));
  await counts(derby.lane("agent/missing"), 0);
  await derby.reaches("agent/cpu", "finished");
  // A later race is stored after that copy.
  await derby.race(["agent/cpu"]);
  await counts(derby.entry("softmax").filter({ hasText: "agent/cpu, agent/missing" }), 2);
  await counts(derby.entry("softmax"), 2);
});

test("a stopped lane's net can be saved, from the browser and from an agent, and loaded again", async (t) => {
  const derby = await Derby.withAgent(t, await endless(), CPU_LANES);
  await derby.checkbox("All at once").check();
  await derby.press("Start");
  for (const lane of CPU_LANES) await derby.advances(lane);
  // A paused lane answers at once, however busy the machine is.
  await derby.press("Pause");
  for (const lane of CPU_LANES) await derby.reaches(lane, "paused");
  await derby.press("Stop");
  await derby.openTab("Inside");
  const files = [];
  for (const lane of CPU_LANES) {
    await shows(derby.page.locator(`[data-model="${lane}"]`), /Stopped after [\d,]+ steps?\..*% sure/s);
    await derby.field("Look inside").selectOption(lane);
    files.push((await derby.save("Save weights")).path);
  }
  await addSet(derby, "stripes", 9);
  await derby.openTab("Build");
  for (const file of files) {
    await derby.choose("Load weights", file);
    await shows(derby.notice, /Loaded the weights.*The data set is now MNIST, in place of “stripes”/s);
    await derby.press("Bring my net back");
    await eventually(async () => assert.equal((await derby.spec()).data.dataset, "stripes"));
  }
  assert.deepEqual(derby.errors, []);
});

test("damaged copies in the browser are not trained on", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["browser/cpu"]);
  const race = async () => {
    await derby.race(["browser/cpu"]);
    return (await derby.runs()).at(-1)[0].data_digest;
  };
  const digest = await race();
  await addSet(derby, "stripes", 9);
  await damageBlobs(derby.page);
  await derby.reload();
  await derby.press("Start");
  await shows(derby.lane("browser/cpu"), /It needs the data set “stripes”, but this browser's copy is damaged/);
  await addSet(derby, "stripes", 9);
  await race();
  await derby.page.getByRole("radio", { name: "MNIST" }).check();
  assert.equal(await race(), digest);
});

test("a database of version 2 opens, with its deleted race and its removed set", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", undefined, { data: {} }), ["browser/cpu"]);
  await fillDatabase(derby.page, JSON.parse(await readFile(sample("page-database-v2.json"))));
  await derby.reload();
  await derby.openTab("Data");
  await derby.press("Restore");
  await derby.page.getByRole("radio", { name: "tiny" }).check();
  await derby.race(["browser/cpu"]);
  await derby.openTab("History");
  await derby.press("Restore");
  await derby.press("Open", derby.entry("Deleted in version 2"));
  for (const lane of ["first", "second"]) await derby.reaches(lane, "finished");
});

test("a file that is dropped on the first screen comes into view", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), CPU_LANES, { context: { viewport: { width: 1366, height: 600 } } });
  const folder = await temporaryFolder(t);
  for (const [name, contents, result] of [
    ["mine.csv", rows(9), derby.button("Use this set")],
    ["bad.csv", "no images", derby.panel.locator("[data-problem]")],
    ["net.json", JSON.stringify(await preset("lenet", 640)), derby.field("Layer 0")],
  ]) {
    await writeFile(join(folder, name), contents);
    await derby.page.evaluate(() => scrollTo(0, 0));
    await derby.drop(join(folder, name));
    await eventually(async () => {
      const { y, height } = await result.boundingBox();
      assert.ok(y >= 0 && y + height <= 600, `${name} is at ${y}`);
    });
  }
});

test("a finished lesson outlasts a reload with its charts and times, and the reader's own run has another name", async (t) => {
  const folder = await temporaryFolder(t);
  await writeFile(join(folder, "own.md"), await readFile(sample("lesson-v1.md")));
  const derby = await Derby.open(t, `${(await startAgent(t, { options: ["--lessons", folder] })).link}&lesson=own`);
  await derby.takeLesson("Adam");
  await shows(derby.page.locator("[data-check]"), /Plain\s.*\s[\d.]+ s, [\d,]+ images\/s\s+Adam\s.*\s[\d.]+ s, [\d,]+ images\/s/);
  const looks = () => Promise.all([derby.lesson("own"), derby.page.locator(".chart-card .legend")].map((part) => part.innerText()));
  await eventually(async () => assert.equal((await storedKeys(derby.page)).filter((key) => key.startsWith("races/")).length, 2));
  const before = await looks();
  await derby.reload();
  await eventually(async () => assert.deepEqual(await looks(), before));
  await derby.openTab("Build");
  await derby.field("Seed").fill("5");
  await derby.press("Start");
  await derby.openTab("Race");
  await shows(derby.page.locator(".chart-card .legend"), /A: Plain.*Your experiment/s);
  assert.deepEqual(derby.errors, []);
});
