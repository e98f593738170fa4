// What a run loses by going through the agent to a page that draws it, on the same cores.
import { preset } from "../../browser/harness.mjs";
import { inTurn, python, trainInLane, trainNatively } from "./runs.mjs";
import { median, medians, number, printTable, spread, verdict } from "./tables.mjs";

/** A difference of a few percent needs some seconds to show. */
const EPOCHS = 3;
const TARGET_PERCENT = 3;

export async function agentTable({ agent, rounds }) {
  const spec = await preset("lenet", undefined, { epochs: EPOCHS });
  const results = await inTurn({ direct: () => trainNatively(spec), served: () => trainInLane(agent, spec, "agent/cpu") }, rounds);

  const flops = await python("flops.py", spec);
  const [direct, served] = [results.direct, results.served].map((runs) => runs.map(({ speed }) => speed));
  const slower = 100 * (1 - median(served) / median(direct));
  const figures = (speeds) => [spread(speeds), number((median(speeds) * flops) / 1e9, 1)];
  printTable(
    `\`lenet\` for ${EPOCHS} epochs: ${medians(rounds)}. Chromium is open only for the agent's runs.`,
    ["Route", "Images/s", "GFLOP/s", "Slower by", "Target"],
    [
      ["`train --device cpu`", ...figures(direct), "", ""],
      ["`agent/cpu` on the page", ...figures(served), `${number(slower, 1)}%`, verdict(`${TARGET_PERCENT}%`, slower <= TARGET_PERCENT)],
    ],
  );
}
