// One browser lane's run. From the page come `load`, then `run`, and perhaps `pause`, `step`, `resume`, `amend`, `cue` or `stop`.
// To the page go the run's events as JSON text, `{snapshots, weights}` before each that names snapshots, `{digest, weights}` before the last,
// or `{failure}` if the run cannot close itself. Each `{checkpoint, digest, step}` is answered with `saved`.
import { lead, openFollowers } from "./followers.js";
import { describeHost } from "./host.js";
import { probeWebGpu } from "./webgpu.js";

/** @type {Promise<{default: Function, run: Function}>} */
let engine;
/** The lane's other workers. @type {Worker[]} */
let followers = [];
let stopRequested = false;
/** While paused, the single steps still to take. @type {number | undefined} */
let steps;
/** The latest amendment as JSON, until the loop takes it. @type {string | undefined} */
let amendment;
/** A split's cues as JSON, until the lab takes them. @type {string[]} */
const cues = [];
let isSaving = false;
let wake = () => {};

/** @param {string} message */
self.reportFailure = (message) => postMessage({ failure: message });

/** @param {unknown} error */
function crashed(error) {
  // An allocation that fails in wasm traps with no message of its own.
  const cure = error instanceof WebAssembly.RuntimeError ? "If memory ran out, use a smaller net or batch." : "";
  self.reportFailure(`${error?.message ?? error} ${cure}`.trim());
}

// Hidden tabs throttle timers, but not messages.
const loopback = new MessageChannel();

/**
 * Lets the page's messages in, and gives the training loop its next order.
 * @param {boolean} mayWait While paused, wait for an order to do something.
 * @returns {Promise<"stop" | "continue" | "step" | "pause">}
 */
async function order(mayWait) {
  await new Promise((resolve) => {
    loopback.port1.onmessage = resolve;
    loopback.port2.postMessage(null);
  });
  while (mayWait && steps === 0 && !stopRequested && !amendment) await new Promise((resolve) => (wake = resolve));
  if (stopRequested) return "stop";
  if (steps === undefined) return "continue";
  return steps === 0 ? "pause" : "step";
}

/**
 * The browser unzips several times as fast as wasm. What it cannot unzip is left to the engine, which says why.
 * @param {Uint8Array} piece
 */
async function unzipped(piece) {
  try {
    return new Uint8Array(await new Response(new Response(piece).body.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer());
  } catch {
    return piece;
  }
}

/**
 * @param {{wasm: Uint8Array, spec: string, experiment?: string, device: string, gpu: boolean, snapshots?: boolean, train: Uint8Array[], test: Uint8Array[], pack?: Blob, init?: Blob, checkpoints?: boolean, checkpoint?: Blob, reported?: string}} job
 */
async function run({ wasm, gpu, ...job }) {
  const module = await engine;
  const began = performance.now();
  if (gpu) {
    // The browser can change adapters after a crash, so the lane is named by the one that it gets now.
    const adapter = await probeWebGpu();
    if ("problem" in adapter) throw new Error(adapter.problem);
    job.device = JSON.stringify({ ...JSON.parse(job.device), ...adapter, hardware: adapter.software ? "cpu" : "gpu" });
  }
  const compiled = await WebAssembly.compile(wasm);
  await module.default({ module_or_path: compiled });
  const bytes = async (blob) => blob && new Uint8Array(await blob.arrayBuffer());
  await module.run({
    ...job,
    host: JSON.stringify(describeHost()),
    pack: await bytes(job.pack),
    init: await bytes(job.init),
    checkpoint: await bytes(job.checkpoint),
    lead: () => (followers.length > 0 ? lead(followers, compiled, job.spec) : undefined),
    order,
    tookStep: () => (steps &&= steps - 1),
    keep: (digest, weights) => postMessage({ digest, weights: new Blob([weights]) }),
    keepSnapshots: (snapshots, weights) => postMessage({ snapshots, weights: new Blob([weights]) }),
    async saveCheckpoint(step, digest, checkpoint) {
      isSaving = true;
      postMessage({ checkpoint: new Blob([checkpoint]), digest, step });
      while (isSaving && !stopRequested) await new Promise((resolve) => (wake = resolve));
    },
    takeAmendment() {
      const taken = amendment;
      amendment = undefined;
      return taken;
    },
    async takeCue() {
      while (cues.length === 0) await new Promise((resolve) => (wake = resolve));
      return cues.shift();
    },
    async unzip() {
      [this.train, this.test] = await Promise.all([this.train, this.test].map((pieces) => Promise.all(pieces.map(unzipped))));
    },
    emit: (event) => postMessage(event),
    secondsSoFar: () => (performance.now() - began) / 1000,
  });
}

self.onerror = (_message, _source, _line, _column, error) => crashed(error);
self.onunhandledrejection = ({ reason }) => crashed(reason);
self.onmessage = ({ data }) => {
  if (data.type === "load") engine = import(new URL(data.glue, location.href));
  if (data.type === "load") followers = openFollowers(data.workers - 1, data.glue);
  if (data.type === "run") run(data);
  if (data.type === "stop") stopRequested = true;
  if (data.type === "amend") amendment = data.amendment;
  if (data.type === "saved") isSaving = false;
  if (data.type === "cue") cues.push(data.cue);
  if (data.type === "resume") steps = undefined;
  if (data.type === "pause" || data.type === "step") steps = (steps ?? 0) + (data.type === "step");
  wake();
};
