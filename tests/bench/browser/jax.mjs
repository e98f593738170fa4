// One run of the peer jax-js, in a worker of a browser of its own, as a lane has.
import { randomBytes, randomInt } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { openBlankPage } from "./blank-page.mjs";
import { withMeter } from "./meter.mjs";
import { outcome, scoped, SETTLE_MS } from "./runs.mjs";

const PACKAGE = new URL("../../../node_modules/@jax-js/jax/", import.meta.url);
const MNIST = new URL("../../../assets/mnist/", import.meta.url);

export async function jaxName() {
  return `jax-js ${JSON.parse(await readFile(new URL("package.json", PACKAGE))).version}`;
}

/** The spec's training images: MNIST's first, or noise of a synthetic set's shape. */
async function setOf({ synthetic, train_limit: images }) {
  if (synthetic) {
    const { shape, classes } = synthetic;
    const labels = Array.from({ length: images }, () => randomInt(classes));
    return { shape, classes, labels, pixels: randomBytes(shape.reduce((a, b) => a * b, images)) };
  }
  const idx = async (name, header, size) => gunzipSync(await readFile(new URL(name, MNIST))).subarray(header, header + images * size);
  const labels = [...(await idx("train-labels-idx1-ubyte.gz", 8, 1))];
  return { shape: [1, 28, 28], classes: 10, labels, pixels: await idx("train-images-idx3-ubyte.gz", 16, 28 * 28) };
}

async function files(pixels) {
  const served = { "/worker.js": withMeter(await readFile(new URL("jax-worker.mjs", import.meta.url), "utf8")), "/pixels": pixels };
  for (const name of await readdir(new URL("dist", PACKAGE))) served[`/jax/${name}`] = await readFile(new URL(`dist/${name}`, PACKAGE));
  return served;
}

/** Runs in the page. */
async function eventsOfWorker({ spec, set }) {
  const pixels = new Uint8Array(await (await fetch("/pixels")).arrayBuffer());
  const worker = new Worker("/worker.js", { type: "module" });
  const events = [];
  return new Promise((resolve, reject) => {
    worker.onerror = ({ message }) => reject(new Error(message ?? "The worker of jax-js did not load."));
    worker.onmessage = ({ data }) => {
      if (data.failure) return reject(new Error(data.failure));
      events.push(JSON.parse(data));
      if (events.at(-1).type === "finished") resolve(events);
    };
    worker.postMessage({ spec, set: { ...set, pixels } }, [pixels.buffer]);
  });
}

/** The spec's `train_limit` must be a whole number of batches. `prepare` gets the page before the worker starts. */
export function trainInJax(spec, { args, prepare }) {
  return scoped(async (scope) => {
    const { pixels, ...set } = await setOf(spec.data);
    const page = await openBlankPage(scope, args, await files(pixels));
    await prepare(page);
    await sleep(SETTLE_MS);
    return outcome(await page.evaluate(eventsOfWorker, { spec, set }), page.context().browser());
  });
}
