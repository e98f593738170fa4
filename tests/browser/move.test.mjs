// "Move to…" carries a paused lane to another device.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, THOROUGH, counts, eventually, preset, shows, startAgent, withRace } from "./harness.mjs";
import { assertOneRun, hasNoCheckpoints, lossesOf, savedRace, showsFirstSnapshot, stepTo } from "./resuming.mjs";

const short = () => preset("softmax", 640, { epochs: 2, optimizer: { type: "adam", lr: 0.01 } });
const move = (derby, lane, to) => derby.field(`Move to… (${lane})`).selectOption(to);

/** Fails unless the lane on the page is one unranked run, whose losses are near those that Start gives. */
async function assertMovedWhole(derby, lane) {
  await derby.press("Resume");
  await derby.reaches(lane, "finished");
  const [{ events, rank }] = (await savedRace(derby)).lanes;
  assertOneRun(events);
  assert.equal(rank, null);
  await showsFirstSnapshot(derby);
  await hasNoCheckpoints(derby);
  await derby.race([lane]);
  const [moved, stayed] = [events, (await savedRace(derby)).lanes[0].events].map(lossesOf);
  assert.equal(moved.length, stayed.length);
  stayed.forEach((loss, step) => assert.ok(Math.abs(loss - moved[step]) < 1e-3, `${moved[step]} is not ${loss} at step ${step}`));
  assert.deepEqual(derby.errors, []);
}

test("a paused lane moves from the browser to an agent and back, through a reload and a change of its rate", async (t) => {
  const lane = "browser/cpu";
  const derby = await Derby.withAgent(t, await short(), [lane], { args: [] });
  await counts(derby.page.getByText("Move to…"), 0);
  await stepTo(derby, lane, 0, 2);
  await derby.field("Learning rate of the race").selectOption("0.003");
  await stepTo(derby, lane, 2, 3);
  await move(derby, lane, "agent/cpu");
  await shows(derby.lane(lane), /moved from browser\/cpu to agent\/cpu at step 3, so it is not ranked/);
  await eventually(() => assert.equal(derby.laneWorkers().length, 0));
  await stepTo(derby, lane, 3, 4);
  await derby.reload();
  await derby.field("Learning rate of the race").selectOption("0.03");
  await stepTo(derby, lane, 4, 5);
  await move(derby, lane, lane);
  await shows(derby.lane(lane), /moved from agent\/cpu to browser\/cpu at step 5/);
  await derby.page.getByText("Latest runs").click();
  await derby.agentShows("agent", /on cpu: cancelled/);
  await derby.reload();
  await stepTo(derby, lane, 5, 6);
  await assertMovedWhole(derby, lane);
});

/** Holds back what the page sends after a `submit`, for longer than a short run takes. */
const lagAfterSubmit = (page) =>
  page.addInitScript(() => {
    const { send } = WebSocket.prototype;
    let line = Promise.resolve();
    WebSocket.prototype.send = function (message) {
      line = line.then(() => send.call(this, message));
      if (message.startsWith('{"type":"submit"')) line = line.then(() => new Promise((resolve) => setTimeout(resolve, 1000)));
    };
  });

for (const [lane, to] of [["agent/cpu", "browser/cpu"], ["browser/cpu", "agent/cpu"]]) {
  test(`over a slow link, ${lane} takes single steps and moves without running ahead`, async (t) => {
    const derby = await Derby.withAgent(t, await short(), [lane], { args: [], prepare: lagAfterSubmit });
    await stepTo(derby, lane, 0, 1);
    await move(derby, lane, to);
    await shows(derby.lane(lane), /Paused at step 1 [^]*moved from|moved from[^]*Paused at step 1 /);
    await stepTo(derby, lane, 1, 2);
  });
}

test("an agent's lane stays whole if the browser cannot take it, and moves when it can", async (t) => {
  const lane = "agent/cpu";
  const derby = await Derby.withAgent(t, await short(), [lane], { args: [] });
  await stepTo(derby, lane, 0, 2);
  await derby.page.route("**/mnist-train-*", (route) => route.abort(), { times: 1 });
  await move(derby, lane, "browser/cpu");
  await shows(derby.notice, /did not move to browser\/cpu\. Could not download.*has lost nothing/);
  await stepTo(derby, lane, 2, 3);
  await move(derby, lane, "browser/cpu");
  await shows(derby.lane(lane), /moved from agent\/cpu to browser\/cpu at step 3/);
  await assertMovedWhole(derby, lane);
});

test("a lane moves from the browser's CPU to its GPU", async (t) => {
  const lane = "browser/cpu";
  const derby = await Derby.withAgent(t, await short(), [lane]);
  await stepTo(derby, lane, 0, 2);
  await move(derby, lane, "browser/gpu");
  await shows(derby.lane(lane), /WebGPU[^]*moved from browser\/cpu to browser\/gpu at step 2/);
  await assertMovedWhole(derby, lane);
});

test("a lane moves to another engine on its own processor, for which it has to make way", THOROUGH, async (t) => {
  const lane = "agent/cpu";
  const { link } = await startAgent(t, { env: { DERBY_PYTHON: process.env.DERBY_TEST_PYTHON, CUDA_VISIBLE_DEVICES: "" } });
  const derby = await Derby.open(t, withRace(link, await short(), [lane]), { args: [] });
  await stepTo(derby, lane, 0, 2);
  await move(derby, lane, "agent/torch-cpu");
  await derby.lane(lane).getByText("moved from agent/cpu to agent/torch-cpu at step 2").waitFor();
  await assertMovedWhole(derby, lane);
});
