// The line of advice on a poor result, with real training.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, THOROUGH, counts, preset, shows, startAgent, withRace } from "./harness.mjs";
import { overflow, violations } from "./inspections.mjs";

const LANES = ["agent/cpu"];
const advice = (derby) => derby.page.locator("[data-advice]");
const accuracy = async (derby) => (await derby.runs()).at(-1).findLast(({ type }) => type === "evaluated")?.correct ?? 0;
const sgd = (lr) => ({ optimizer: { type: "sgd", lr } });

test("a poor result gets its reason and a fix, and the fix gives a better one", async (t) => {
  const { link } = await startAgent(t);
  const derby = await Derby.open(t, link, { context: { viewport: { width: 360, height: 740 }, reducedMotion: "reduce" } });
  for (const [spec, end, reason, fix] of [
    [await preset("softmax", 640), "finished", /only 10 steps in all/, "Train on 10,000 images"],
    [await preset("softmax", 10_000, sgd(1e-5)), "finished", /0.00001 is far too low/, "Use learning rate 0.1"],
    [await preset("softmax", 10_000, sgd(3)), "finished", /3 is far too high/, "Use learning rate 0.1"],
    [await preset("softmax", 10_000, sgd(1e30)), "diverged", /loss exploded/, "Use learning rate 0.1"],
  ]) {
    await derby.page.goto(withRace(derby.page.url().split("#")[0], spec, LANES));
    await derby.press("Start");
    await shows(advice(derby), reason);
    await derby.reaches(LANES[0], end);
    const before = await accuracy(derby);
    if (end === "diverged") assert.deepEqual([...(await overflow(derby.page)), ...(await violations(derby.page))], []);
    await derby.button(fix).press("Enter");
    await shows(derby.page.locator(":focus"), /now press Start/);
    await derby.race(LANES);
    await counts(advice(derby), 0);
    assert.ok((await accuracy(derby)) > before, fix);
  }
  assert.deepEqual(derby.errors, []);
});

test("a net that learns its few images by heart is told so", async (t) => {
  const layers = [{ type: "flatten" }, { type: "linear", units: 64 }, { type: "relu" }, { type: "linear", units: 10 }];
  const spec = await preset("softmax", 300, { layers, optimizer: { type: "adam", lr: 0.003 }, batch_size: 20, epochs: 60 });
  spec.data.test_limit = 500;
  const derby = await Derby.withAgent(t, spec, LANES);
  await derby.race(LANES);
  await shows(advice(derby), /test loss rose from 0\.\d+ to 0\.\d+ .*overfitting.*Train on 10,000 images/s);
});

for (const [names, options] of [[["quick", "sprint", "softmax", "gaudi-mlp", "lenet"], {}], [["wide-batch-cnn", "pytorch-cnn"], THOROUGH]]) {
  test(`${names.join(", ")} get no advice, even on the smallest subset`, options, async (t) => {
    const derby = await Derby.open(t, `${(await startAgent(t)).link}&lanes=${LANES}`, { context: { reducedMotion: "reduce" } });
    await derby.field("Images").selectOption("First 2,000");
    for (const name of names) {
      await derby.field("Preset").selectOption(name);
      await derby.race(LANES);
      await derby.page.locator("[data-verdict]").waitFor();
      assert.deepEqual(await advice(derby).allInnerTexts(), [], name);
    }
  });
}
