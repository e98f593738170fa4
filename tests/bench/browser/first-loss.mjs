// From the click on Start to the first loss on the page.
import { setTimeout as sleep } from "node:timers/promises";
import { Derby, preset, withRace } from "../../browser/harness.mjs";
import { chooseAdapter } from "./adapter.mjs";
import { inTurn, scoped, SETTLE_MS } from "./runs.mjs";
import { presentLanes, readManifest } from "./site.mjs";
import { median, medians, printTable, spread, verdict } from "./tables.mjs";

const TARGET_SECONDS = { "browser/cpu": 1, "browser/gpu": 3 };

/** Runs in the page. The page's own clock leaves out the delays of driving it. */
function watchForFirstLoss(lane) {
  let clicked;
  addEventListener("click", ({ timeStamp }) => (clicked = timeStamp), { capture: true });
  self.firstLossSeconds = new Promise((resolve, reject) => {
    new MutationObserver(() => {
      const element = document.querySelector(`[data-lane="${lane}"]`);
      if (element?.dataset.loss) resolve((performance.now() - clicked) / 1000);
      else if (["failed", "diverged"].includes(element?.dataset.state)) reject(new Error(element.innerText));
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
  });
}

/** Only the data is cached, and only by HTTP: the browser is new, so the engine and its shaders are compiled from cold. */
function firstLossSeconds(agent, spec, lane, args) {
  return scoped(async (scope) => {
    const derby = await Derby.open(scope, withRace(agent.link, spec, [lane]), { args });
    const { train, test } = await readManifest();
    await derby.page.evaluate(async (pieces) => {
      for (const { url } of pieces) await (await fetch(url)).arrayBuffer();
    }, [...train, ...test]);
    await derby.page.evaluate(watchForFirstLoss, lane);
    await sleep(SETTLE_MS);
    await derby.press("Start");
    return derby.page.evaluate(() => self.firstLossSeconds);
  });
}

export async function firstLossTable({ agent, rounds }) {
  const adapter = await chooseAdapter();
  const spec = await preset("lenet");
  delete spec.data.test_limit;
  const lanes = await presentLanes(Object.keys(TARGET_SECONDS));
  const contenders = Object.fromEntries(lanes.map((lane) => [lane, () => firstLossSeconds(agent, spec, lane, adapter.args)]));
  printTable(
    `From Start to the first loss, for \`lenet\` on all of MNIST, cached: ${medians(rounds)}. The adapter is ${adapter.inWords}.`,
    ["Lane", "Time", "Target"],
    Object.entries(await inTurn(contenders, rounds)).map(([lane, times]) => [
      `\`${lane}\``,
      spread(times, 2, " s"),
      verdict(`${TARGET_SECONDS[lane]} s`, median(times) <= TARGET_SECONDS[lane]),
    ]),
  );
}
