import assert from "node:assert/strict";
import test from "node:test";
import { ALL_LANES, CPU_LANES, Derby, SEVEN, THOROUGH, endless, isLaneWorker, preset, shows, startAgent, withRace } from "./harness.mjs";

const mean = (numbers) => numbers.reduce((sum, number) => sum + number) / numbers.length;
const lossesOf = (events) => events.flatMap((event) => event.losses ?? []);

test("a newcomer presses Start, and gets a race on a labelled subset, its verdict and the pad", async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link);
  await shows(derby.page.getByRole("region", { name: "Race" }), /quick, 2 epochs on a subset: the first 10,000 of MNIST's 60,000/);
  assert.equal(await derby.button("Stop").count(), 0);
  await derby.race(CPU_LANES);
  const [[winner, fast], [loser, slow]] = (await derby.runs())
    .map((events) => [events[0].device.host === "browser" ? "your browser" : "this computer", events.at(-1).train_seconds + events.at(-1).eval_seconds])
    .sort((a, b) => a[1] - b[1]);
  const isBeyondNoise = 1.1 * fast < 0.9 * slow;
  const verdict = isBeyondNoise ? `${winner} won in [\\d.]+ s, ${(slow / fast).toFixed(1)}× as fast as ${loser}` : `No winner: ${winner} and ${loser} are within the noise of each other`;
  await shows(derby.status, new RegExp(`^${verdict}\\.$`, "i"));
  await shows(derby.page.locator("[data-verdict]"), /reads 9\d\.\d\d% of 2,000 test images right.*The lanes agree/);
  for (const lane of CPU_LANES) {
    await shows(derby.field("Where the time went").getByRole("listitem").filter({ hasText: lane }), /s set-up, [\d.]+ s training, [\d.]+ s evaluation/);
  }
  await derby.page.locator('[data-answer="3"]').waitFor();
  assert.deepEqual(derby.errors, []);
});

test("on all of MNIST, two lanes pass 98%", THOROUGH, async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link);
  assert.equal(new URL(derby.page.url()).hash, "", "the token has left the address bar");
  assert.equal(await derby.checkbox(/browser\/burn.*Software GPU/).isChecked(), false);
  await derby.field("Images").selectOption("All");
  await derby.press("Start");
  for (const lane of ["agent/cpu", "browser/cpu"]) {
    await derby.reaches(lane, "finished");
    assert.ok(parseFloat(await derby.lane(lane).locator('[data-label="Accuracy"]').innerText()) >= 98);
    assert.match(await derby.lane(lane).locator('[data-label="Time to target"]').innerText(), /^[\d.]+ s$/);
    assert.ok((await derby.curve(lane)).length > 200);
  }
  assert.match(await derby.page.getByRole("status").innerText(), /(this computer|your browser) (won in|are within the noise)/i);
  assert.deepEqual(derby.errors, []);
});

test("four lanes take turns on a subset, and their losses fall and agree", THOROUGH, async (t) => {
  const fetched = [];
  const link = withRace((await startAgent(t)).link, await preset("quick", 800, { batch_size: 32 }), ALL_LANES);
  const derby = await Derby.open(t, link, { prepare: (page) => page.on("request", (request) => fetched.push(request.url())) });
  await derby.press("Start");
  for (const lane of ALL_LANES) await derby.reaches(lane, "finished");

  const runs = await derby.runs();
  assert.deepEqual(runs.map(([{ device }]) => [device.engine, device.software]), [["derby-cpu", false], ["derby-cpu", false], ["derby-gpu", true], ["burn", true]]);
  for (const events of runs) {
    const losses = lossesOf(events);
    assert.equal(losses.length, 25);
    assert.ok(mean(losses.slice(-5)) < mean(losses.slice(0, 5)) / 2, `${losses}`);
    lossesOf(runs[0]).slice(0, 5).forEach((loss, step) => assert.ok(Math.abs(loss - losses[step]) < 1e-3, `${losses}`));
    assert.deepEqual([events[0].spec_digest, events[0].data_digest], [runs[0][0].spec_digest, runs[0][0].data_digest]);
  }
  for (const [index, name] of ["agent/cpu", "browser/cpu", "browser/gpu", "browser/burn"].entries()) {
    const lane = derby.lane(name);
    assert.equal(Number(await lane.getAttribute("data-loss")), lossesOf(runs[index]).at(-1));
    assert.equal(Number(await lane.getAttribute("data-images-per-second")), 800 / runs[index].at(-1).train_seconds);
    assert.equal(await lane.locator('[data-label="Losses"]').innerText(), "agree");
    assert.doesNotMatch(await lane.innerText(), /Shared/);
  }
  for (const lane of ["browser/gpu", "browser/burn"]) assert.match(await derby.lane(lane).innerText(), /software GPU/);
  await derby.openTab("Inside");
  await derby.draw(SEVEN);
  for (const lane of ALL_LANES) await derby.reads(lane, 7);
  assert.equal(fetched.filter((url) => url.includes("mnist-")).length, 2, "one piece of each part");
  assert.deepEqual(derby.errors, []);
});

test("a browser lane gives the same bits twice", THOROUGH, async (t) => {
  const lanes = ["browser/cpu", "browser/gpu", "browser/burn"];
  const derby = await Derby.open(t, withRace((await startAgent(t)).link, await preset("lenet", 64, { batch_size: 16 }), lanes));
  for (let race = 0; race < 2; race++) await derby.race(lanes);
  const losses = (await derby.runs()).map(lossesOf);
  assert.deepEqual(losses.map(({ length }) => length), [4, 4, 4, 4, 4, 4]);
  assert.deepEqual(losses.slice(0, 3), losses.slice(3));
});

test("Stop ends every lane and its worker, and all at once is marked as shared", THOROUGH, async (t) => {
  const derby = await Derby.withAgent(t, await endless(), ALL_LANES);
  await derby.checkbox("All at once").check();
  await derby.press("Start");
  for (const lane of ALL_LANES) await derby.hasLoss(lane);
  const workersGone = Promise.all(derby.laneWorkers().map((worker) => worker.waitForEvent("close", { timeout: 60_000 })));
  await derby.press("Stop");
  for (const lane of ALL_LANES) {
    await derby.reaches(lane, "cancelled");
    assert.match(await derby.lane(lane).innerText(), /Shared its processor/);
    assert.ok((await derby.curve(lane)).length > 0);
  }
  assert.equal((await workersGone).length, 3);
  await derby.checkbox("All at once").uncheck();
  await derby.press("Start");
  await derby.reaches("agent/cpu", "running");
  assert.equal(await derby.lane("browser/cpu").getAttribute("data-state"), "waiting");
});

test("a race goes on, turn after turn, when timers and animation frames stop as in a hidden tab", THOROUGH, async (t) => {
  const spec = await preset("softmax", 640, { epochs: 3 });
  const derby = await Derby.open(t, withRace((await startAgent(t)).link, spec, ALL_LANES));
  const freeze = () => {
    self.setTimeout = self.setInterval = self.requestAnimationFrame = () => 0;
  };
  const closed = [];
  const allClosed = new Promise((resolve) => {
    derby.page.on("worker", (worker) => {
      if (!isLaneWorker(worker)) return;
      worker.evaluate(freeze).catch(() => {});
      worker.on("close", () => closed.push(worker) === 3 && resolve());
    });
  });
  await derby.page.evaluate(`(${freeze})(); document.querySelector("button.start").click()`);
  await allClosed;
  assert.deepEqual((await derby.runs()).map((events) => events.at(-1).type), ALL_LANES.map(() => "finished"));
});

test("the choices are in the link, and a reload keeps them and the agent", async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link);
  await derby.page.getByLabel("Preset").selectOption("softmax");
  await derby.page.getByLabel("Images", { exact: true }).selectOption("First 2,000");
  await derby.checkbox("browser/cpu").uncheck();
  assert.match(new URL(derby.page.url()).hash, /^#spec=[\w-]+&lanes=agent\/cpu$/);
  await derby.page.reload();
  await derby.press("Start");
  await derby.reaches("agent/cpu", "finished");
  assert.equal(await derby.page.getByLabel("Preset").inputValue(), "softmax");
  assert.equal((await derby.runs())[0].at(-1).samples, 3 * 2000);
});
