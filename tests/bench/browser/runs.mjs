// One run of a contender. Each has a browser or a process to itself, so that nothing else is on its clock or in its memory.
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Derby, temporaryFolder, withRace } from "../../browser/harness.mjs";

/** Chromium is still busy with its own start when the page is ready. */
export const SETTLE_MS = 1000;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Gives `work` what the browser tests' harness takes in place of a test, and cleans up after it. */
export async function scoped(work) {
  const cleanUps = [];
  try {
    return await work({ after: (cleanUp) => cleanUps.unshift(cleanUp) });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

/** Each round runs every contender once, so that a slow spell of the machine falls on all of them. */
export async function inTurn(contenders, rounds) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) results[name].push(await run());
  }
  return results;
}

export function speedOf({ samples, train_seconds }) {
  return samples / train_seconds;
}

async function lastLine(program, options, env = process.env) {
  const { stdout } = await promisify(execFile)(program, options, { env, maxBuffer: Infinity });
  return JSON.parse(stdout.trimEnd().split("\n").at(-1));
}

/** What one of the native benchmarks' scripts prints for a spec. */
export function python(script, spec, ...options) {
  const PYTHONPATH = [here("../../oracle"), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
  return lastLine(process.env.DERBY_TEST_PYTHON, [here(`../${script}`), JSON.stringify(spec), ...options], { ...process.env, PYTHONPATH });
}

export function trainNatively(spec) {
  return scoped(async (scope) => {
    const file = join(await temporaryFolder(scope), "spec.json");
    await writeFile(file, JSON.stringify(spec));
    return { speed: speedOf(await lastLine(process.env.DERBY_BINARY, ["train", file, "--device", "cpu", "--json"])) };
  });
}

/** `options` are those of `Derby.open`. */
export function trainInLane(agent, spec, lane, options) {
  return scoped(async (scope) => {
    const derby = await Derby.open(scope, withRace(agent.link, spec, [lane]), options);
    await sleep(SETTLE_MS);
    await derby.press("Start");
    await derby.reaches(lane, "finished");
    const [events] = await derby.runs();
    return outcome(events, derby.page.context().browser());
  });
}

export async function outcome(events, browser) {
  return { events, speed: speedOf(events.at(-1)), peakBytes: await peakMemory(browser), version: browser.version() };
}

/** The peak resident bytes of the largest renderer, which holds the page and its workers, and of the GPU process. */
async function peakMemory(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const largest = async (kind) => {
    const statuses = processInfo.filter(({ type }) => type === kind).map(({ id }) => readFile(`/proc/${id}/status`, "utf8").catch(() => ""));
    return Math.max(...(await Promise.all(statuses)).flatMap((status) => 1024 * /VmHWM:\s*(\d+)/.exec(status)?.[1] || []));
  };
  return { renderer: await largest("renderer"), gpu: await largest("GPU") };
}
