import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { Derby, SOFTWARE_GPU, THOROUGH, counts, eventually, preset, recorded, shows, startAgent, startStaticHost, temporaryFolder, withRace, writeSite } from "./harness.mjs";

test("as static files with no agent, every browser lane works", async (t) => {
  const lanes = ["browser/cpu", "browser/gpu", "browser/burn"];
  const derby = await Derby.open(t, withRace(await startStaticHost(t), await preset("softmax", 320), lanes));
  assert.equal(await derby.checkbox(/agent\/cpu.*No agent/).isDisabled(), true);
  await derby.press("Start");
  for (const lane of lanes) await derby.reaches(lane, "finished");
  assert.deepEqual(derby.errors, []);
});

test("a visitor with one lane races a recording, which says what it is and agrees with the browser", async (t) => {
  const [host, lanes] = [await startStaticHost(t), ["browser/cpu", "recording"]];
  const derby = await Derby.open(t, host, { args: ["--disable-gpu"] });
  await eventually(async () => assert.deepEqual(await derby.tickedLanes(), lanes));
  await derby.race(lanes);
  const [{ device }] = (await (await fetch(`${host}catalogue.json`)).json()).recordings;
  const label = await derby.lane("recording").locator(".device").innerText();
  assert.ok(device.name && label.includes(device.name) && label.includes(device.detail), label);
  assert.match(label, /A recording of a real run on \d{4}-\d\d-\d\d, not live/);
  for (const lane of lanes) assert.equal(await derby.figure(lane, "Losses"), "agree");

  await derby.openTab("Build");
  await derby.field("Seed").fill("77");
  assert.ok(await derby.checkbox(/^recording.*no recording of this spec/).isDisabled());
  assert.deepEqual([await derby.tickedLanes(), derby.errors], [["browser/cpu"], []]);
});

test("a recording can be paused, resumed and stopped", async (t) => {
  // The real one is over in a moment, so here it takes an hour to finish.
  const slowFinish = async (route) => {
    const events = await (await route.fetch()).json();
    events.at(-1).train_seconds += 3600;
    await route.fulfill({ json: events });
  };
  const prepare = (page) => page.route("**/recording-*.json", slowFinish);
  const derby = await Derby.open(t, withRace(await startStaticHost(t), await recorded(), ["recording"]), { prepare });
  await derby.press("Start");
  await derby.hasLoss("recording");
  for (const [button, state] of [["Pause", "paused"], ["Resume", "running"], ["Pause", "paused"], ["Stop", "cancelled"]]) {
    await derby.press(button);
    await derby.reaches("recording", state);
  }
  assert.deepEqual(derby.errors, []);
});

test("`site` leaves another site's folder alone, and writes its own again", async (t) => {
  const [theirs, ours] = [await temporaryFolder(t), await temporaryFolder(t)];
  await writeFile(join(theirs, "index.html"), "My holiday");
  await assert.rejects(writeSite(theirs, "--record", "softmax"), { code: 2, stderr: /another site's index\.html/ });
  assert.deepEqual([await readdir(theirs), await readFile(join(theirs, "index.html"), "utf8")], [["index.html"], "My holiday"]);

  for (let time = 0; time < 2; time++) await writeSite(ours, "--record", "softmax");
  const derby = await Derby.open(t, await startStaticHost(t, ours), { args: ["--disable-gpu"] });
  await derby.checkbox("browser/cpu").uncheck();
  await derby.race(["recording"]);
});

const WITHOUT_WEBGPU = [
  ["an insecure page", /needs a secure page/, { args: [...SOFTWARE_GPU, "--host-resolver-rules=MAP lan.test 127.0.0.1"] }, "lan.test"],
  ["a browser without it", /browser has no WebGPU/, { prepare: (page) => page.addInitScript(() => delete Navigator.prototype.gpu) }],
  ["no adapter", /found no adapter/, { args: ["--disable-gpu"] }],
];

for (const [cause, reason, options, host = "127.0.0.1"] of WITHOUT_WEBGPU) {
  test(`without WebGPU (${cause}) the page says why, and the CPU lane works`, async (t) => {
    const derby = await Derby.open(t, (await startStaticHost(t)).replace("127.0.0.1", host), options);
    for (const lane of ["browser/gpu", "browser/burn"]) assert.ok(await derby.checkbox(lane).and(derby.checkbox(reason)).isDisabled());
    await derby.page.getByLabel("Images", { exact: true }).selectOption("First 2,000");
    await derby.press("Start");
    await derby.reaches("browser/cpu", "finished");
    assert.equal(await derby.page.locator("[data-lane]").count(), 1);
  });
}

test("an adapter without timestamp-query runs browser/gpu, and the page says that Burn needs it", async (t) => {
  const hide = () => {
    const { get } = Object.getOwnPropertyDescriptor(GPUAdapter.prototype, "features");
    Object.defineProperty(GPUAdapter.prototype, "features", {
      get() {
        return new Set([...get.call(this)].filter((name) => name !== "timestamp-query"));
      },
    });
  };
  const prepare = async (page) => {
    await page.addInitScript(hide);
    await page.route("**/worker-*.js", async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: `(${hide})();${await response.text()}` });
    });
  };
  const derby = await Derby.open(t, withRace(await startStaticHost(t), await preset("softmax", 320), ["browser/gpu"]), { prepare });
  assert.ok(await derby.checkbox(/browser\/burn.*lacks timestamp-query/).isDisabled());
  await derby.race(["browser/gpu"]);
});

test("a software GPU is offered a subset, which it finishes", THOROUGH, async (t) => {
  const derby = await Derby.open(t, await startStaticHost(t));
  const offer = derby.page.getByRole("button", { name: /^Use the first [\d,]+ images$/ });
  assert.equal(await offer.count(), 0);
  await derby.checkbox("browser/cpu").uncheck();
  await derby.checkbox(/browser\/gpu.*Software GPU/).check();
  const [images] = (await offer.innerText()).match(/[\d,]+/);
  await offer.click();
  await shows(derby.page.getByRole("region", { name: "Race" }), new RegExp(`a subset: the first ${images} of`));
  assert.equal(await offer.count(), 0);
  await derby.race(["browser/gpu"]);
});

test("a browser without wasm SIMD is told so, and can race the agent", async (t) => {
  const prepare = (page) => page.addInitScript(() => (WebAssembly.validate = () => false));
  const derby = await Derby.open(t, (await startAgent(t)).link, { prepare, args: ["--disable-gpu"] });
  assert.ok(await derby.checkbox(/browser\/cpu.*too old for WebAssembly SIMD/).isDisabled());
  await derby.field("Images").selectOption("First 2,000");
  await derby.race(["agent/cpu"]);
  await shows(derby.panel, /too old for WebAssembly SIMD/);
  assert.deepEqual([derby.page.workers(), derby.errors], [[], []]);
});

test("the page is usable within 1 MB, and the rest arrives behind a progress bar", async (t) => {
  const requests = [];
  // What the first screen fetches for its guesses is held back, since the page must be usable without it.
  const later = /\/(cpu-|mnist-t10k-)/;
  let letThrough;
  const isCounted = new Promise((resolve) => (letThrough = resolve));
  const prepare = async (page) => {
    page.on("request", (request) => later.test(request.url()) || requests.push(request));
    await page.route(later, (route) => isCounted.then(() => route.continue()));
  };
  const derby = await Derby.open(t, (await startAgent(t)).link, { prepare });
  await counts(derby.page.locator(".gallery canvas"), 20);
  await counts(derby.page.locator("[data-column]"), 5);
  const sizes = await Promise.all(requests.map(async (request) => (await request.sizes()).responseBodySize));
  const total = sizes.reduce((sum, size) => sum + size);
  t.diagnostic(`${total} bytes in ${requests.length} requests`);
  assert.ok(total > 50_000 && total < 1_000_000, `${total} bytes`);
  letThrough();

  await derby.field("Images").selectOption("All");
  await derby.page.route("**/mnist-train-29-*", () => {});
  await derby.press("Start");
  await derby.page.getByRole("progressbar", { name: "Download" }).and(derby.page.locator('[value^="0.9"]')).waitFor();
  await derby.press("Stop");
  await derby.reaches("browser/cpu", "cancelled");
});

test("the agent serves files compressed and cacheable", async (t) => {
  const { origin } = await startAgent(t);
  const index = await fetch(origin);
  const html = await index.text();
  assert.equal(index.headers.get("cache-control"), "no-cache");
  assert.match(index.headers.get("content-security-policy"), /script-src 'self' 'wasm-unsafe-eval';/);
  assert.equal((await fetch(origin, { headers: { "if-none-match": index.headers.get("etag") } })).status, 304);

  const [name] = html.match(/page-\w+\.wasm/);
  for (const [accepted, encoding] of [["gzip, br", "br"], ["gzip, br;q=0", "gzip"], ["identity", null]]) {
    const response = await fetch(`${origin}/${name}`, { headers: { "accept-encoding": accepted } });
    assert.equal(response.headers.get("content-encoding"), encoding);
    assert.match(response.headers.get("cache-control"), /immutable/);
    assert.ok(Buffer.from(await response.arrayBuffer()).equals(await readFile(join(process.env.DERBY_SITE, name))));
  }
  assert.equal((await fetch(`${origin}/Cargo.toml`)).status, 404);
});
