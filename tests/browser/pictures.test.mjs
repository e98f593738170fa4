// Folders and archives of pictures, which the page must read exactly as the command line does.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { storedKeys } from "./database.mjs";
import { Derby, counts, eventually, shows, startAgent, temporaryFolder } from "./harness.mjs";

const run = promisify(execFile);

/** Each picture's ending, type, columns and rows. The large JPEGs are decoded at a half, a quarter or an eighth. */
const FORMS = [["JPG", "jpeg", 640, 480], ["jpg", "jpeg", 203, 331], ["jpeg", "jpeg", 150, 97], ["jpeg", "png", 50, 41], ["webp", "webp", 90, 120], ["png", "png", 20, 25], ["jpg", "jpeg", 45, 40]];

/** A folder `pets`, with a folder for each of two classes. Its pictures have fine detail, and where they can, transparency. */
async function writePets(t, page) {
  const paint = async ([type, columns, rows, seed]) => {
    const pen = new OffscreenCanvas(columns, rows).getContext("2d");
    const shade = (_, at) => (at % 4 === 3 ? 255 - ((at >> 2) % columns) % 97 : (seed * (at % 4) * 40 + (at >> 2) / columns + ((at * at) % 89)) % 256);
    pen.putImageData(new ImageData(Uint8ClampedArray.from({ length: 4 * columns * rows }, shade), columns), 0, 0);
    return [...new Uint8Array(await (await pen.canvas.convertToBlob({ type: `image/${type}`, quality: 0.7 })).arrayBuffer())];
  };
  const folder = join(await temporaryFolder(t), "pets");
  for (const [label, name] of ["Zebra", "ant"].entries()) {
    await mkdir(join(folder, name), { recursive: true });
    for (const [index, [ending, ...form]] of FORMS.entries()) {
      await writeFile(join(folder, name, `${index}.${ending}`), Buffer.from(await page.evaluate(paint, [...form, 1 + index + 7 * label])));
    }
    await writeFile(join(folder, name, "Thumbs.db"), "litter");
  }
  return folder;
}

/** Takes the set in the preview, which must have the digest that the command line finds. */
async function keepsAsInspected(derby, ...options) {
  const { digest } = JSON.parse((await run(process.env.DERBY_BINARY, ["data", "inspect", "--json", ...options])).stdout);
  await derby.press("Use this set");
  await eventually(async () => assert.ok((await storedKeys(derby.page)).includes(`sets/${digest}`), options.join(" ")));
}

test("pictures that are chosen, dropped or packed get the command line's digest, once the page's questions are answered", async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link);
  const [preview, problem] = ["[data-preview]", "[data-problem]"].map((selector) => derby.page.locator(selector));
  const folder = await writePets(t, derby.page);
  await derby.openTab("Data");
  await derby.choose("Choose a folder", folder);
  await derby.press("Scale to 32×32");
  await shows(preview, /pets: 12 training and 2 test images, in 2 classes · 3×32×32.*Zebra \d \+ \d.*ant \d \+ \d/s);
  await keepsAsInspected(derby, folder, "--size", "32");

  await writeFile(join(folder, "ant", "cut.jpg"), Buffer.from([0xff, 0xd8, 0xff, 0xe0, 0, 16]));
  await derby.drop(folder);
  await derby.field("Size").fill("37");
  await derby.field("Size").press("Enter");
  await derby.checkbox("Grey").check();
  await shows(problem, /pets\/ant\/cut\.jpg/);
  await derby.press("Go on without them");
  await shows(preview, /1×37×37.*cut\.jpg/s);
  await keepsAsInspected(derby, folder, "--size", "37", "--grey", "--skip-damaged");

  const archive = join(dirname(folder), "pets.tgz");
  await run("tar", ["czf", archive, "--exclude=cut.jpg", "-C", dirname(folder), "pets"]);
  await derby.drop(archive);
  await derby.press("Scale to 64×64");
  await shows(preview, /3×64×64/);
  await keepsAsInspected(derby, folder, "--size", "64", "--skip-damaged");
  assert.deepEqual(derby.errors, []);
});

test("the reading of a large file shows its progress, and can be cancelled", async (t) => {
  const derby = await Derby.open(t, (await startAgent(t)).link);
  const file = join(await temporaryFolder(t), "large.csv");
  await writeFile(file, `1${",7".repeat(784)}\n`.repeat(60_000));
  await derby.drop(file);
  const { page } = derby;
  await page.locator('progress[aria-label="Reading the files"]:not([value="0"]):not([value="0.000"])').waitFor();
  await derby.press("Cancel");
  await counts(page.locator("[data-gallery] canvas"), 100);
  await counts(page.locator("[data-preview], [data-problem]"), 0);
  assert.deepEqual(derby.errors, []);
});
