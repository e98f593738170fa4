// Measures a worker's use of WebGPU from outside, in the same way whichever library it runs.

/**
 * Runs in the worker before its own code, and adds the running totals to each event that it posts.
 *
 * The worker waits from the last thing that it gave the device until the device answers. A promise's whole life would
 * be too much: a library can ask for an answer early, and work on in the meantime.
 */
function installMeter() {
  let dispatches = 0;
  let waitedMs = 0;
  let lastActive = 0;
  const after = (type, name, note) => {
    const original = type.prototype[name];
    type.prototype[name] = function (...options) {
      const result = original.apply(this, options);
      note(result);
      return result;
    };
  };
  const active = () => (lastActive = performance.now());
  const answered = () => {
    const since = lastActive;
    waitedMs += active() - since;
  };
  const asked = (answer) => {
    active();
    answer.then(answered, answered);
  };
  after(GPUComputePassEncoder, "dispatchWorkgroups", () => dispatches++);
  after(GPUComputePassEncoder, "dispatchWorkgroupsIndirect", () => dispatches++);
  after(GPUQueue, "submit", active);
  after(GPUQueue, "onSubmittedWorkDone", asked);
  after(GPUBuffer, "mapAsync", asked);
  after(GPUDevice, "popErrorScope", asked);

  const post = self.postMessage.bind(self);
  self.postMessage = (message, ...rest) => {
    if (typeof message !== "string") return post(message, ...rest);
    console.debug("metered", JSON.parse(message).type);
    const meter = { dispatches, hostMs: active() - waitedMs };
    return post(`${message.slice(0, -1)},"meter":${JSON.stringify(meter)}}`, ...rest);
  };
}

export function withMeter(workerSource) {
  return `(${installMeter})();\n${workerSource}`;
}

/** Over the steps of a run of one epoch: set-up ends at `started`, and evaluation follows the last `progress`. */
export function perStep(events) {
  const started = events.find(({ type }) => type === "started");
  const last = events.findLast(({ type }) => type === "progress");
  const mean = (total) => (last.meter[total] - started.meter[total]) / started.total_steps;
  return { dispatches: mean("dispatches"), hostMs: mean("hostMs") };
}

/**
 * Notes the browser's processor time at each event of a metered worker. A software GPU's work is all in there.
 *
 * @returns {Promise<() => Promise<number>>} what gives the seconds from `started` to the last `progress`, after the run
 */
export async function watchProcessorTime(page) {
  const session = await page.context().browser().newBrowserCDPSession();
  const total = async () => (await session.send("SystemInfo.getProcessInfo")).processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
  const seconds = {};
  page.on("console", (message) => {
    const [, type] = /^metered (started|progress)$/.exec(message.text()) ?? [];
    if (type) seconds[type] = total();
  });
  return async () => (await seconds.progress) - (await seconds.started);
}
