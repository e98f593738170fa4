// The browser's benchmarks, on the real page in Chromium. Prints Markdown tables.
import { parseArgs } from "node:util";
import { startAgent } from "../browser/harness.mjs";
import { agentTable } from "./browser/agent.mjs";
import { cpuTable, pytorchTable } from "./browser/cpu.mjs";
import { downloadsTable } from "./browser/downloads.mjs";
import { firstLossTable } from "./browser/first-loss.mjs";
import { firstVisitTable } from "./browser/first-visit.mjs";
import { GPU_CONTENDERS, gpuCifarSprintTable, gpuResNet18Table, gpuTable } from "./browser/gpu.mjs";
import { longRaceTable } from "./browser/long-race.mjs";
import { scoped } from "./browser/runs.mjs";
import { watchingTable } from "./browser/watching.mjs";

const PARTS = {
  cpu: cpuTable,
  pytorch: pytorchTable,
  gpu: gpuTable,
  "gpu-cifar-sprint": gpuCifarSprintTable,
  "gpu-resnet18": gpuResNet18Table,
  "first-loss": firstLossTable,
  "first-visit": firstVisitTable,
  "long-race": longRaceTable,
  downloads: downloadsTable,
  agent: agentTable,
  watching: watchingTable,
};
const ENVIRONMENT = ["DERBY_BINARY", "DERBY_SITE", "CHROMIUM", "DERBY_TEST_PYTHON"];

function refuse(problem) {
  console.error(`${problem}\nusage: node browser.mjs [--rounds N] [${Object.keys(PARTS).join(" | ")}]...`);
  console.error(`The GPU's parts also take --steps N and --contenders ${GPU_CONTENDERS}.`);
  process.exit(2);
}

function readArguments() {
  try {
    const options = {
      rounds: { type: "string", default: "3" },
      steps: { type: "string" },
      contenders: { type: "string", default: GPU_CONTENDERS.join() },
    };
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

const { values, positionals } = readArguments();
for (const name of ["rounds", "steps"]) if (!/^[1-9]\d*$/.test(values[name] ?? 1)) refuse(`--${name} takes a whole number of at least 1.`);
const contenders = values.contenders.split(",");
for (const name of contenders) if (!GPU_CONTENDERS.includes(name)) refuse(`There is no contender '${name}'.`);
for (const name of positionals) if (!Object.hasOwn(PARTS, name)) refuse(`There is no part '${name}'.`);
for (const name of ENVIRONMENT) if (!process.env[name]) refuse(`${name} is not set. ./dev bench sets it.`);

await scoped(async (scope) => {
  const agent = await startAgent(scope);
  for (const name of positionals.length ? positionals : Object.keys(PARTS)) {
    await PARTS[name]({ agent, rounds: Number(values.rounds), steps: values.steps && Number(values.steps), contenders });
  }
});
