// Classes that are filled from the webcam, a phone's camera or the pad.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CPU_LANES, Derby, counts, eventually, shows, startAgent, freePort, temporaryFolder } from "./harness.mjs";
import { cutOff, overflow, violations } from "./inspections.mjs";
import { CLASSROOM } from "./room.mjs";

const card = (derby, name) => derby.page.locator(`[data-collected=${JSON.stringify(name)}]`);
const collected = async (derby, name) => parseInt(await card(derby, name).locator("small").innerText());

async function rename(derby, old, name) {
  await derby.field(`Name of ${old}`).fill(name);
  await derby.field(`Name of ${old}`).press("Enter");
  await card(derby, name).waitFor();
}

/** Presses the button, and gives each lane's last evaluation. */
async function train(derby, lanes) {
  await derby.press("Train on these");
  for (const lane of lanes) await derby.reaches(lane, "finished");
  return (await derby.runs()).map((events) => events.findLast(({ type }) => type === "evaluated")).filter(Boolean);
}

/** A film of noise for Chromium's fake camera, in which no two frames are alike. */
async function writeFilm(t) {
  const path = join(await temporaryFolder(t), "film.y4m");
  const frame = (number) => [Buffer.from("FRAME\n"), Buffer.from(Array.from({ length: 96 * 64 * 1.5 }, (_, at) => 96 + ((at * at + 31 * number * at) % 61)))];
  await writeFile(path, Buffer.concat([Buffer.from("YUV4MPEG2 W96 H64 F10:1 Ip A1:1 C420jpeg\n"), ...Array.from({ length: 20 }, (_, number) => frame(number)).flat()]));
  return path;
}

test("the webcam records while a button is held, loses nothing at a reload, and goes off out of view", async (t) => {
  const args = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", `--use-file-for-fake-video-capture=${await writeFilm(t)}`];
  const derby = await Derby.open(t, (await startAgent(t)).link, { args });
  const { page } = derby;
  const reaches = (name, count) => eventually(async () => assert.ok((await collected(derby, name)) >= count));
  await derby.openTab("Data");
  await derby.press("Use a camera");
  await rename(derby, "Class 1", "<b>mug</b>");
  await derby.button("Hold to record <b>mug</b>").hover();
  await page.mouse.down();
  await reaches("<b>mug</b>", 6);
  await page.mouse.up();
  assert.ok(await derby.button("Train on these").isDisabled());
  await derby.button("Hold to record Class 2").focus();
  await page.keyboard.down("Space");
  await reaches("Class 2", 5);
  await page.keyboard.up("Space");
  await counts(page.locator("button.recording"), 0);
  const mugs = await collected(derby, "<b>mug</b>");
  await derby.press("Remove picture 2 of <b>mug</b>");
  await derby.press("Undo");
  await derby.press("Remove picture 1 of <b>mug</b>");
  await derby.press("Dismiss");
  assert.deepEqual(await violations(page), []);
  for (const width of [390, 1366]) {
    await page.setViewportSize({ width, height: 768 });
    assert.deepEqual([...(await overflow(page)), ...(await cutOff(page))], []);
  }

  const stream = await page.locator("#camera").evaluateHandle((video) => video.srcObject);
  await derby.openTab("History");
  await eventually(async () => assert.equal(await stream.evaluate(({ active }) => active), false));
  await derby.reload();
  await derby.openTab("Data");
  await derby.press("Use a camera");
  assert.equal(await collected(derby, "<b>mug</b>"), mugs - 1);
  assert.ok(await derby.button("Train on these").isEnabled());
  assert.deepEqual(derby.errors, []);
});

/** JPEGs of a disc or a cross, of any colour, size and place, on any ground. Only the shape tells them apart. */
async function photos(page, shape, count) {
  const paint = async ([shape, count]) => {
    let seed = shape.length;
    const random = (low, high) => low + ((seed = (seed * 48271) % 2147483647) % 1000) * ((high - low) / 1000);
    const painted = [];
    while (painted.length < count) {
      const pen = new OffscreenCanvas(240, 180).getContext("2d");
      Object.assign(pen, { fillStyle: `hsl(${random(0, 360)} 30% ${random(65, 85)}%)` }).fillRect(0, 0, 240, 180);
      const [x, y, radius] = [random(100, 140), random(72, 108), random(40, 60)];
      pen.fillStyle = `hsl(${random(0, 360)} 70% 30%)`;
      if (shape === "disc") pen.arc(x, y, 0.8 * radius, 0, 7);
      else for (const [across, down] of [[radius, 12], [12, radius]]) pen.rect(x - across, y - down, 2 * across, 2 * down);
      pen.fill();
      painted.push([...new Uint8Array(await (await pen.canvas.convertToBlob({ type: "image/jpeg" })).arrayBuffer())]);
    }
    return painted;
  };
  return (await page.evaluate(paint, [shape, count])).map((bytes, index) => ({ name: `${index}.jpg`, mimeType: "image/jpeg", buffer: Buffer.from(bytes) }));
}

test("on plain http a phone fills classes with photos, and the net learns them from some dozens", async (t) => {
  const port = await freePort();
  const agent = await startAgent(t, { port, options: ["--public-url", `http://class.test:${port}/`] });
  const link = `http://class.test:${port}/${new URL(agent.link).hash}&lanes=browser/cpu`;
  const derby = await Derby.open(t, link, { args: CLASSROOM, context: { isMobile: true, hasTouch: true, viewport: { width: 390, height: 800 } } });
  await derby.openTab("Data");
  await derby.press("Use a camera");
  await shows(derby.page.locator(".collection"), /no webcam to a page on plain http/);
  assert.ok(await derby.field("Take a photo of Class 1").isVisible());
  assert.equal(await derby.field("Take a photo of Class 1").getAttribute("capture"), "environment");
  const [first, ...discs] = await photos(derby.page, "disc", 30);
  await derby.field("Take a photo of Class 1").setInputFiles(first);
  await derby.field("Add pictures of Class 1").setInputFiles(discs);
  await shows(card(derby, "Class 1"), /30 pictures/);
  await derby.field("Add pictures of Class 2").setInputFiles([...(await photos(derby.page, "cross", 30)), { ...first, name: "0.heic", buffer: Buffer.from("none") }]);
  await shows(derby.notice, /cannot read 0\.heic as a picture/);
  await shows(card(derby, "Class 2"), /30 pictures/);
  const [{ correct, total }] = await train(derby, ["browser/cpu"]);
  assert.ok(total === 12 && correct >= 11, `${correct} of ${total}`);
  assert.deepEqual(derby.errors, []);
});

test("drawings become a set that every lane learns", async (t) => {
  const derby = await Derby.open(t, `${(await startAgent(t)).link}&lanes=${CPU_LANES}`);
  await derby.openTab("Data");
  await derby.press("Draw the classes");
  await derby.press("Add the drawing to Class 1");
  await shows(derby.notice, /Draw something on the pad first/);
  await rename(derby, "Class 1", "hill");
  await rename(derby, "Class 2", "valley");
  for (const turn of [0, 1, 2, 3, 4]) {
    for (const [name, ends, middle] of [["hill", 22, 6], ["valley", 6, 22]]) {
      await derby.draw([[4 + turn, ends], [11 + ((3 * turn) % 7), middle], [24, ends - turn]]);
      await derby.press(`Add the drawing to ${name}`);
    }
  }
  const ends = await train(derby, CPU_LANES);
  assert.deepEqual(ends.map(({ correct, total }) => [correct, total]), [[2, 2], [2, 2]]);
  await derby.openTab("Data");
  await derby.press("Close");
  await shows(derby.page.locator("[data-gallery]"), /“my drawings”.*8 training and 2 test images.*hill 4 \+ 1.*valley 4 \+ 1/s);
  assert.deepEqual(derby.errors, []);
});
