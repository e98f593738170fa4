// One run of the peer jax-js, in a worker of a browser of its own, as a lane has.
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

async function files(images) {
  const idx = async (name, header, size) => gunzipSync(await readFile(new URL(name, MNIST))).subarray(header, header + images * size);
  const served = {
    "/worker.js": withMeter(await readFile(new URL("jax-worker.mjs", import.meta.url), "utf8")),
    "/pixels": await idx("train-images-idx3-ubyte.gz", 16, 28 * 28),
    "/labels": await idx("train-labels-idx1-ubyte.gz", 8, 1),
  };
  for (const name of await readdir(new URL("dist", PACKAGE))) served[`/jax/${name}`] = await readFile(new URL(`dist/${name}`, PACKAGE));
  return served;
}

/** Runs in the page. */
async function eventsOfWorker(spec) {
  const [pixels, labels] = await Promise.all(["/pixels", "/labels"].map(async (path) => new Uint8Array(await (await fetch(path)).arrayBuffer())));
  const worker = new Worker("/worker.js", { type: "module" });
  const events = [];
  return new Promise((resolve, reject) => {
    worker.onerror = ({ message }) => reject(new Error(message ?? "The worker of jax-js did not load."));
    worker.onmessage = ({ data }) => {
      if (data.failure) return reject(new Error(data.failure));
      events.push(JSON.parse(data));
      if (events.at(-1).type === "finished") resolve(events);
    };
    worker.postMessage({ spec, pixels, labels }, [pixels.buffer, labels.buffer]);
  });
}

/** The spec's `train_limit` must be a whole number of batches. */
export function trainInJax(spec, args) {
  return scoped(async (scope) => {
    const page = await openBlankPage(scope, args, await files(spec.data.train_limit));
    await sleep(SETTLE_MS);
    return outcome(await page.evaluate(eventsOfWorker, spec), page.context().browser());
  });
}
