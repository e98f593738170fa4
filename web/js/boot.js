// Starts the page, and gives it the few browser features that Rust has no stable bindings for.
import init, { start } from "./page.js";
import { diagnose } from "./diagnose.js";
import { probeWebGpu } from "./webgpu.js";

/** The smallest module that needs SIMD: one function that returns a vector of zeros. */
const SIMD_MODULE = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11];

let wantedAwake = false;
/** @type {Promise<WakeLockSentinel | undefined> | undefined} */
let wakeLock;

/** The browser drops the lock whenever the tab is hidden, and may refuse it; a race goes on either way. */
function renewWakeLock() {
  wakeLock?.then((lock) => lock?.release());
  wakeLock = wantedAwake && !document.hidden ? navigator.wakeLock?.request("screen").catch(() => undefined) : undefined;
}

/** @param {boolean} wanted */
function keepAwake(wanted) {
  wantedAwake = wanted;
  renewWakeLock();
}

/**
 * @param {string} name
 * @param {string} json
 */
function saveFile(name, json) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const root = document.getElementById("app");
document.addEventListener("visibilitychange", renewWakeLock);
try {
  const [manifest] = await Promise.all([
    fetch("./manifest.json").then((response) => response.text()),
    init({ module_or_path: "./page.wasm" }),
  ]);
  root.replaceChildren();
  start(root, {
    manifest,
    hasSimd: WebAssembly.validate(new Uint8Array(SIMD_MODULE)),
    probeWebGpu: async () => JSON.stringify(await probeWebGpu()),
    keepAwake,
    diagnose,
    saveFile,
  });
} catch (error) {
  const message = `Digit Derby did not load (${error.message}). Reload the page, or use a current browser with WebAssembly switched on.`;
  root.replaceChildren(Object.assign(document.createElement("p"), { className: "boot", textContent: message }));
}
