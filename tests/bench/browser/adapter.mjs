// Which WebGPU adapter the benchmarks use: a real one if Chromium finds any, else its software one.
import { readFile } from "node:fs/promises";
import { SOFTWARE_GPU } from "../../browser/harness.mjs";
import { openBlankPage } from "./blank-page.mjs";
import { scoped } from "./runs.mjs";

/** Headless Chromium leaves the GPU alone unless told, and on Linux reaches it only through Vulkan. */
const HARDWARE_GPU = [
  "--enable-unsafe-webgpu",
  "--enable-gpu",
  "--ignore-gpu-blocklist",
  ...(process.platform === "linux" ? ["--enable-features=Vulkan", "--use-angle=vulkan", "--disable-vulkan-surface"] : []),
];

/** Asks as the page does. */
function probe(args) {
  return scoped(async (scope) => {
    const page = await openBlankPage(scope, args, { "/webgpu.js": await readFile(new URL("../../../web/js/webgpu.js", import.meta.url)) });
    return { ...(await page.evaluate(async () => (await import("/webgpu.js")).probeWebGpu())), args };
  });
}

/** @returns {Promise<{name: string, software: boolean, args: string[], inWords: string}>} with Chromium's arguments for it */
export async function chooseAdapter() {
  const hardware = await probe(HARDWARE_GPU);
  const adapter = hardware.software === false ? hardware : await probe(SOFTWARE_GPU);
  if (!adapter.name) throw new Error(adapter.problem);
  return { ...adapter, inWords: `${adapter.name}, a ${adapter.software ? "software" : "hardware"} GPU` };
}
