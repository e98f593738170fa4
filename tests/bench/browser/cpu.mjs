// `browser/cpu`, which has one thread, against PyTorch on one thread.
import { preset } from "../../browser/harness.mjs";
import { inTurn, python, speedOf, trainInLane } from "./runs.mjs";
import { median, medians, number, peak, printTable, spread, verdict } from "./tables.mjs";

const IMAGES = 19_200;
const TARGET = 1.2;

export async function cpuTable({ agent, rounds }) {
  const spec = await preset("lenet", IMAGES);
  const pytorch = (...options) => python("pytorch_loop.py", spec, "--threads", "1", ...options);
  const { build, settings } = await pytorch();
  const { ours, theirs } = await inTurn(
    { ours: () => trainInLane(agent, spec, "browser/cpu"), theirs: () => pytorch("--settings", ...settings) },
    rounds,
  );

  const flops = await python("flops.py", spec);
  const [ourSpeeds, theirSpeeds] = [ours.map(({ speed }) => speed), theirs.map(speedOf)];
  const ratio = median(ourSpeeds) / median(theirSpeeds);
  const figures = (speeds) => [spread(speeds), number((median(speeds) * flops) / 1e9, 1)];
  printTable(
    `\`lenet\` on one thread: ${medians(rounds)}. The lane's peak memory is that of Chromium's renderer, page included.`,
    ["Contender", "Images/s", "GFLOP/s", "Peak memory", "Ratio", "Target"],
    [
      [
        `\`browser/cpu\`, Chromium ${ours[0].version}`,
        ...figures(ourSpeeds),
        peak(ours.map(({ peakBytes }) => peakBytes.renderer)),
        `${number(ratio, 2)}×`,
        verdict(`${TARGET}×`, ratio >= TARGET),
      ],
      [[build, ...settings].join(", "), ...figures(theirSpeeds), peak(theirs.map(({ peak_bytes }) => peak_bytes)), "", ""],
    ],
  );
}
