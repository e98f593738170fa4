// `browser/gpu` against `browser/burn` and jax-js, on one adapter.
import { preset } from "../../browser/harness.mjs";
import { chooseAdapter } from "./adapter.mjs";
import { jaxName, trainInJax } from "./jax.mjs";
import { perStep, withMeter } from "./meter.mjs";
import { inTurn, python, trainInLane } from "./runs.mjs";
import { presentLanes, readManifest, readSiteFile } from "./site.mjs";
import { median, medians, number, peak, printTable, spread, verdict } from "./tables.mjs";

const OURS = "browser/gpu";
const ON_SOFTWARE = { steps: 10, ratio: 1 };
const ON_HARDWARE = { steps: 900, ratio: 3 };
const SINGLE_STEPS = 600;
const TARGET_HOST_MS = 0.2;
const TARGET_DISPATCHES = 16;

async function meterWorkers(page) {
  const { worker } = await readManifest();
  const body = withMeter(await readSiteFile(worker));
  await page.context().route(`**/${worker}`, (route) => route.fulfill({ contentType: "text/javascript", body }));
}

export async function gpuTable({ agent, rounds }) {
  const adapter = await chooseAdapter();
  const { steps, ratio: target } = adapter.software ? ON_SOFTWARE : ON_HARDWARE;
  const images = steps * (await preset("lenet")).batch_size;
  const spec = await preset("lenet", images);
  const contenders = {};
  for (const lane of await presentLanes([OURS, "browser/burn"])) {
    contenders[`\`${lane}\``] = () => trainInLane(agent, spec, lane, { args: adapter.args, prepare: meterWorkers });
  }
  const jax = await jaxName();
  contenders[jax] = () => trainInJax(spec, adapter.args);
  const results = await inTurn(contenders, rounds);

  const flops = await python("flops.py", spec);
  const ours = results[`\`${OURS}\``];
  const speeds = (runs) => runs.map(({ speed }) => speed);
  const metered = (runs, figure) => runs.map(({ events }) => perStep(events)[figure]);
  const comparison = (runs) => {
    if (!ours || runs === ours) return ["", ""];
    const ratio = median(speeds(ours)) / median(speeds(runs));
    return [`${number(ratio, 2)}×`, verdict(`${target}×`, ratio >= target)];
  };
  printTable(
    `\`lenet\` for ${steps} steps in Chromium ${results[jax][0].version} on ${adapter.inWords}: ${medians(rounds)}. ` +
      "Peak memory is that of Chromium's renderer / GPU process.",
    ["Contender", "Images/s", `\`${OURS}\` against it`, "Target", "GFLOP/s", "Host time a step", "Dispatches a step", "Peak memory"],
    Object.entries(results).map(([name, runs]) => [
      name,
      spread(speeds(runs)),
      ...comparison(runs),
      number((median(speeds(runs)) * flops) / 1e9, 2),
      spread(metered(runs, "hostMs"), 2, " ms"),
      number(median(metered(runs, "dispatches")), 1),
      ["renderer", "gpu"].map((kind) => peak(runs.map(({ peakBytes }) => peakBytes[kind]))).join(" / "),
    ]),
  );
  const { before, after } = results[jax][0].events.at(-1);
  console.log(`\nThe loss of jax-js on its first batch fell from ${number(before, 3)} to ${number(after, 3)}.`);
  if (ours) {
    let hostMs = metered(ours, "hostMs");
    if (adapter.software) {
      // Here a chunk is a step or two, which then bear its whole cost. A batch of one has the same calls, in longer chunks.
      const single = await preset("lenet", SINGLE_STEPS, { batch_size: 1 });
      const run = () => trainInLane(agent, single, OURS, { args: adapter.args, prepare: meterWorkers });
      hostMs = metered((await inTurn({ run }, rounds)).run, "hostMs");
      console.log(`With a batch of one, and so many steps in a chunk, \`${OURS}\` takes ${spread(hostMs, 2, " ms")} of host time a step.`);
    }
    const time = verdict(`${TARGET_HOST_MS} ms of host time`, median(hostMs) <= TARGET_HOST_MS);
    const count = verdict(`${TARGET_DISPATCHES} dispatches`, median(metered(ours, "dispatches")) <= TARGET_DISPATCHES);
    console.log(`Targets for a step of \`${OURS}\`, ${time}; ${count}.`);
  }
}
