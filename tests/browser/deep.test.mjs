// Residual nets, augmentation, and runs that are long or too large.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, conformanceCase, counts, eventually, preset, shows, startAgent, withRace } from "./harness.mjs";
import { cutOff, overflow, violations } from "./inspections.mjs";

const LANE = "browser/cpu";

/** The page alone, without its agent's token. */
async function open(t, spec, options) {
  const derby = await Derby.open(t, withRace(`${(await startAgent(t)).origin}/`, spec, [LANE]), options);
  return { derby, page: derby.page, layer: (path) => derby.page.locator(`[data-layer="${path}"] > .layer`) };
}

test("a residual block is built with the controls, shows a nested error in its place, and races", async (t) => {
  const { derby, page, layer } = await open(t, await preset("softmax", 128));
  await derby.openTab("Build");
  for (const kind of ["conv2d", "residual", "global_avg_pool"]) {
    await derby.field("New layer").selectOption(kind);
    await derby.press("Add layer");
  }
  await shows(layer("1"), /→ 8×26×26\s+1,168 parameters/);
  await derby.field("Layer 1.layers.1").selectOption("gelu");
  await derby.field("bias of layer 1.layers.2").uncheck();
  await shows(layer("1.layers.2"), /576 parameters/);
  await derby.field("stride of layer 1.layers.0").fill("2");
  await shows(layer("1").locator(".problem"), /8×13×13.*8×26×26/);
  await derby.press("Add to the shortcut of layer 1");
  await derby.field("Layer 1.shortcut.0").selectOption("avg_pool");
  await derby.field("padding of layer 1.shortcut.0").fill("5");
  await shows(layer("1.shortcut.0").locator(".problem"), /over half of `size`/);
  await counts(page.locator("[data-layer] .problem"), 1);
  await derby.field("padding of layer 1.shortcut.0").fill("");

  await derby.checkbox("Name the layers").check();
  await derby.field("name of layer 0").fill("<b>stem</b>");
  await derby.checkbox("Name the layers").uncheck();
  await shows(layer("0"), /<b>stem<\/b>/);
  await derby.field("Schedule").selectOption("linear");
  await derby.field("Warm-up steps").fill("1");
  await derby.field("Label smoothing").fill("0.1");
  await derby.reload();
  await derby.race([LANE]);
  const { spec, parameters } = (await derby.runs())[0][0];
  assert.deepEqual(
    [parameters, spec.layers[0].name, spec.layers[1].layers[1].type, spec.schedule, spec.label_smoothing],
    [80 + 584 + 576 + 90, "<b>stem</b>", "gelu", { type: "linear", warmup_steps: 1 }, 0.1],
  );
  await derby.openTab("Inside");
  await derby.draw([[14, 4], [14, 24]]);
  await shows(page.locator(".activations"), /1\.layers\.1 gelu.*1\.shortcut\.0 avg_pool.*1 residual.*2 global_avg_pool: 8 values/s);
  assert.deepEqual(derby.errors, []);
});

test("resnet50 comes folded, fits a phone, and is said to be too large or slow before Start", async (t) => {
  const { derby, page, layer } = await open(t, await preset("softmax", undefined, { data: {} }));
  await counts(page.locator("[data-estimate], [data-shortfall]"), 0);
  await derby.field("Preset").selectOption("resnet50");
  await derby.openTab("Build");
  await shows(page.locator("[data-totals]"), /^25,557,032 parameters/);
  await counts(page.locator("[data-layer]"), 39);
  await page.locator('[data-layer="4"] summary').press("Enter");
  await shows(layer("4.shortcut.0"), /→ 256×56×56.*layer1\.0\.downsample\.0/s);

  await derby.field("Batch size").fill("256");
  await shows(page.locator("[data-shortfall]"), /not fit browser\/cpu: a batch of 256 needs about [\d.]+ GiB.*room for 2\.0 GiB.*largest batch/);
  assert.deepEqual(await violations(page), []);
  for (const width of [1366, 390]) {
    await page.setViewportSize({ width, height: 768 });
    assert.deepEqual([...(await overflow(page)), ...(await cutOff(page))], []);
  }
  await page.getByRole("button", { name: "Use a batch of" }).click();
  await shows(page.locator("[data-estimate]"), /^Estimated time: about .* on browser\/cpu, at .* a step \(a guess/);
  await counts(page.locator("[data-shortfall]"), 0);
  assert.deepEqual(derby.errors, []);
});

test("a synthetic set downloads no images, Stop ends a long step, and the next estimate is from this lane", async (t) => {
  const fetched = [];
  const prepare = (page) => page.on("request", (request) => fetched.push(request.url()));
  const data = { synthetic: { shape: [3, 64, 64], classes: 2, train: 8, test: 2 } };
  const convolution = { type: "conv2d", channels: 64, kernel: 7, padding: 3 };
  const layers = [convolution, convolution, convolution, { type: "global_avg_pool" }, { type: "flatten" }, { type: "linear", units: 2 }];
  const { derby, page } = await open(t, await conformanceCase("colour-oblong", { data, layers, batch_size: 8, epochs: 999 }), { prepare });
  await derby.press("Start");
  await derby.reaches(LANE, "running");
  await derby.press("Stop");
  await derby.reaches(LANE, "cancelled");
  assert.deepEqual((await derby.runs())[0].map(({ type }) => type), ["started"], "the page waited for the step");
  await eventually(() => assert.deepEqual(derby.laneWorkers(), []));

  await derby.openTab("Build");
  await derby.field("Batch size").fill("1");
  await derby.press("Start");
  await derby.advances(LANE);
  await derby.press("Stop");
  await shows(page.locator("[data-estimate]"), /from its earlier races/);
  assert.deepEqual(fetched.filter((url) => /\/(train|t10k)[^/]*$/.test(url)), []);
});

test("the preview shows MNIST's first images shifted, cut and mirrored", async (t) => {
  const { derby } = await open(t, await preset("softmax", 128));
  const tiles = (label) =>
    derby.field(label).locator("canvas").evaluateAll((all) =>
      all.map((canvas) => Array.from({ length: canvas.height }, (_, row) => [...canvas.getContext("2d").getImageData(0, row, canvas.width, 1).data].filter((_, at) => at % 4 === 0))),
    );
  await derby.openTab("Build");
  await derby.checkbox("Flip").check();
  await derby.field("Training image 0").waitFor();
  const [image] = await tiles("Training image 0");
  const sights = (await tiles("Training image 0, augmented")).map(String);
  assert.deepEqual(new Set(sights), new Set([String(image), String(image.map((row) => row.toReversed()))]));

  await derby.checkbox("Flip").uncheck();
  await derby.field("Crop").fill("20");
  await counts(derby.field("Training image 0, augmented").locator('canvas[width="20"]'), 5);
  const shifts = Array.from({ length: 81 }, (_, at) => String(image.slice(Math.floor(at / 9)).slice(0, 20).map((row) => row.slice(at % 9).slice(0, 20))));
  const places = (await tiles("Training image 0, augmented")).map((window) => shifts.indexOf(String(window)));
  assert.ok(!places.includes(-1) && new Set(places).size > 1, String(places));
  await shows(derby.panel, /Each image, of 1×20×20 values/);
  assert.deepEqual(derby.errors, []);
});
