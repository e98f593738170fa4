// A further worker of a browser/cpu lane. From the leader come `load`, then `run`, and then the link's buffers.
// Its errors reach the leader as the worker's `error` event, and a panic as `{failure}`.
import { Link } from "./link.js";

/** @type {Promise<{default: Function, follow: Function}>} */
let engine;

/** @param {{wasm: WebAssembly.Module, spec: string, rank: number, ports: (MessagePort | undefined)[]}} job */
async function run({ wasm, spec, rank, ports }) {
  // The link listens at once, since the others may send while the engine loads.
  const link = new Link(rank, [self, ...ports]);
  const module = await engine;
  await module.default({ module_or_path: wasm });
  await module.follow(spec, link);
}

/** @param {string} message */
self.reportFailure = (message) => postMessage({ failure: message });

self.onunhandledrejection = ({ reason }) => reportError(reason);
self.onmessageerror = () => reportError(new Error("a message to it was lost"));
self.onmessage = ({ data }) => {
  if (data.type === "load") engine = import(new URL(data.glue, location.href));
  if (data.type === "run") run(data);
};
