// The main thread's longest task while the page handles a very long race.
import { setTimeout as sleep } from "node:timers/promises";
import { CPU_LANES, Derby, preset, startAgent, startProcess, withRace } from "../../browser/harness.mjs";
import { inTurn, scoped, SETTLE_MS } from "./runs.mjs";
import { median, medians, number, printTable, spread, verdict } from "./tables.mjs";

const [NODES, STEPS, TARGET_MS] = [6, 50_000, 100];
/** Browsers report no shorter task. */
const SHORTEST_MS = 50;

function watchTasks() {
  self.longTasks = [];
  new PerformanceObserver((list) => self.longTasks.push(...list.getEntries().map(({ duration }) => duration))).observe({ type: "longtask" });
}

function longestTasks() {
  return scoped(async (scope) => {
    const { link } = await startAgent(scope);
    const nodes = Array.from({ length: NODES }, (_, index) => `node${index}`);
    for (const name of nodes) startProcess(scope, process.env.DERBY_BINARY, ["join", link, "--name", name]);
    const lanes = ["browser/cpu", "agent/cpu", ...nodes.map((name) => `${name}/cpu`)];
    const spec = await preset("softmax", STEPS, { batch_size: 10, epochs: 10, optimizer: { type: "sgd", lr: 0.005 } });
    const derby = await Derby.open(scope, withRace(link, spec, lanes), { args: ["--disable-gpu"], prepare: (page) => page.addInitScript(watchTasks) });
    await derby.agentShows("agent", new RegExp(`${NODES + 1} devices`));
    const entries = derby.page.locator("[data-race]");
    const longest = {};
    async function during(name, work) {
      await work();
      await sleep(SETTLE_MS);
      longest[name] = Math.max(longest[name] ?? 0, ...(await derby.page.evaluate(() => self.longTasks.splice(0))));
    }
    await sleep(SETTLE_MS);
    await derby.page.evaluate(() => self.longTasks.splice(0));

    await during("Racing, and keeping the race", async () => {
      await derby.race(lanes);
      await derby.openTab("History");
      await entries.waitFor();
      await derby.page.evaluate(() => self.recordedRuns.clear());
    });
    await during("Saving the CSV", () => derby.save("Save CSV"));
    await during("Saving a chart", () => derby.save("Save loss chart"));
    let file;
    await during("Saving the race", async () => (file = await derby.save("Save race")));
    await during("Importing and keeping it", async () => {
      await derby.choose("Import a race", file.path);
      await entries.nth(1).waitFor();
    });
    await during("Opening it from the history", async () => {
      const shown = await derby.lane(lanes[0]).getAttribute("data-run");
      await derby.press("Open", entries.last());
      await derby.page.locator(`[data-run="${shown}"]`).waitFor({ state: "detached" });
    });
    await during("Overlaying another", async () => {
      await entries.first().getByLabel("Overlay").click();
      await derby.page.locator(".differences").waitFor();
    });
    await during("Changing the charts", async () => {
      await derby.page.getByText("By seconds").click();
      await derby.field("Smoothing").fill("0.5");
      await derby.page.locator("#loss-chart .frame").hover();
    });
    await during("Replaying", async () => {
      await derby.press("Replay");
      await derby.button("Replay").waitFor();
    });
    return longest;
  });
}

/** A visitor's race and its replay, from the press on Start. */
function longestOfFirstRace(agent) {
  return scoped(async (scope) => {
    const derby = await Derby.open(scope, agent.link, { args: ["--disable-gpu"], isPlain: true, prepare: (page) => page.addInitScript(watchTasks) });
    await derby.page.locator("[data-answer]").waitFor();
    await sleep(SETTLE_MS);
    await derby.page.evaluate(() => self.longTasks.splice(0));
    await derby.race(CPU_LANES);
    await derby.page.locator(".scrubber:not([data-playing])").waitFor();
    return Math.max(0, ...(await derby.page.evaluate(() => self.longTasks)));
  });
}

export async function longRaceTable({ agent, rounds }) {
  const { first, races } = await inTurn({ first: () => longestOfFirstRace(agent), races: longestTasks }, rounds);
  printTable(
    `The main thread's longest task in a visitor's first race: ${medians(rounds)}. A task under ${SHORTEST_MS} ms counts as 0.`,
    ["Longest task", "Target"],
    [[spread(first, 0, " ms"), verdict(`${SHORTEST_MS} ms`, median(first) < SHORTEST_MS)]],
  );
  printTable(
    `The main thread's longest task with ${NODES + 2} lanes of ${number(STEPS)} steps: ${medians(rounds)}. A task under ${SHORTEST_MS} ms counts as 0.`,
    ["While", "Longest task", "Target"],
    Object.keys(races[0]).map((name) => {
      const times = races.map((longest) => longest[name]);
      return [name, spread(times, 0, " ms"), verdict(`${TARGET_MS} ms`, median(times) <= TARGET_MS)];
    }),
  );
}
