// Changing the learning rate during a race, and what the page keeps of the lanes' snapshots.
import assert from "node:assert/strict";
import test from "node:test";
import { storedKeys } from "./database.mjs";
import { CPU_LANES, Derby, endless, eventually, preset } from "./harness.mjs";

const losses = (events) => events.flatMap((event) => event.losses ?? []);
const latestSpec = (events) => events.findLast((event) => event.spec);
const runIds = (derby) => Promise.all(CPU_LANES.map((lane) => derby.lane(lane).getAttribute("data-run")));
const changeRate = (derby, rate) => derby.field("Learning rate of the race").selectOption(String(rate));

/** The events of the latest run in the browser, and of the latest on the agent. */
async function latestRuns(derby) {
  const runs = (await derby.runs()).filter(latestSpec);
  const isInBrowser = (events) => events.find(({ type }) => type === "started").device.host === "browser";
  return [runs.findLast(isInBrowser) ?? [], runs.findLast((events) => !isInBrowser(events)) ?? []];
}

/** Waits until `read` gives this for both lanes. */
function bothHave(derby, read, wanted) {
  return eventually(async () => assert.deepEqual((await latestRuns(derby)).map(read), [wanted, wanted]));
}

async function allAtOnce(t, spec) {
  const derby = await Derby.withAgent(t, spec, CPU_LANES, { args: [] });
  await derby.checkbox(/at once/i).check();
  return derby;
}

test("a race whose rate is changed is a race of the amended spec, which its link replays bit for bit", async (t) => {
  const derby = await allAtOnce(t, await preset("softmax", 640, { epochs: 4 }));
  const changes = [{ step: 1, lr: 0.3 }, { step: 2, lr: 0.003 }];
  for (const [index, { step, lr }] of changes.entries()) {
    await derby.press("Step");
    await bothHave(derby, (events) => losses(events).length, step);
    await changeRate(derby, lr);
    await bothHave(derby, (events) => latestSpec(events).spec.rate_changes, changes.slice(0, index + 1));
  }
  await derby.press("Resume");
  for (const lane of CPU_LANES) await derby.reaches(lane, "finished");
  assert.equal((await derby.runs()).length, 2, "no lane started over");
  const file = JSON.parse((await derby.save("Save race")).buffer);
  assert.deepEqual([file.spec.rate_changes, file.lanes.map(({ rank }) => rank).toSorted()], [changes, [1, 2]]);

  const amended = await latestRuns(derby);
  const results = amended.map((events) => `blobs/${events.at(-1).weights}`);
  assert.ok(amended.every((events) => events.some(({ snapshots }) => snapshots?.length)));
  assert.deepEqual((await storedKeys(derby.page)).filter((key) => key.startsWith("blobs/") && !results.includes(key)), []);

  const again = await Derby.openIn(derby.page.context(), derby.page.url());
  await again.race(CPU_LANES);
  const outcome = (events) => [latestSpec(events).spec_digest, losses(events), events.at(-1).weights];
  assert.deepEqual((await latestRuns(again)).map(outcome), amended.map(outcome));
  assert.deepEqual([derby.errors, again.errors], [[], []]);
});

test("the watched lane goes straight on, and a lane that has failed starts over, also after a reload", async (t) => {
  const derby = await allAtOnce(t, await endless());
  await derby.press("Start");
  for (const lane of CPU_LANES) await derby.advances(lane);
  const [browserRun, agentRun] = await runIds(derby);
  await derby.reload();
  for (const lane of CPU_LANES) await derby.advances(lane);
  // The clock library panics on a date before 1970.
  await derby.laneWorkers()[0].evaluate(() => void (Date.now = () => -1));
  await derby.reaches("browser/cpu", "failed");
  await changeRate(derby, 0.003);
  await eventually(async () => assert.deepEqual(await runIds(derby), [`${browserRun}r1`, agentRun]));
  await derby.advances("agent/cpu");

  const { step, spec } = (await derby.runs()).flat().find(({ type }) => type === "amended");
  assert.ok(step > 0);
  assert.deepEqual(spec.rate_changes, [{ step, lr: 0.003 }]);
  await derby.openTab("Build");
  assert.deepEqual([(await derby.spec()).rate_changes, derby.errors], [spec.rate_changes, []]);
});
