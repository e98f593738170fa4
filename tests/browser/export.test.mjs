// Links, race files, tables and pictures.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";
import { CPU_LANES, Derby, counts, eventually, preset, sample, shows, startAgent, startStaticHost, withRace } from "./harness.mjs";

test("a copied link restores the spec and the lanes in another browser, and holds no token", async (t) => {
  const { link } = await startAgent(t);
  const derby = await Derby.open(t, link);
  await derby.openTab("Build");
  await derby.field("Seed").fill("77");
  await derby.checkbox("browser/gpu").check();
  await derby.openTab("Race");
  const copied = await derby.copy("Copy link");
  assert.ok(!copied.includes("token") && !copied.includes(link.split("token=")[1]), copied);

  const other = await Derby.open(t, copied);
  for (const each of [derby, other]) await each.openTab("Build");
  assert.deepEqual(await other.spec(), await derby.spec());
  assert.deepEqual(await other.tickedLanes(), ["browser/cpu", "browser/gpu", "agent/cpu"]);
  assert.equal(await other.page.locator('[data-contact="connected"]').count(), 0);
});

test("taking a race away", async (t) => {
  const derby = await Derby.withAgent(t, await preset("softmax", 1280), CPU_LANES);
  await derby.race(CPU_LANES);
  const file = await derby.save("Save race");
  const race = JSON.parse(file.buffer);

  await t.test("its file opens in another browser, and replays to the same end", async (t) => {
    assert.deepEqual([race.format, race.version], ["digit-derby-race", 1]);
    const other = await Derby.open(t, await startStaticHost(t));
    await other.openTab("History");
    await other.choose("Import a race", file.name, file.buffer);
    const looks = async (each) => [await each.page.locator("[data-verdict]").innerText(), await each.figure("agent/cpu", "Time"), ...(await Promise.all(CPU_LANES.map((lane) => each.curve(lane))))];
    await eventually(async () => assert.deepEqual(await looks(other), await looks(derby)));
    await other.press("Replay");
    await shows(other.status, /A replay of softmax/);
    await other.button("Replay").waitFor();
    assert.deepEqual(await looks(other), await looks(derby));
    assert.deepEqual(JSON.parse((await other.save("Save race")).buffer), race);
    await counts(other.page.locator("[data-race]"), 1);
    assert.deepEqual(other.errors, []);
  });

  await t.test("its CSV has a row for each step of each lane", async () => {
    const { name, buffer } = await derby.save("Save CSV");
    const [header, ...rows] = buffer.toString().trim().split("\r\n").map((row) => row.split(","));
    assert.match(name, /\.csv$/);
    assert.deepEqual(header, ["race", "lane", "step", "seconds", "loss", "test_loss", "test_accuracy"]);
    for (const { lane, events } of race.lanes) {
      const own = rows.filter((row) => row[1] === `"${lane}"`);
      assert.deepEqual(own.map((row) => Number(row[4])), events.flatMap((event) => event.losses ?? []));
      assert.equal(Number(own.at(-1)[6]), events.findLast(({ type }) => type === "evaluated").correct / 100);
    }
  });

  await t.test("its charts are PNG images in the lanes' colours", async () => {
    for (const chart of ["loss", "accuracy"]) {
      const { name, buffer } = await derby.save(`Save ${chart} chart`);
      assert.deepEqual([name, buffer.toString("latin1", 1, 4)], [`${chart}-chart.png`, "PNG"]);
      const coloured = await derby.page.evaluate(async (bytes) => {
        const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
        const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
        pen.drawImage(image, 0, 0);
        // Above the legend, which has the colours too.
        const { data } = pen.getImageData(0, 0, image.width, 0.75 * image.height);
        const colour = getComputedStyle([...document.querySelectorAll(".legend .line")].at(-1)).stroke.match(/\d+/g);
        return data.filter((_, at) => at % 4 === 0 && colour.every((part, offset) => Math.abs(data[at + offset] - part) < 3)).length;
      }, [...buffer]);
      assert.ok(coloured > 30, `${coloured} pixels of the ${chart} chart`);
    }
    assert.deepEqual(derby.errors, []);
  });
});

test("a broken race file is explained and not kept, and a dropped one of version 1 opens", async (t) => {
  const derby = await Derby.open(t, await startStaticHost(t));
  const text = await readFile(sample("race-v1.json"), "utf8");
  await derby.openTab("History");
  for (const [contents, words] of [
    [text.slice(0, 3000), /no race file, or is cut short/],
    ["<!doctype html><h1>Log in</h1>", /no race file/],
    ["null", /no race file/],
    [JSON.stringify({ ...JSON.parse(text), version: 2 }), /version 2.*upgrade/],
    [JSON.stringify({ ...JSON.parse(text), lanes: [7] }), /no race file/],
  ]) {
    await derby.choose("Import a race", "race.json", contents);
    await shows(derby.page.getByRole("alert"), words);
    await derby.press("Dismiss");
  }
  await derby.drop(sample("race-v1.json"));
  await shows(derby.status, /No winner: second and first are within the noise/);
  assert.equal(await derby.figure("first", "Accuracy"), "15.00%");
  await derby.entry("every-layer").waitFor();
  assert.deepEqual([await derby.page.locator("[data-race]").count(), derby.errors], [1, []]);
});

test("a name that looks like markup or a formula stays text in the page and the CSV", async (t) => {
  const name = '=1+1,"<script>alert(1)</script><img src=x>';
  const derby = await Derby.open(t, withRace((await startAgent(t)).link, await preset("softmax", 128, { name }), ["agent/cpu"]));
  for (let race = 0; race < 2; race++) await derby.race(["agent/cpu"]);
  await derby.openTab("History");
  await counts(derby.entry(name), 2);
  await derby.entry(name).last().getByLabel("Overlay").click();
  for (const place of [".saying", ".legend", ".differences", ".agents"]) await derby.page.locator(place, { hasText: "<script>alert(1)" }).first().waitFor();
  assert.equal(await derby.page.locator("main script, img").count(), 0);
  const csv = await derby.save("Save CSV");
  assert.ok(csv.buffer.toString().split("\r\n")[1].startsWith(`"'=1+1,""<script>alert(1)</script><img src=x>","agent/cpu",1,`));
  await derby.openTab("Build");
  await shows(derby.page.locator(".about"), /<script>alert\(1\)/);
  assert.match(csv.name, /^[\w-]+\.csv$/);
  assert.deepEqual(derby.errors, []);
});
