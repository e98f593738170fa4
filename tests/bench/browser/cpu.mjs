// `browser/cpu` as a visitor gets it, against one worker without relaxed SIMD, and that against PyTorch on one thread.
import { preset, withWorkers, withoutRelaxedSimd } from "../../browser/harness.mjs";
import { inTurn, python, speedOf, trainInLane } from "./runs.mjs";
import { median, medians, number, peak, printTable, spread, verdict } from "./tables.mjs";

const LANE = "browser/cpu";
/** The images and changes with which one worker takes about 8 s. */
const RUNS = { lenet: [60_000, { epochs: 3 }], "cifar-sprint": [6400] };
const WORKERS_TARGET = 1.8;
const PYTORCH_IMAGES = 19_200;
const PYTORCH_TARGET = 1.2;

const ONE_WORKER = { prepare: withWorkers(1) };
const BASELINE = { prepare: (page) => Promise.all([ONE_WORKER.prepare(page), withoutRelaxedSimd(page)]) };

const detailOf = ([{ events }]) => events.find(({ type }) => type === "started").device.detail;
const speedsOf = (runs) => runs.map(({ speed }) => speed);
const memoryOf = (runs) => peak(runs.map(({ peakBytes }) => peakBytes.renderer));

export async function cpuTable({ agent, rounds }) {
  const rows = [];
  for (const [name, size] of Object.entries(RUNS)) {
    const spec = await preset(name, ...size);
    const lane = (options) => () => trainInLane(agent, spec, LANE, options);
    const results = await inTurn({ baseline: lane(BASELINE), relaxed: lane(ONE_WORKER), automatic: lane() }, rounds);
    for (const runs of Object.values(results)) {
      const ratio = median(speedsOf(runs)) / median(speedsOf(results.baseline));
      const target = runs === results.automatic ? verdict(`${WORKERS_TARGET}×`, ratio >= WORKERS_TARGET) : "";
      rows.push([`\`${name}\``, detailOf(runs), spread(speedsOf(runs)), memoryOf(runs), `${number(ratio, 2)}×`, target]);
    }
  }
  printTable(
    `\`${LANE}\`: ${medians(rounds)}. The peak memory is that of Chromium's renderer, page included.`,
    ["Spec", "Engine", "Images/s", "Peak memory", "Ratio", "Target"],
    rows,
  );
}

export async function pytorchTable({ agent, rounds }) {
  const spec = await preset("lenet", PYTORCH_IMAGES);
  const pytorch = (...options) => python("pytorch_loop.py", spec, "--threads", "1", ...options);
  const { build, settings } = await pytorch();
  const { ours, theirs } = await inTurn(
    { ours: () => trainInLane(agent, spec, LANE, ONE_WORKER), theirs: () => pytorch("--settings", ...settings) },
    rounds,
  );

  const flops = await python("flops.py", spec);
  const [ourSpeeds, theirSpeeds] = [speedsOf(ours), theirs.map(speedOf)];
  const ratio = median(ourSpeeds) / median(theirSpeeds);
  const figures = (speeds) => [spread(speeds), number((median(speeds) * flops) / 1e9, 1)];
  printTable(
    `\`lenet\` on one thread: ${medians(rounds)}. The lane's peak memory is that of Chromium's renderer, page included.`,
    ["Contender", "Images/s", "GFLOP/s", "Peak memory", "Ratio", "Target"],
    [
      [
        `\`${LANE}\` (${detailOf(ours)}), Chromium ${ours[0].version}`,
        ...figures(ourSpeeds),
        memoryOf(ours),
        `${number(ratio, 2)}×`,
        verdict(`${PYTORCH_TARGET}×`, ratio >= PYTORCH_TARGET),
      ],
      [[build, ...settings].join(", "), ...figures(theirSpeeds), peak(theirs.map(({ peak_bytes }) => peak_bytes)), "", ""],
    ],
  );
}
