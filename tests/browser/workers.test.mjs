// browser/cpu on several workers, and its two builds. conformance.test.mjs holds each to the oracle.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, THOROUGH, eventually, preset, shows, startStaticHost, withCores, withRace, withoutRelaxedSimd } from "./harness.mjs";
import { checkpointKeys, stepTo } from "./resuming.mjs";

const LANE = "browser/cpu";
const MENU = "Workers of browser/cpu";

const followers = ({ page }) => page.workers().filter((worker) => worker.url().includes("/follower-worker-"));
const lossesOf = (events) => events.flatMap(({ type, losses }) => (type === "progress" ? losses : []));

test("on plain http the lane takes several workers, says so, repeats itself, and keeps the user's choice", async (t) => {
  const link = (await startStaticHost(t)).replace("127.0.0.1", "lan.test");
  const options = { args: ["--host-resolver-rules=MAP lan.test 127.0.0.1"], prepare: withCores(4) };
  const derby = await Derby.open(t, withRace(link, await preset("lenet", 650), [LANE]), options);
  assert.deepEqual(await derby.page.evaluate(() => [isSecureContext, typeof SharedArrayBuffer]), [false, "undefined"]);
  await shows(derby.field(MENU).locator(":checked"), /^Automatic: 2$/);
  for (const [choice, said] of [["auto", "2 workers"], ["2", "2 workers"], ["1", "1 worker"], ["4", "4 workers"]]) {
    await derby.field(MENU).selectOption(choice);
    await derby.race([LANE]);
    await shows(derby.lane(LANE), new RegExp(`wasm relaxed SIMD, ${said}`));
  }
  const [first, again, ...others] = (await derby.runs()).map(lossesOf);
  assert.equal(first.length, 11);
  assert.deepEqual(again, first);
  for (const losses of others) assert.ok(first.every((loss, step) => Math.abs(loss - losses[step]) < 5e-5), `${losses}, not ${first}`);
  await eventually(() => assert.deepEqual(followers(derby), []));

  await derby.reload();
  assert.equal(await derby.field(MENU).inputValue(), "4");
  await derby.field("Preset").selectOption("softmax");
  await shows(derby.field(MENU).locator("option").first(), /^Automatic: 1$/);
  assert.deepEqual(derby.errors, []);
});

test("after a reload, the workers go on from the checkpoint with the same losses", async (t) => {
  const derby = await Derby.withAgent(t, await preset("lenet", 640), [LANE], { prepare: withCores(2) });
  await stepTo(derby, LANE, 0, 2);
  await eventually(async () => assert.ok((await checkpointKeys(derby)).length > 0));
  await derby.reload();
  await derby.press("Resume");
  await derby.reaches(LANE, "finished");
  await derby.race([LANE]);
  const [resumed, whole] = (await derby.runs()).map(lossesOf);
  assert.deepEqual([whole.length, resumed], [10, whole.slice(2)]);
});

for (const [build, prepare, wanted] of [["relaxed SIMD", undefined, /^cpu-relaxed-/], ["SIMD128", withoutRelaxedSimd, /^cpu-[\da-f]+\./]]) {
  test(`a browser with ${build} downloads only that build`, async (t) => {
    const files = new Set();
    const watch = async (page) => {
      page.context().on("request", (request) => files.add(request.url().split("/").at(-1)));
      await prepare?.(page);
    };
    const derby = await Derby.withAgent(t, await preset("lenet", 128), [LANE], { prepare: watch });
    await derby.race([LANE]);
    await shows(derby.lane(LANE), new RegExp(`wasm ${build}`));
    const engine = [...files].filter((name) => name.startsWith("cpu-"));
    assert.deepEqual(engine.map((name) => wanted.test(name)), [true, true], `${engine}`);
  });
}

const DEATHS = [
  ["crashes", /Worker 2 of the lane's 2 failed \(.*out of luck\)\. Run it again/, {}, () => {
    self.postMessage = () => {
      throw new Error("out of luck");
    };
  }],
  ["ends without a word", /2 workers has stopped answering/, THOROUGH, () => void setTimeout(() => self.close())],
];

for (const [death, message, options, cause] of DEATHS) {
  test(`a follower that ${death} fails the lane, and the next Start works`, options, async (t) => {
    const derby = await Derby.withAgent(t, await preset("lenet", 2000, { epochs: 9999 }), [LANE], { prepare: withCores(2) });
    await derby.press("Start");
    await derby.advances(LANE);
    await followers(derby)[0].evaluate(cause);
    await derby.reaches(LANE, "failed");
    assert.match(await derby.lane(LANE).innerText(), message);
    await derby.press("Start");
    await derby.advances(LANE);
  });
}

test("a follower that does not load fails the lane with the cause", async (t) => {
  const derby = await Derby.withAgent(t, await preset("lenet", 128), [LANE], { prepare: withCores(2) });
  // Playwright cannot intercept a nested worker's script, so the leader is made to ask for one that the server lacks.
  await derby.page.context().route(/\/followers-/, async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: (await response.text()).replace("./follower-worker-", "./missing-") });
  });
  await derby.press("Start");
  await derby.reaches(LANE, "failed");
  assert.match(await derby.lane(LANE).innerText(), /Worker 2 of the lane's 2 did not load\. Check the connection/);
});
