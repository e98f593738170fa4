// Lessons: set up, guessed at, run, and checked against what the runs really did.
import assert from "node:assert/strict";
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { Derby, THOROUGH, counts, eventually, recorded, sample, shows, startAgent, startBrowser, startStaticHost, temporaryFolder, writeSite } from "./harness.mjs";
import { measurements, overtakesAt } from "./measurements.mjs";

const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/** As a lesson words a run's end. */
function reading(events) {
  const last = events.findLast(({ type }) => type === "evaluated");
  return events.at(-1).type === "finished" ? `${percent(last.correct / last.total)} right` : events.at(-1).type;
}

/** The check as the page shows it, with the choices that it marks as right. */
async function outcome({ page }) {
  const check = page.locator("[data-check]");
  const [names, values] = [await check.getByRole("term").allInnerTexts(), await check.locator("dt + dd").allInnerTexts()];
  const right = (await page.locator(".wager label", { hasText: "✓" }).allInnerTexts()).map((text) => text.replace("✓", "").trim());
  return { figures: Object.fromEntries(names.map((name, index) => [name, values[index]])), right, verdict: await check.locator("b").innerText() };
}

/** The true widths of the pictures in a part of the page, once they have loaded. */
const pictureWidths = (part) =>
  part.locator("img").evaluateAll((images) => Promise.all(images.map((image) => Object.assign(image, { loading: "eager" }).decode().then(() => image.naturalWidth))));

const verdict = (guess, right) => (guess === right ? "Your guess held." : "The run says otherwise.");

/** For each run of a lesson, the range of final accuracies that its text is true of, in percent. */
const QUOTED = {
  "1-first-network": [[92, 94]],
  "2-learning-rate": [[0, 13], [30, 80], [92.5, 94.5]],
  "3-convolution": [[89, 91.5], [94, 96], [96.5, 98]],
  "4-overfitting": [[84, 86.5], [84, 86.5], [87, 89.5]],
  "7-augmentation": [[88.5, 91.5], [93, 95.5], [82, 86]],
  "8-residuals": [[90, 92.9], [9, 14], [93, 95.5]],
};

test("the built-in lessons", THOROUGH, async (t) => {
  const [host, browser] = [await startStaticHost(t), await startBrowser(t)];
  const { lessons } = await (await fetch(`${host}catalogue.json`)).json();
  assert.equal(lessons.length, 8);

  /** Takes a lesson on a fresh page, and returns its outcome and the events of its runs. */
  const take = async (t, id, guess, lanes = ["browser/cpu"]) => {
    const derby = await Derby.openIn(await browser.newContext(), host);
    t.after(() => derby.page.context().close());
    const [lesson, explanation] = [lessons.find((each) => each.id === id), derby.page.locator(".explanation")];
    await derby.openTab("Lessons");
    await derby.press(`Set up ${lesson.title}`);
    await derby.lesson(id).waitFor();
    await eventually(async () => assert.deepEqual(await derby.tickedLanes(), lanes));
    assert.ok(await derby.button("Run the lesson").isDisabled(), "it runs only after a guess");
    if (lanes.length > 1) await derby.checkbox("All at once").check();
    await derby.page.getByRole("radio", { name: guess, exact: true }).check();
    await derby.press("Run the lesson");
    // One look at the page, since the check may come at any moment.
    const [hasCheck, hasExplanation] = await derby.page.evaluate(() => ["[data-check]", ".explanation"].map((part) => Boolean(document.querySelector(part))));
    assert.equal(hasExplanation, hasCheck);
    await derby.page.locator("[data-check]").waitFor();
    await shows(explanation, /\w.{200}/s);
    assert.ok(await derby.page.locator(".wager input").first().isDisabled(), "the guess stands");
    assert.deepEqual(await pictureWidths(derby.lesson(id)), [480]);
    assert.deepEqual(derby.errors, []);
    const runs = (await derby.runs()).filter((events) => events.some(({ type }) => type === "started"));
    return { ...(await outcome(derby)), runs, names: lesson.runs.map(([name]) => name) };
  };

  for (const [id, guess, answer, diverging = []] of [
    ["1-first-network", "80 to 97", "80 to 97"],
    ["2-learning-rate", "Rate 10", "Rate 0.1", ["Rate 10"]],
    ["3-convolution", "Large dense", "Small convolutional"],
    ["4-overfitting", "With dropout", "With dropout"],
    ["7-augmentation", "Mirrored", "Shifted"],
    ["8-residuals", "4 layers", "18 layers"],
  ]) {
    await t.test(`${id} comes out as "${answer}"`, async (t) => {
      const { figures, right, runs, names, ...shown } = await take(t, id, guess);
      assert.deepEqual(figures, Object.fromEntries(runs.map((events, index) => [names[index], reading(events)])));
      assert.deepEqual(names.filter((name) => figures[name] === "diverged"), diverging);
      assert.deepEqual([Object.keys(figures), right, shown.verdict], [names, [answer], verdict(guess, answer)]);
      for (const [index, [least, most]] of (QUOTED[id] ?? []).entries()) {
        const accuracy = parseFloat(figures[names[index]]);
        assert.ok(least <= accuracy && accuracy <= most, `${names[index]} ended at ${accuracy}%, which is not what the text says`);
      }
      if (id !== "4-overfitting") return;
      const [plain, wide, dropout] = runs.map((events) => events.filter(({ type }) => type === "evaluated").map(({ loss }) => loss));
      for (const losses of [plain, wide]) assert.ok(Math.min(...losses) < 0.55 && losses.at(-1) > 0.75, "its test loss climbs");
      assert.ok(dropout.at(-1) < 0.5);
    });
  }

  const choiceFor = (id, figure) => lessons.find((each) => each.id === id).guess.choices.find(({ below }) => !below || figure < below).text;

  await t.test("5-when-a-gpu-wins goes by the products that it measured", async (t) => {
    const [id, guess] = ["5-when-a-gpu-wins", "Never, or there is no GPU to use"];
    const { figures, right, runs, ...shown } = await take(t, id, guess, ["browser/cpu", "browser/gpu"]);
    const side = overtakesAt(measurements(runs, "browser/gpu"), measurements(runs, "browser/cpu"), "gflops_with_copies");
    const answer = choiceFor(id, side ?? Infinity);
    assert.deepEqual(figures, { "browser/gpu": side ? `ahead from ${side}×${side}` : "never ahead, as far as was measured" });
    assert.deepEqual([right, shown.verdict], [[answer], verdict(guess, answer)]);
  });

  await t.test("6-many-devices goes by the times of its steps", async (t) => {
    const [id, guess] = ["6-many-devices", "From 1.5 to 6 times"];
    const { figures, right, runs, ...shown } = await take(t, id, guess);
    const [whole, share] = runs.map((events) => events.at(-1).train_seconds / events.flatMap((event) => event.losses ?? []).length);
    const answer = choiceFor(id, whole / share);
    assert.equal(figures["The first over the last"], `${(whole / share).toFixed(1)} times`);
    assert.deepEqual([right, shown.verdict], [[answer], verdict(guess, answer)]);
  });
});

test("a link opens a lesson with parts locked and hidden, until the reader leaves it", async (t) => {
  const derby = await Derby.open(t, `${await startStaticHost(t)}#lesson=6-many-devices&lock=layers,epochs&hide=agents,history`);
  const parts = async () => {
    await derby.openTab("Build");
    const locked = await Promise.all(["units of layer 1", "Epochs", "Preset", "Batch size"].map((label) => derby.field(label).isDisabled()));
    return { locked, shown: [await derby.field("Agent's link").count(), await derby.link("History").count()] };
  };
  for (const visit of ["first", "after a reload"]) {
    await derby.lesson("6-many-devices").waitFor();
    assert.deepEqual(await parts(), { locked: [true, true, true, false], shown: [0, 0] }, visit);
    assert.equal(await derby.field("units of layer 1").inputValue(), "512");
    await derby.openTab("Race");
    await derby.reload();
  }
  await derby.press("Leave the lesson");
  await counts(derby.lesson("6-many-devices"), 0);
  assert.deepEqual(await parts(), { locked: [false, false, false, false], shown: [1, 1] });
});

test("a teacher's own lesson runs like the others, and its HTML stays text", async (t) => {
  const folder = await temporaryFolder(t);
  await copyFile(sample("lesson-v1.md"), join(folder, "Two Optimizers.md"));
  const derby = await Derby.open(t, (await startAgent(t, { options: ["--lessons", folder] })).link);
  const card = derby.lesson("two-optimizers");
  await derby.openTab("Lessons");
  await counts(derby.panel.getByRole("listitem"), 9);
  await derby.press("Set up Two optimizers");
  await shows(card, /A café <b>tag<\/b> and a trap\./);
  assert.equal(await card.locator(".prose").locator("a, b").count(), 0);
  assert.doesNotMatch(await card.textContent(), /reason/);

  await derby.takeLesson("Adam");
  const [plain, adam] = (await derby.runs()).map(reading);
  assert.deepEqual((await outcome(derby)).figures, { Plain: plain, Adam: adam });
  assert.match(await card.locator(".explanation").innerHTML(), /^<h3>Why<\/h3><ul><li>One <strong>strong<\/strong> reason, with <code>code<\/code>/);
  assert.deepEqual(derby.errors, []);
});

test("a lesson's pictures come only with the lesson, and its live views show its runs, from an agent and from a site", async (t) => {
  const [folder, site, browser] = [await temporaryFolder(t), await temporaryFolder(t), await startBrowser(t)];
  await copyFile(sample("lesson-v2.md"), join(folder, "shifts.md"));
  await mkdir(join(folder, "art"));
  await writeFile(join(folder, "art", "red square.svg"), '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="6"><style>rect { fill: red }</style><rect width="6" height="6"/></svg>');
  await writeFile(join(folder, "spec.json"), JSON.stringify(await recorded()));
  await writeSite(site, "--lessons", folder, "--record", join(folder, "spec.json"));

  for (const link of [(await startAgent(t, { options: ["--lessons", folder] })).link, await startStaticHost(t, site)]) {
    const pictures = [];
    const context = await browser.newContext({ viewport: { width: 1366, height: 768 } });
    const derby = await Derby.openIn(context, link, (page) => page.on("request", (request) => request.url().includes("/picture-") && pictures.push(request.url())));
    assert.deepEqual(pictures, [], "a first visit fetches none");
    await derby.openTab("Lessons");
    await derby.press("Set up Shifted digits");
    const card = derby.lesson("shifts");
    const live = (name) => card.locator(`[data-live-view="${name}"]`);
    await card.getByRole("img", { name: "A red square" }).waitFor();
    assert.deepEqual(await pictureWidths(card), [8]);
    await live("augmentation").getByLabel("Training image 0, augmented").waitFor();
    for (const [words, meaning] of [["pace", /How far each step/], ["linear net", /A net with one layer/]]) {
      await card.getByText(words, { exact: true }).hover();
      await shows(derby.page.locator("#tooltip"), meaning);
    }

    await derby.takeLesson("Still");
    for (const name of ["test-loss-chart", "speed-chart", "accuracy-chart"]) await counts(live(name).locator("[data-curve]"), 2);
    for (const part of [card.locator("[data-check]"), live("test-loss-chart"), live("speed-chart")]) {
      const { y, height } = await part.boundingBox();
      assert.ok(y >= 0 && y + height <= 768, "what the runs did is in view");
    }
    assert.deepEqual(derby.errors, []);
    await context.close();
  }
});
