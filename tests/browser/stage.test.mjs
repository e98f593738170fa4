// The first screen, as a visitor finds it: the guesses, the diagram, the track, the scrubber and the navigation.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CPU_LANES, Derby, SEVEN, counts, endless, eventually, preset, shows, startAgent, temporaryFolder } from "./harness.mjs";
import { atEachWidth, misplaced } from "./inspections.mjs";
import { use } from "./keyboard.mjs";

const LAPTOP = { width: 1366, height: 768 };
const WIDTHS = [360, 390, 430, 768, 1366, 1920];
const PLAIN = { isPlain: true, context: { viewport: LAPTOP } };

const accuracy = async (page) => Number(await page.locator("[data-accuracy]").getAttribute("data-accuracy"));
const answers = (page, digit) => page.locator(`[data-answer="${digit}"]`).waitFor();
const isAtStep = (page, step) => page.locator(`.scrubber[data-step="${step}"]`).waitFor();
const pixels = (within) => within.locator("canvas").evaluateAll((all) => all.map((canvas) => canvas.toDataURL()).join());
const isInView = (element) => element.evaluate((own) => own.getBoundingClientRect().top >= 0 && own.getBoundingClientRect().bottom <= innerHeight);

/** Runs in the page, and notes each accuracy that it shows. */
function noteAccuracies() {
  self.accuracies = [];
  new MutationObserver(([{ target }]) => self.accuracies.push(Number(target.dataset.accuracy))).observe(document, { subtree: true, attributeFilter: ["data-accuracy"] });
}

test("a visitor's first race", async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link, { ...PLAIN, prepare: (page) => page.addInitScript(noteAccuracies) });
  const { page } = derby;
  const scrubber = derby.field("Snapshot");
  const fitsEveryScreen = async () => {
    assert.deepEqual(await atEachWidth(page, WIDTHS), []);
    assert.ok(await isInView(page.locator(".net")), "the first screen needs no scrolling");
    await page.setViewportSize({ width: 360, height: 740 });
    for (const part of [".start", ".gallery", "p.score", ".course"]) assert.ok(await page.locator(part).isHidden() || await isInView(page.locator(part)), `${part} on a phone`);
    await page.setViewportSize(LAPTOP);
  };

  await t.test("before Start the net guesses, and reads the pad's digit no better", async () => {
    await page.locator("[data-answer]").waitFor();
    await counts(page.locator(".gallery [data-right]"), 20);
    assert.ok((await accuracy(page)) < 0.2 && (await page.locator('[data-right="false"]').count()) > 14);
    await shows(derby.lane("browser/cpu"), /^Your browser/);
    await shows(derby.lane("agent/cpu"), /^This computer/);
    await fitsEveryScreen();
  });

  await t.test("the race is played back from chance, and says so", async () => {
    await derby.press("Start");
    await shows(page.locator(".scrubber"), /Slow-motion replay/);
    for (const lane of CPU_LANES) await derby.reaches(lane, "finished");
    await page.locator(".scrubber:not([data-playing])").waitFor();
    await eventually(async () => assert.ok((await accuracy(page)) > 0.95));
    const seen = await page.evaluate(() => self.accuracies);
    assert.ok(seen.filter((each) => each > 0.15 && each < 0.9).length >= 8, `${seen}`);
    assert.ok((await page.locator('[data-right="true"]').count()) >= 18);
    await counts(page.locator(".course").getByText("Winner"), 1);
    await answers(page, 3);
    await fitsEveryScreen();
  });

  await t.test("the scrubber takes the guesses, the maps, the track, the charts and the mistakes back", async () => {
    const trained = await pixels(page.locator('[data-column="0"]'));
    await use(scrubber, "Home", "ArrowRight", "ArrowRight");
    await isAtStep(page, 2);
    await eventually(async () => assert.ok((await accuracy(page)) < 0.5));
    assert.notEqual(await pixels(page.locator('[data-column="0"]')), trained);
    const places = await page.locator(".rail").evaluateAll((rails) => rails.map((rail) => Number(rail.ariaValueNow)));
    assert.ok(places.every((place) => place < 50), `${places}`);
    assert.ok((await page.locator("#loss-chart .mark").count()) > 0);
    await derby.openTab("Mistakes");
    await page.locator(".confusion").waitFor();
    const right = (await page.locator(".confusion .right").allInnerTexts()).reduce((sum, text) => sum + (Number(text) || 0), 0);
    assert.ok(right < 1000, `${right} of 2,000 after two steps`);
    await scrubber.press("End");
    await derby.openTab("Race");
    await isAtStep(page, 314);
  });

  await t.test("a drawing and a test image feed the diagram", async () => {
    await derby.draw(SEVEN);
    await answers(page, 7);
    await use(page.locator(".gallery button").first(), "ArrowRight", "Enter");
    await answers(page, 2);
    await derby.press("Clear");
    await counts(page.locator("[data-answer]"), 0);
    await derby.draw(SEVEN);
  });

  await t.test("a photograph of a dark digit on paper, dropped on the pad, is read as MNIST's would be", async () => {
    const photograph = await page.evaluate(() => {
      const pen = Object.assign(document.createElement("canvas"), { width: 640, height: 480 }).getContext("2d");
      Object.assign(pen, { fillStyle: "#e8e0d0", strokeStyle: "#223", lineWidth: 22 });
      pen.fillRect(0, 0, 640, 480);
      pen.stroke(new Path2D("M380 120C300 110 290 340 380 340S460 130 380 120"));
      return pen.canvas.toDataURL("image/jpeg").split(",")[1];
    });
    const path = join(await temporaryFolder(t), "zero.JPG");
    await writeFile(path, photograph, "base64");
    await derby.drop(path);
    await answers(page, 0);
    await derby.draw(SEVEN);
    await answers(page, 7);
  });

  await t.test("a layer explains itself, and an open convolution slides its kernel, unless motion is reduced", async () => {
    await derby.button("Open Pooling 1").hover();
    await shows(page.locator(".meaning"), /strongest value of each 2×2 patch/);
    await use(derby.button("Open Convolution 0"), "Enter");
    const place = () => page.locator(".kernel").getAttribute("data-place");
    const first = await place();
    await eventually(async () => assert.notEqual(await place(), first));
    await fitsEveryScreen();
    await use(derby.button("← Back"), "Escape");
    await eventually(async () => assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Open Convolution 0"));
    await page.emulateMedia({ reducedMotion: "reduce" });
    await page.keyboard.press("Enter");
    await derby.button("Slide").waitFor();
    await derby.field("The kernel's place").press("Home");
    await eventually(async () => assert.equal(await place(), "0"));
    await derby.press("← Back");
  });

  await t.test("the details are one click away, and stay open", async () => {
    await counts(page.locator("table"), 0);
    await derby.press("Lanes and details");
    await shows(derby.lane("browser/cpu"), /browser\/cpu[^]*wasm relaxed SIMD/);
    await derby.reload();
    await shows(derby.lane("browser/cpu"), /wasm relaxed SIMD/);
  });

  await t.test("the test for misplaced controls finds them", async () => {
    await derby.button("Start").evaluate((start) => Object.assign(start.style, { width: "20px", translate: "30px" }));
    assert.deepEqual(await misplaced(page), ["Start is clipped", "Start overlaps Pause"]);
  });
  assert.deepEqual(derby.errors, []);
});

test("layers are added, resized and removed on the diagram, and a ResNet folds into blocks", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["browser/cpu"], PLAIN);
  const { page } = derby;
  await derby.press("Add a layer after layer 0");
  await derby.press("Convolution");
  await derby.press("Grow Convolution 0");
  await counts(page.locator('[data-column="0"] canvas[width="28"]'), 16);
  await derby.press("Add a layer after layer 2");
  await derby.press("Dense layer");
  await derby.press("Shrink Dense 3");
  await shows(page.locator('[data-column="3"]'), /16 units/);
  await derby.race(["browser/cpu"]);
  const [[{ spec }]] = await derby.runs();
  assert.deepEqual(spec.layers.map(({ type }) => type), ["conv2d", "relu", "flatten", "linear", "relu", "linear"]);
  await derby.press("Remove Convolution 0");
  await counts(page.locator("[data-column]"), 1);
  await derby.press("Undo");
  await counts(page.locator("[data-column]"), 2);

  await derby.field("Preset").selectOption("resnet18");
  await counts(page.locator("[data-column]").filter({ hasText: "2 blocks" }), 4);
  await page.locator("[data-answer]").waitFor();
  assert.deepEqual(await atEachWidth(page, WIDTHS), []);
  await derby.press("Open Residual 4");
  await counts(page.locator(".closeup [data-column]"), 2);
  assert.deepEqual(await atEachWidth(page, WIDTHS), []);
  assert.deepEqual(derby.errors, []);
});

for (const lane of CPU_LANES) {
  test(`Step starts ${lane} one step at a time, the pad is read meanwhile, and the rate can be changed`, async (t) => {
    const derby = await Derby.withAgent(t, await endless(), [lane], PLAIN);
    const { page } = derby;
    const bars = () => page.locator(".answers ul").innerText();
    await page.locator("[data-answer]").waitFor();
    const untrained = await bars();
    await derby.press("Step");
    await derby.reaches(lane, "paused");
    await isAtStep(page, 1);
    await eventually(async () => assert.notEqual(await bars(), untrained));
    await derby.press("Step");
    await isAtStep(page, 2);
    await derby.field("Learning rate of the race").selectOption("0.03");
    await derby.press("Resume");
    await derby.advances(lane);
    assert.deepEqual(await atEachWidth(page, WIDTHS), []);
    await page.locator("footer").scrollIntoViewIfNeeded();
    for (const control of [derby.button("Start"), derby.button("Pause"), derby.button("Step"), derby.field("Learning rate of the race")]) assert.ok(await isInView(control));
    await derby.draw([[14, 4], [14, 24]]);
    await answers(page, 1);
    await derby.press("Stop");
    await derby.reaches(lane, "cancelled");
    await derby.draw([[4, 14], [24, 14]]);
    await eventually(async () => assert.notEqual(await page.locator("[data-answer]").getAttribute("data-answer"), "1"));
    await derby.openTab("Build");
    assert.deepEqual((await derby.spec()).rate_changes, [{ step: 2, lr: 0.03 }]);
    assert.deepEqual(derby.errors, []);
  });
}

test("each view has a link, and Back returns to the last without undoing anything", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 640), ["browser/cpu"], PLAIN);
  const { page } = derby;
  const isOn = (view) => shows(page.locator("nav [aria-current]"), new RegExp(view));
  await derby.openTab("Build");
  await derby.field("Epochs").fill("7");
  await derby.openTab("Lab");
  assert.match(page.url(), /#spec=.*&view=lab$/);
  await derby.reload();
  await isOn("Lab");
  await page.goBack();
  await isOn("Build");
  await page.goBack();
  await isOn("Race");
  await shows(page.locator(".saying"), /7 epochs/);
  await page.goForward();
  await eventually(async () => assert.equal(await derby.field("Epochs").inputValue(), "7"));
  const other = await Derby.openIn(page.context(), await derby.link("History").evaluate(({ href }) => href));
  await shows(other.page.locator("nav [aria-current]"), /History/);
  await shows(other.page.locator(".saying"), /7 epochs/);
});
