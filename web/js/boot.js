// Starts the page, and gives it the few browser features that Rust has no stable bindings for.
import init, { start } from "./page.js";
import { camera } from "./camera.js";
import { diagnose } from "./diagnose.js";
import { copyText, filesOf, pixelsOf, saveChart, saveFile, splitRace } from "./files.js";
import { database } from "./database.js";
import { Studio } from "./studio.js";
import { tabs } from "./tabs.js";
import { probeWebGpu } from "./webgpu.js";

/** The smallest module that needs SIMD: one function that returns a vector of zeros. */
const SIMD_MODULE = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11];

/** The same for relaxed SIMD: the function returns the fused multiply-add of three such vectors. */
const RELAXED_SIMD_MODULE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 19, 1, 17, 0, 65, 0, 253, 15, 65, 0, 253, 15, 65, 0, 253, 15, 253, 133, 2, 11,
];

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

/** Lets the browser draw and take input. Hidden tabs throttle timers, but not messages. */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = () => resolve(port1.close())));
}

/** For a workshop's teacher. A browser names no processor. */
function computer() {
  const first = (names) => Object.entries(names).find(([sign]) => navigator.userAgent.includes(sign))?.[1];
  const browser = first({ Edg: "Edge", Firefox: "Firefox", FxiOS: "Firefox", Chrome: "Chrome", CriOS: "Chrome", Safari: "Safari" });
  const system = first({ Android: "Android", iPhone: "iPhone", iPad: "iPad", CrOS: "ChromeOS", Windows: "Windows", Mac: "macOS", Linux: "Linux" });
  return `${navigator.hardwareConcurrency ?? "?"} cores, ${browser ?? "a browser"} on ${system ?? "an unknown system"}`;
}

/** Has the lane and the studio both use the CPU engine's relaxed build, so that the other is never downloaded. */
function withRelaxedSimd({ relaxed, ...manifest }) {
  return { ...manifest, cpu: relaxed, studio: { ...manifest.studio, glue: relaxed.glue, wasm: relaxed.wasm.url } };
}

/**
 * The link would lie idle while the page starts, so it brings what the first screen asks for next.
 * @param {{studio: {wasm: string}, test: {url: string}[]}} manifest
 */
function preloadFirstScreen({ studio, test }) {
  if (location.hash.includes("spec=")) return;
  for (const href of [test[0].url, studio.wasm]) {
    document.head.append(Object.assign(document.createElement("link"), { rel: "preload", as: "fetch", crossOrigin: "anonymous", href }));
  }
}

const root = document.getElementById("app");
document.addEventListener("visibilitychange", renewWakeLock);
try {
  // Start waits for this, and the browser can find it out during the download.
  const webGpu = probeWebGpu();
  const [files, catalogue] = await Promise.all([
    fetch("./manifest.json").then((response) => response.json()),
    fetch("./catalogue.json").then((response) => response.text()).catch(() => ""),
    init({ module_or_path: "./page.wasm" }),
  ]);
  const hasRelaxedSimd = WebAssembly.validate(new Uint8Array(RELAXED_SIMD_MODULE));
  const manifest = hasRelaxedSimd ? withRelaxedSimd(files) : files;
  preloadFirstScreen(manifest);
  root.replaceChildren();
  const [inspector, fileWorker] = ["studio", "files"].map((name) => new Studio(manifest[name]));
  start(root, {
    manifest: JSON.stringify(manifest),
    catalogue,
    computer: computer(),
    cores: navigator.hardwareConcurrency ?? 0,
    hasSimd: WebAssembly.validate(new Uint8Array(SIMD_MODULE)),
    hasRelaxedSimd,
    probeWebGpu: async () => JSON.stringify(await webGpu),
    keepAwake,
    diagnose,
    saveFile,
    saveChart,
    copyText,
    filesOf,
    pixelsOf,
    splitRace,
    camera,
    database,
    tabs,
    inspector,
    fileWorker,
    nextTask,
  });
} catch (error) {
  const message = `Digit Derby did not load (${error.message}). Reload the page, or use a current browser with WebAssembly switched on.`;
  root.replaceChildren(Object.assign(document.createElement("p"), { className: "boot", textContent: message }));
}
