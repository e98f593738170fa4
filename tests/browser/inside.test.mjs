// The Inside and Mistakes views, on models that a browser lane and an agent's lane have just trained.
import assert from "node:assert/strict";
import test from "node:test";
import { CPU_LANES, Derby, SEVEN, counts, eventually, preset, shows } from "./harness.mjs";

/** The red of each pixel, canvas after canvas. */
const pixels = (within) =>
  within.locator("canvas").evaluateAll((all) => all.flatMap((canvas) => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data].filter((_, index) => index % 4 === 0)));

/** The longer side of the ink in the net's input, and its centre of mass. */
async function ink(derby) {
  const shades = await pixels(derby.field("The net's input"));
  const dots = shades.map((shade, index) => ({ at: [index % 28, Math.floor(index / 28)], mass: shade - Math.min(...shades) })).filter(({ mass }) => mass > 0);
  const sum = (of) => dots.reduce((total, dot) => total + of(dot), 0);
  const extent = (places) => Math.max(...places) - Math.min(...places) + 1;
  return {
    side: Math.max(0, ...[0, 1].map((axis) => extent(dots.map(({ at }) => at[axis])))),
    centre: [0, 1].map((axis) => sum(({ at, mass }) => at[axis] * mass) / sum(({ mass }) => mass)),
  };
}

test("looking inside trained nets", async (t) => {
  const spec = await preset("quick", 10_000, { data: { train_limit: 10_000, test_limit: 1000 }, epochs: 2 });
  const derby = await Derby.withAgent(t, spec, CPU_LANES, { context: { hasTouch: true } });
  const { page } = derby;
  await derby.race(CPU_LANES);
  await derby.openTab("Inside");
  const session = await page.context().newCDPSession(page);
  const allRead = (digit) => Promise.all(CPU_LANES.map((lane) => derby.reads(lane, digit)));
  const onBlankPad = (name, work) =>
    t.test(name, async () => {
      await derby.press("Clear");
      await counts(page.locator("[data-prediction]"), 0);
      await work();
    });

  await onBlankPad("a drawn 7 is called 7 by each lane's net, with a probability for each class", async () => {
    await derby.draw(SEVEN);
    await allRead(7);
    for (const lane of CPU_LANES) await counts(page.locator(`[data-model="${lane}"] li`), 10);
  });

  await onBlankPad("a blank pad predicts nothing", async () => {
    for (const lane of CPU_LANES) await shows(page.locator(`[data-model="${lane}"]`), /Nothing to read yet/);
    assert.equal((await ink(derby)).side, 0);
  });

  await onBlankPad("a thin 1 is called 1", async () => {
    await derby.draw([[5, 3], [5, 25]]);
    await allRead(1);
  });

  await onBlankPad("a tiny digit in a corner is scaled to 20×20 and centred by mass, unless that is switched off", async () => {
    await derby.draw(SEVEN.map((point) => point.map((place) => 1 + place / 4)));
    await allRead(7);
    const { side, centre } = await ink(derby);
    assert.ok(Math.abs(side - 20) <= 1 && centre.every((place) => Math.abs(place - 14) <= 1), `${side} at ${centre}`);
    const opinion = page.locator("[data-model]").first();
    const scaled = await opinion.innerText();
    await derby.checkbox("Scale and centre").uncheck();
    await eventually(async () => assert.ok((await ink(derby)).centre.every((place) => place < 7)));
    await eventually(async () => assert.notEqual(await opinion.innerText(), scaled));
    await derby.checkbox("Scale and centre").check();
    await allRead(7);
  });

  await onBlankPad("a finger draws, is read before it lifts, and does not scroll the page", async () => {
    const [[first, ...rest], scrolled] = [await derby.onPad(SEVEN), await page.evaluate(() => scrollY)];
    await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [first] });
    for (const point of rest) await session.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [point] });
    await allRead(7);
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    assert.equal(await page.evaluate(() => scrollY), scrolled);
  });

  await onBlankPad("a pen draws", async () => {
    const [first, corner, last] = await derby.onPad(SEVEN);
    for (const [type, point] of [["mousePressed", first], ["mouseMoved", corner], ["mouseMoved", last], ["mouseReleased", last]]) {
      await session.send("Input.dispatchMouseEvent", { type, ...point, button: "left", buttons: 1, clickCount: 1, pointerType: "pen" });
    }
    await allRead(7);
  });

  await onBlankPad("each lane's filters are shown, and its activations follow the drawing", async () => {
    for (const lane of CPU_LANES) {
      await derby.field("Look inside").selectOption(lane);
      const filters = page.locator(".filters figure").first();
      await counts(filters.locator('canvas[width="5"]'), 8);
      assert.ok(new Set(await pixels(filters)).size > 20);
    }
    const layers = page.locator(".activations figure");
    await derby.draw([[14, 4], [14, 24]]);
    await allRead(1);
    await counts(layers.first().locator('canvas[width="24"]'), 8);
    await shows(layers.last(), /linear/);
    const before = await pixels(layers.first());
    await derby.draw([[4, 14], [24, 14]]);
    await eventually(async () => assert.notDeepEqual(await pixels(layers.first()), before));
  });

  await t.test("the confusion matrix is the lane's own, and its cells open their images", async () => {
    await derby.openTab("Mistakes");
    const specimens = page.locator(".specimens li");
    for (const events of await derby.runs()) {
      await derby.field("Look inside").selectOption(events[0].device.host === "browser" ? "browser/cpu" : "agent/cpu");
      const { confusion } = events.findLast(({ type }) => type === "evaluated");
      const cells = confusion.flatMap((row, label) => row.map((count, said) => ({ count, label, said, name: `${count} of ${label} read as ${said}` })));
      const names = () => page.locator(".confusion button").evaluateAll((all) => all.map((cell) => cell.ariaLabel));
      await eventually(async () => assert.deepEqual(await names(), cells.map(({ name }) => name)));
      const accuracies = (await page.locator(".confusion .accuracy").allInnerTexts()).map(parseFloat);
      confusion.forEach((row, label) => assert.ok(Math.abs(accuracies[label] - (100 * row[label]) / row.reduce((a, b) => a + b)) < 0.01));

      await specimens.first().waitFor();
      const mistakes = (await specimens.allInnerTexts()).map((text) => text.match(/(\d) as (\d) (\d+)%/).slice(1).map(Number));
      assert.ok(mistakes.every(([label, said]) => label !== said));
      assert.deepEqual(mistakes, mistakes.toSorted((a, b) => b[2] - a[2]));

      const [worst] = cells.filter(({ label, said }) => label !== said).sort((a, b) => b.count - a.count);
      await derby.press(worst.name);
      await counts(specimens, worst.count);
      await counts(specimens.filter({ hasText: `${worst.label} as ${worst.said}` }), worst.count);
      assert.ok(Math.max(...(await pixels(specimens.first()))) > 200);
      await derby.press("Back to the most confident mistakes");
      await counts(specimens, mistakes.length);
    }
  });

  await t.test("the nets still read the pad after a reload", async () => {
    await derby.reload();
    await derby.openTab("Inside");
    await derby.draw(SEVEN);
    await allRead(7);
  });
  assert.deepEqual(derby.errors, []);
});
