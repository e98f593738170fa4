import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import test from "node:test";
import { setTimeout } from "node:timers/promises";
import { ALL_LANES, Derby, THOROUGH, endless, preset, startAgent, withRace } from "./harness.mjs";

test("a learning rate of 1e30 diverges in every kind of lane, with the step and a hint", THOROUGH, async (t) => {
  const spec = await preset("lenet", 64, { batch_size: 16, optimizer: { type: "sgd", lr: 1e30, momentum: 0.5 } });
  const derby = await Derby.open(t, withRace((await startAgent(t)).link, spec, ALL_LANES));
  await derby.press("Start");
  for (const lane of ALL_LANES) {
    await derby.reaches(lane, "diverged");
    assert.match(await derby.lane(lane).innerText(), /at step 1\. Try a lower learning rate/);
  }
});

test("a killed agent's lane shows disconnected and keeps its curve, and the other lanes go on; after a restart it goes on too, and if it keeps crashing one click runs it again", async (t) => {
  const agent = await startAgent(t);
  const derby = await Derby.open(t, withRace(agent.link, await endless(), ["browser/cpu", "agent/cpu"]));
  await derby.press("Start");
  await derby.advances("agent/cpu");
  const [curve, exited] = [await derby.curve("agent/cpu"), once(agent.child, "exit")];
  agent.child.kill("SIGKILL");
  await derby.reaches("agent/cpu", "disconnected");
  await derby.advances("browser/cpu");
  assert.ok(curve.length > 0 && (await derby.curve("agent/cpu")).length >= curve.length);

  await exited;
  const { pid } = (await startAgent(t, agent)).child;
  await derby.advances("agent/cpu");

  while ((await derby.lane("agent/cpu").getAttribute("data-state")) !== "failed") {
    const [run] = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ");
    if (run) spawnSync("sh", ["-c", "kill -KILL $0", run]);
    await setTimeout(200);
  }
  assert.match(await derby.lane("agent/cpu").innerText(), /crashed 3 times/);
  await derby.press("Stop");
  await derby.press("Run again");
  await derby.advances("agent/cpu");
  assert.deepEqual(derby.errors, []);
});

test("a silent agent counts as disconnected, and its lane catches up without a gap", async (t) => {
  const agent = await startAgent(t);
  const derby = await Derby.open(t, withRace(agent.link, await preset("lenet", 20_000, { epochs: 999 }), ["agent/cpu"]));
  await derby.press("Start");
  await derby.advances("agent/cpu");
  agent.child.kill("SIGSTOP");
  await derby.reaches("agent/cpu", "disconnected");
  agent.child.kill("SIGCONT");
  await derby.advances("agent/cpu");
  const [events] = await derby.runs();
  assert.deepEqual([...new Set(events.map(({ seq }) => seq))], [...Array(events.at(-1).seq + 1).keys()]);
});

function loseGpu() {
  const create = GPUDevice.prototype.createCommandEncoder;
  GPUDevice.prototype.createCommandEncoder = function (...options) {
    this.destroy();
    return create.apply(this, options);
  };
}

const FAULTS = [
  // The clock library panics on a date before 1970.
  ["a worker's panic", "browser/cpu", /panicked/, () => void (Date.now = () => -1)],
  ["a lost GPU", "browser/gpu", /GPU was lost/, loseGpu],
  ["a lost GPU", "browser/burn", /GPU was lost/, loseGpu],
];

for (const [fault, lane, message, cause] of FAULTS) {
  test(`${fault} fails ${lane}, and the next Start works`, async (t) => {
    const derby = await Derby.open(t, withRace((await startAgent(t)).link, await endless(), [lane]));
    await derby.press("Start");
    await derby.advances(lane);
    await derby.laneWorkers()[0].evaluate(cause);
    await derby.reaches(lane, "failed");
    assert.match(await derby.lane(lane).innerText(), message);
    await derby.press("Start");
    await derby.advances(lane);
  });
}

test("a failed download fails its lane with the cause, and the next Start works", async (t) => {
  const link = withRace((await startAgent(t)).link, await preset("softmax", 640), ["browser/cpu", "agent/cpu"]);
  const portal = (route) => route.fulfill({ contentType: "text/html", body: "<h1>Log in to the wifi</h1>" });
  const derby = await Derby.open(t, link, { prepare: (page) => page.route("**/mnist-train-*", portal, { times: 1 }) });
  await derby.press("Start");
  await derby.reaches("browser/cpu", "failed");
  assert.match(await derby.lane("browser/cpu").innerText(), /Could not download mnist-train.*sent something else/);
  await derby.reaches("agent/cpu", "finished");
  await derby.press("Start");
  await derby.reaches("browser/cpu", "finished");
});

test("a broken or oversized spec in the link is explained as text, and a preset recovers", async (t) => {
  const { link, origin } = await startAgent(t);
  const derby = await Derby.open(t, withRace(link, await preset("lenet", 64, { "<img src=x>": 1 }), ["browser/cpu"]));
  assert.match(await derby.page.getByRole("alert").innerText(), /unknown field `<img src=x>`/);
  assert.equal(await derby.page.locator("img").count(), 0);
  await derby.page.goto(withRace(`${origin}/`, await preset("lenet", 64, { epochs: 2e7 }), ["browser/cpu"]));
  await derby.page.getByRole("alert").filter({ hasText: "over the limit of 10000000" }).waitFor();
  assert.equal(await derby.page.getByRole("button", { name: "Start" }).isDisabled(), true);
  await derby.field("Preset").selectOption("softmax");
  await derby.field("Images").selectOption("First 2,000");
  await derby.press("Start");
  await derby.reaches("browser/cpu", "finished");
});

test("a wrong token is explained, and the right link mends it", async (t) => {
  const { link, origin } = await startAgent(t);
  const derby = await Derby.open(t, `${origin}/#token=wrong`);
  assert.equal(await derby.checkbox(/agent\/cpu.*refused the token/).isDisabled(), true);
  await derby.page.goto(link);
  await derby.reaches("agent/cpu", "idle");
});
