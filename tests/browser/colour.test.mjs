// Sets that are not MNIST's 28×28 grey digits: colour, class names and many classes.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CPU_LANES, Derby, conformanceCase, counts, eventually, shows, startAgent, temporaryFolder } from "./harness.mjs";
import { cutOff, overflow, violations } from "./inspections.mjs";

const NAMES = ["red", "green", "blue", "<b>yellow</b>", "cyan", "magenta", "white", "black", "grey", "a colour with a very long name"];
const COLOURS = [[220, 0, 0], [0, 220, 0], [0, 0, 220], [220, 220, 0], [0, 220, 220], [220, 0, 220], [220, 220, 220], [0, 0, 0], [110, 110, 110], [220, 110, 0]];

/** Records as CIFAR-10's: a label, and then each channel's 32×32. Each image has its class's colour, with some noise. */
function records(count) {
  const record = (index) => [index % 10, ...COLOURS[index % 10].flatMap((shade) => Array.from({ length: 1024 }, (_, at) => shade + ((at * 7 + index) % 31)))];
  return Array.from({ length: count }, (_, index) => Buffer.from(record(index)));
}

async function writeColours(t) {
  const folder = join(await temporaryFolder(t), "colours");
  const mislabelled = records(30);
  mislabelled[0][0] = 3;
  await mkdir(folder);
  await writeFile(join(folder, "data_batch_1.bin"), Buffer.concat(records(600)));
  await writeFile(join(folder, "test_batch.bin"), Buffer.concat(mislabelled));
  await writeFile(join(folder, "batches.meta.txt"), NAMES.join("\n"));
  return folder;
}

/** Which of red, green and blue are bright in the first canvas's first pixel. */
const hue = (within) => within.locator("canvas").first().evaluate((canvas) => [...canvas.getContext("2d").getImageData(0, 0, 1, 1).data.slice(0, 3)].map((part) => part > 128));

/** A wide PNG, whose middle has one colour and whose ends have another. */
async function picture(page, middle, ends) {
  const paint = async ([middle, ends]) => {
    const pen = new OffscreenCanvas(600, 200).getContext("2d");
    Object.assign(pen, { fillStyle: ends }).fillRect(0, 0, 600, 200);
    Object.assign(pen, { fillStyle: middle }).fillRect(180, 0, 240, 200);
    return [...new Uint8Array(await (await pen.canvas.convertToBlob()).arrayBuffer())];
  };
  return Buffer.from(await page.evaluate(paint, [middle, ends]));
}

async function looksRight(page) {
  assert.deepEqual(await violations(page), []);
  for (const width of [390, 1366]) {
    await page.setViewportSize({ width, height: 768 });
    assert.deepEqual([...(await overflow(page)), ...(await cutOff(page))], []);
  }
}

test("a colour set with named classes is previewed, adapts the preset, races, and is looked into", async (t) => {
  const derby = await Derby.open(t, `${(await startAgent(t)).link}&lanes=${CPU_LANES}`);
  const { page } = derby;
  const folder = await writeColours(t);
  await derby.drop(folder);
  await shows(page.locator("[data-preview]"), /colours: 600 training and 30 test images, in 10 classes · 3×32×32.*<b>yellow<\/b> 60 \+ 4/s);
  assert.deepEqual(await hue(derby.field("Images of class magenta")), [true, false, true]);
  await derby.press("Use this set");
  await shows(derby.notice, /adapted to the set: its input is 3×32×32; its mean \(0\.\d+, 0\.\d+, 0\.\d+\)/);

  await derby.openTab("Build");
  await eventually(async () => assert.equal(await derby.field("Preset").inputValue(), "quick"));
  await derby.field("Epochs").fill("6");
  await derby.field("Crop").fill("28");
  await derby.field("Training image 1").waitFor();
  assert.deepEqual(await hue(derby.field("Training image 1, augmented")), [false, true, false]);
  await derby.reload();
  await derby.race(CPU_LANES);
  for (const lane of CPU_LANES) assert.equal(await derby.figure(lane, "Losses"), "agree");

  await derby.openTab("Race");
  await counts(page.locator('.gallery [data-right="true"]'), 19);
  await derby.button("A test image of <b>yellow</b>, taken for red").waitFor();
  await looksRight(page);
  await derby.openTab("Inside");
  await counts(derby.field("Drawing pad"), 0);
  await derby.choose("Choose a picture", "no.png", "no picture");
  await shows(derby.notice, /The picture cannot be read/);
  await derby.choose("Choose a picture", "wide.png", await picture(page, "#00e", "#e00"));
  for (const lane of CPU_LANES) await derby.reads(lane, 2);
  await shows(page.locator(".guess").first(), /^blue/);
  await counts(page.locator(".activations figure").first().locator('canvas[width="24"]'), 8);
  await shows(page.locator(".filters figure").first(), /0 conv2d: 8 filters/);
  await writeFile(join(folder, "green.png"), await picture(page, "#0e0", "#e00"));
  await derby.drop(join(folder, "green.png"));
  await derby.reads("browser/cpu", 1);
  await looksRight(page);

  await derby.openTab("Mistakes");
  await derby.press("1 of <b>yellow</b> read as red");
  await shows(page.locator(".specimens"), /^<b>yellow<\/b> as red \d+%$/);
  assert.deepEqual(await hue(page.locator(".specimens")), [true, false, false]);
  await looksRight(page);
  assert.deepEqual(derby.errors, []);
});

test("a thousand classes get a list of the worst confusions, which agrees with the lane's accuracy", async (t) => {
  const spec = await conformanceCase("thousand-classes");
  spec.data.synthetic.test = 20;
  const derby = await Derby.withAgent(t, spec, ["browser/cpu"]);
  await derby.race(["browser/cpu"]);
  await derby.openTab("Mistakes");
  const { correct, total } = (await derby.runs())[0].findLast(({ type }) => type === "evaluated");
  const pairs = derby.page.locator(".confusions button");
  await eventually(async () => assert.equal((await pairs.allInnerTexts()).reduce((sum, text) => sum + parseInt(text), 0), total - correct));
  const [count, label, said] = (await pairs.first().innerText()).match(/\d+/g);
  await pairs.first().click();
  await counts(derby.page.locator(".specimens li"), Number(count));
  await shows(derby.page.locator(".specimens"), new RegExp(`^${label} as ${said} `));
  assert.deepEqual(derby.errors, []);
});
