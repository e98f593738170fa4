// Finds out which GPU WebGPU would use, or why there is none. The page and the workers ask in the same way.

/** A driver can hang on the question, and the page must not wait for ever. */
const PATIENCE_MS = 10_000;

/**
 * @returns {Promise<{name: string, software: boolean, timestamps: boolean, limits: {buffer_bytes: number, host_bytes?: number}} | {problem: string}>}
 */
export async function probeWebGpu() {
  if (!isSecureContext) {
    return { problem: "WebGPU needs a secure page, and this one is plain http. Open it through localhost or https." };
  }
  if (!navigator.gpu) {
    return { problem: "This browser has no WebGPU. Try a current Chrome or Edge." };
  }
  const adapter = await Promise.race([
    navigator.gpu.requestAdapter({ powerPreference: "high-performance" }).catch(() => null),
    new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, null)),
  ]);
  if (!adapter) {
    return { problem: "WebGPU found no adapter. Switch on the browser's hardware acceleration, or update the graphics driver." };
  }
  const info = adapter.info ?? {};
  const name = info.description || [info.vendor, info.architecture, info.device].filter(Boolean).join(" ") || "Unnamed GPU";
  const emulated = /swiftshader|llvmpipe|lavapipe|basic render|\bwarp\b/i.test(`${name} ${info.architecture}`);
  const software = Boolean(info.isFallbackAdapter || adapter.isFallbackAdapter || emulated);
  const limits = {
    buffer_bytes: Math.min(adapter.limits.maxStorageBufferBindingSize, adapter.limits.maxBufferSize),
    host_bytes: navigator.deviceMemory && navigator.deviceMemory * 2 ** 30,
  };
  return { name, software, timestamps: adapter.features.has("timestamp-query"), limits };
}
