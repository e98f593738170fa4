// A lane in the browser outlasts its page.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";
import { damageBlobs, fillDatabase, leaveNoRoom } from "./database.mjs";
import { CPU_LANES, Derby, THOROUGH, counts, endless, eventually, preset, recorded, sample, shows, startAgent, startStaticHost, withRace } from "./harness.mjs";
import { assertOneRun, checkpointKeys, hasNoCheckpoints, lossesOf, savedRace, showsFirstSnapshot, stepTo } from "./resuming.mjs";

const LANE = "browser/cpu";
const NO_GPU = { args: [] };
const short = () => preset("softmax", 640, { epochs: 2, optimizer: { type: "adam", lr: 0.01 } });

/** Fails unless the race on the page is one run, with the losses that Start gives for its spec. */
async function assertAsIfUninterrupted(derby, lane = LANE) {
  const { spec, lanes: [{ events }] } = await savedRace(derby);
  assertOneRun(events);
  await hasNoCheckpoints(derby);
  await derby.race([lane]);
  const again = await savedRace(derby);
  assert.deepEqual([spec, lossesOf(events)], [again.spec, lossesOf(again.lanes[0].events)]);
  assert.deepEqual(derby.errors, []);
}

const isSaved = (derby) => eventually(async () => assert.ok((await checkpointKeys(derby)).length > 0));

for (const [lane, options, testOptions] of [[LANE, NO_GPU, {}], ["browser/gpu", {}, THOROUGH]]) {
  test(`a paused ${lane} outlasts reloads with its step, its snapshots and its changed rate`, testOptions, async (t) => {
    const derby = await Derby.withAgent(t, await short(), [lane], options);
    await stepTo(derby, lane, 0, 2);
    await derby.field("Learning rate of the race").selectOption("0.003");
    await eventually(async () => assert.ok((await derby.runs()).flat().some(({ type }) => type === "amended")));
    await stepTo(derby, lane, 2, 3);
    await isSaved(derby);
    for (const step of [3, 4]) {
      await derby.reload();
      await shows(derby.lane(lane), new RegExp(`Paused at step ${step} `));
      await stepTo(derby, lane, step, step + 1);
    }
    await derby.press("Resume");
    await derby.reaches(lane, "finished");
    await hasNoCheckpoints(derby);
    await showsFirstSnapshot(derby);
    assert.deepEqual((await savedRace(derby)).spec.rate_changes, [{ step: 2, lr: 0.003 }]);
    await assertAsIfUninterrupted(derby, lane);
  });
}

test("a running lane goes on after a reload, and only in one tab", async (t) => {
  const { link } = await startAgent(t);
  const first = await Derby.open(t, withRace(link, await preset("lenet", 2000, { epochs: 5000 }), [LANE]), NO_GPU);
  await first.press("Start");
  await isSaved(first);
  const before = lossesOf((await first.runs()).flat());
  await first.reload();
  await first.advances(LANE);

  const storage = await first.page.evaluate(() => ({ ...sessionStorage }));
  const duplicate = (page) => page.addInitScript((items) => Object.assign(sessionStorage, items), storage);
  for (const prepare of [duplicate, undefined]) {
    const other = await Derby.openIn(first.page.context(), first.page.url(), prepare);
    await shows(other.notice, /runs in another tab/);
    assert.equal(other.laneWorkers().length, 0);
    await other.page.close();
  }
  await first.advances(LANE);

  await first.page.close({ runBeforeUnload: true });
  await eventually(() => assert.ok(first.page.isClosed()));
  const next = await Derby.openIn(first.page.context(), link);
  await shows(next.notice, /A tab was closed/);
  await next.reaches(LANE, "paused");
  await next.press("Resume");
  await next.advances(LANE);
  await next.press("Stop");
  await next.reaches(LANE, "cancelled");
  const [{ events }] = (await savedRace(next)).lanes;
  assertOneRun(events);
  assert.deepEqual(lossesOf(events).slice(0, before.length), before);
  assert.ok(lossesOf(events).length > before.length && !events.some(({ moved }) => moved));
  await hasNoCheckpoints(next);
  assert.deepEqual([first.errors, next.errors], [[], []]);
});

test("a waiting lane gets its turn after a reload and is ranked, and a short race stores no checkpoint", async (t) => {
  const derby = await Derby.withAgent(t, await short(), CPU_LANES, NO_GPU);
  await stepTo(derby, "agent/cpu", 0, 1);
  await derby.reload();
  await derby.reaches("agent/cpu", "paused");
  await derby.reaches(LANE, "waiting");
  await derby.page.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    self.written = [];
    IDBObjectStore.prototype.put = function (value, key) {
      self.written.push(key);
      return put.call(this, value, key);
    };
  });
  await derby.press("Resume");
  await derby.reaches(LANE, "finished");
  assert.deepEqual((await savedRace(derby)).lanes.map(({ rank, shared }) => [rank > 0, shared]), [[true, false], [true, false]]);
  assert.deepEqual(await derby.page.evaluate(() => self.written.filter((key) => key.startsWith("checkpoint."))), []);
});

test("a recording goes on beside the lane", async (t) => {
  const derby = await Derby.open(t, withRace(await startStaticHost(t), await recorded(), [LANE, "recording"]), NO_GPU);
  await stepTo(derby, LANE, 0, 1);
  await derby.reload();
  await derby.press("Resume");
  for (const lane of [LANE, "recording"]) await derby.reaches(lane, "finished");
  (await savedRace(derby)).lanes.forEach(({ events }) => assertOneRun(events));
});

for (const [fault, prepare, spoil] of [
  ["full", leaveNoRoom, (derby) => derby.page.getByText("The browser has refused a lane's checkpoint").waitFor()],
  ["damaged", undefined, (derby) => isSaved(derby).then(() => damageBlobs(derby.page))],
]) {
  test(`with ${fault} storage a lane says so, and trains its steps again`, async (t) => {
    const derby = await Derby.withAgent(t, await short(), [LANE], { ...NO_GPU, prepare });
    await stepTo(derby, LANE, 0, 1);
    await spoil(derby);
    await derby.reload();
    await shows(derby.notice, /first trains 1 step again.*no whole checkpoint/);
    await derby.press("Resume");
    await derby.reaches(LANE, "finished");
    await assertAsIfUninterrupted(derby);
  });
}

test("a stored lane of version 1 goes on, and is deleted when no tab has come for it in a week", async (t) => {
  const stored = JSON.parse(await readFile(sample("page-checkpoint-v1.json")));
  const derby = await Derby.withAgent(t, await endless(), [LANE], NO_GPU);
  await fillDatabase(derby.page, stored.database);
  await derby.page.evaluate((race) => sessionStorage.setItem(`derby.v3.race ${location.origin}/`, race), JSON.stringify(stored["derby.v3.race"]));
  await derby.reload();
  await shows(derby.lane(LANE), /Paused at step 1 /);
  await derby.press("Resume");
  await derby.reaches(LANE, "finished");
  await counts(derby.notice.locator("p"), 0);

  await fillDatabase(derby.page, stored.database);
  await derby.page.clock.setFixedTime(stored.time + 8 * 24 * 3600e3);
  await derby.reload();
  await hasNoCheckpoints(derby);
});
