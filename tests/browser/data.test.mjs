// A user's own images.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CPU_LANES, Derby, counts, eventually, preset, shows, startStaticHost, temporaryFolder } from "./harness.mjs";
import { storedKeys } from "./database.mjs";

/** Upright bars, level bars and squares, in turn, as rows of a label and 784 pixels. */
function shapes(count, firstLabel = 0) {
  return Array.from({ length: count }, (_, index) => {
    const [label, middle] = [index % 3, 12 + (index % 5)];
    const isInk = (x, y) => [Math.abs(x - middle) < 2, Math.abs(y - middle) < 2, Math.max(Math.abs(x - middle), Math.abs(y - middle)) === 8][label];
    return [firstLabel + label, ...Array.from({ length: 784 }, (_, at) => (isInk(at % 28, Math.floor(at / 28)) ? 255 - (index % 50) : 0))];
  });
}

const csv = (rows) => rows.map((row) => row.join(",")).join("\n");

test("a CSV of three classes is previewed, raced here and on an agent that lacks it, and kept over a reload", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", undefined, { data: {}, batch_size: 16 }), CPU_LANES);
  const preview = derby.page.locator("[data-preview]");
  await derby.openTab("Data");
  await derby.choose("Choose files", "Shapes.csv", csv(shapes(210)));
  await shows(preview, /shapes: 180 training and 30 test images, in 3 classes.*last layer has 10 outputs.*seed/s);
  const classes = (await preview.getByRole("listitem").allInnerTexts()).map((text) => text.match(/\d+/g).map(Number));
  assert.deepEqual(classes.map(([label, train, test]) => [label, train + test]), [[0, 70], [1, 70], [2, 70]]);
  assert.ok((await derby.field("Images of class 2").locator("canvas").count()) > 0);
  await derby.press("Use this set");
  await derby.race(CPU_LANES);
  for (const lane of CPU_LANES) assert.deepEqual([await derby.figure(lane, "Accuracy"), await derby.figure(lane, "Losses")], ["100.00%", "agree"]);

  await derby.reload();
  await derby.race(CPU_LANES);
  await derby.openTab("Inside");
  await derby.draw([[4, 14], [24, 14]]);
  for (const lane of CPU_LANES) await derby.reads(lane, 1);
  await derby.openTab("Mistakes");
  await counts(derby.page.locator(".confusion button"), 9);
  await derby.openTab("Data");
  assert.ok(await derby.page.getByRole("radio", { name: "shapes" }).isChecked());
  await derby.press("Remove shapes");
  await shows(derby.page.getByRole("region", { name: "Race" }), /all of MNIST's 60,000/);
  assert.ok(await derby.button("Start").isEnabled());
  assert.deepEqual(derby.errors, []);
});

test("a dropped folder is read with its own test part, and the switches read it anew", async (t) => {
  const [derby, folder] = [await Derby.open(t, await startStaticHost(t)), join(await temporaryFolder(t), "letters")];
  await mkdir(folder);
  await writeFile(join(folder, "train.csv"), csv(shapes(30, 1)));
  await writeFile(join(folder, "test.csv"), csv(shapes(9, 1)));
  await derby.drop(folder);
  await shows(derby.panel, /letters: 30 training and 9 test images, in 4 classes/);
  await derby.checkbox("Labels count from 1").check();
  await shows(derby.panel, /in 3 classes/);
  const picture = (label) => derby.field(`Images of class ${label}`).locator("canvas").first().evaluate((canvas) => canvas.toDataURL());
  const upright = await picture(0);
  await derby.checkbox("Transpose").check();
  await eventually(async () => assert.notEqual(await picture(0), upright));
  await derby.drop(join(folder, "train.csv"));
  await shows(derby.panel, /train: 26 training and 4 test images/);
  assert.deepEqual(derby.errors, []);
});

test("a bad file gets its name, row and cause, and nothing is kept", async (t) => {
  const derby = await Derby.open(t, await startStaticHost(t));
  const damaged = shapes(21);
  damaged[3][99] = "n/a";
  const unlabelled = [Array.from({ length: 784 }, (_, at) => `pixel${at}`), ...shapes(21).map((row) => row.slice(1))];
  await derby.openTab("Data");
  for (const [name, contents, words] of [
    ["mine.csv", csv(damaged), /mine\.csv, row 4: column 100 holds "n\/a".*Nothing was kept/],
    ["cut.csv", csv(shapes(21)).slice(0, -500), /cut\.csv, row 21/],
    ["test.csv", csv(unlabelled), /test\.csv.*label/],
    ["train-images-idx3-ubyte.gz", "<!doctype html><title>Log in</title>", /train-images-idx3-ubyte\.gz.*(HTML|web page)/],
  ]) {
    await derby.choose("Choose files", name, contents);
    await shows(derby.panel.locator("[data-problem]"), words);
    assert.equal(await derby.button("Use this set").count(), 0);
  }
  assert.deepEqual([await storedKeys(derby.page), derby.errors], [[], []]);
});
