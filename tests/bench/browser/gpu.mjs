// `browser/gpu` against `browser/burn` and jax-js, on one adapter.
import { preset } from "../../browser/harness.mjs";
import { chooseAdapter } from "./adapter.mjs";
import { jaxName, trainInJax } from "./jax.mjs";
import { perStep, watchProcessorTime, withMeter } from "./meter.mjs";
import { inTurn, python, trainInLane } from "./runs.mjs";
import { presentLanes, readManifest, readSiteFile } from "./site.mjs";
import { median, medians, number, peak, printTable, spread, verdict } from "./tables.mjs";

export const GPU_CONTENDERS = ["gpu", "burn", "jax"];

const OURS = "browser/gpu";
const LENET = { title: "`lenet`", software: { steps: 10, ratio: 1 }, hardware: { steps: 900, ratio: 3 } };
const RESIDUAL = { software: { steps: 2, ratio: 1 }, hardware: { steps: 200, ratio: 1 }, dispatchShare: 1 / 3 };
const SINGLE_STEPS = 600;
const TARGET_HOST_MS = 0.2;
const TARGET_DISPATCHES = 16;

const metered = (runs, figure) => runs.map(({ events }) => perStep(events)[figure]);

async function meterWorkers(page) {
  const { worker } = await readManifest();
  const body = withMeter(await readSiteFile(worker));
  await page.context().route(`**/${worker}`, (route) => route.fulfill({ contentType: "text/javascript", body }));
}

/** One run of a lane or of jax-js, with its `processorSeconds`. */
async function train(agent, spec, contender, { args }) {
  let processorSeconds;
  const prepare = async (page) => {
    if (contender !== "jax") await meterWorkers(page);
    processorSeconds = await watchProcessorTime(page);
  };
  const run = await (contender === "jax" ? trainInJax(spec, { args, prepare }) : trainInLane(agent, spec, contender, { args, prepare }));
  return { ...run, processorSeconds: await processorSeconds() };
}

/** Prints the table for one net, and returns the adapter and any runs of `browser/gpu`. */
export async function compare({ agent, rounds, steps: chosenSteps, contenders: chosen }, net, whole) {
  const adapter = await chooseAdapter();
  const usual = adapter.software ? net.software : net.hardware;
  const steps = chosenSteps ?? usual.steps;
  const spec = { ...whole, data: { ...whole.data, train_limit: steps * whole.batch_size, test_limit: 1 } };
  const contenders = {};
  for (const lane of await presentLanes(chosen.filter((name) => name !== "jax").map((name) => `browser/${name}`))) {
    contenders[`\`${lane}\``] = () => train(agent, spec, lane, adapter);
  }
  const jax = await jaxName();
  if (chosen.includes("jax")) contenders[jax] = () => train(agent, spec, "jax", adapter);
  const results = await inTurn(contenders, rounds);

  const flops = await python("flops.py", spec);
  const ours = results[`\`${OURS}\``];
  const speeds = (runs) => runs.map(({ speed }) => speed);
  const dispatches = (runs) => median(metered(runs, "dispatches"));
  const against = (runs, figure, cell) => (!ours || runs === ours ? "" : cell(figure(ours) / figure(runs)));
  const speedRatio = (ratio) => `${number(ratio, 2)}× (${verdict(`${usual.ratio}×`, ratio >= usual.ratio)})`;
  const dispatchRatio = (ratio) =>
    `${number(ratio, 2)}×${net.dispatchShare ? ` (${verdict(`${number(net.dispatchShare, 2)}×`, ratio <= net.dispatchShare)})` : ""}`;
  const rows = Object.entries(results).map(([name, runs]) => ({
    Contender: name,
    "Images/s": spread(speeds(runs), median(speeds(runs)) < 100 ? 2 : 0),
    "Our speed against it": against(runs, (each) => median(speeds(each)), speedRatio),
    "GFLOP/s": number((median(speeds(runs)) * flops) / 1e9, 2),
    "Processor time a step": spread(runs.map(({ processorSeconds }) => processorSeconds / steps), 2, " s"),
    "Host time a step": spread(metered(runs, "hostMs"), 2, " ms"),
    "Dispatches a step": number(dispatches(runs), 1),
    "Our dispatches against its": against(runs, dispatches, dispatchRatio),
    "Peak memory": ["renderer", "gpu"].map((kind) => peak(runs.map(({ peakBytes }) => peakBytes[kind]))).join(" / "),
  }));
  if (rows.length) {
    printTable(
      `${net.title} for ${steps} step${steps === 1 ? "" : "s"} in Chromium ${Object.values(results)[0][0].version} on ${adapter.inWords}: ` +
        `${medians(rounds)}. Processor time is the whole browser's, and peak memory that of its renderer / GPU process.`,
      Object.keys(rows[0]),
      rows.map(Object.values),
    );
  }
  if (results[jax]) {
    const { before, after } = results[jax][0].events.at(-1);
    console.log(`\nThe loss of jax-js on one batch fell from ${number(before, 3)} to ${number(after, 3)}.`);
  }
  return { adapter, ours };
}

export async function gpuTable(options) {
  const { adapter, ours } = await compare(options, LENET, await preset("lenet"));
  if (!ours) return;
  let hostMs = metered(ours, "hostMs");
  if (adapter.software) {
    // Here a chunk is a step or two, which then bear its whole cost. A batch of one has the same calls, in longer chunks.
    const single = await preset("lenet", SINGLE_STEPS, { batch_size: 1 });
    const run = () => trainInLane(options.agent, single, OURS, { args: adapter.args, prepare: meterWorkers });
    hostMs = metered((await inTurn({ run }, options.rounds)).run, "hostMs");
    console.log(`With a batch of one, and so many steps in a chunk, \`${OURS}\` takes ${spread(hostMs, 2, " ms")} of host time a step.`);
  }
  const time = verdict(`${TARGET_HOST_MS} ms of host time`, median(hostMs) <= TARGET_HOST_MS);
  const count = verdict(`${TARGET_DISPATCHES} dispatches`, median(metered(ours, "dispatches")) <= TARGET_DISPATCHES);
  console.log(`Targets for a step of \`${OURS}\`, ${time}; ${count}.`);
}

export async function gpuCifarSprintTable(options) {
  const spec = await preset("cifar-sprint");
  // The peer has no schedule, and the preset's rate is too high to start with.
  const steady = { schedule: { type: "constant" }, optimizer: { ...spec.optimizer, lr: 0.01 } };
  await compare(options, { ...RESIDUAL, title: "`cifar-sprint`" }, { ...spec, ...steady });
}

export async function gpuResNet18Table(options) {
  const spec = await preset("resnet18", undefined, { batch_size: 8 });
  spec.data.synthetic.shape = [3, 64, 64];
  await compare(options, { ...RESIDUAL, title: "`resnet18` at 64×64 and batch 8" }, spec);
}
