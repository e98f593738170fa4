// From the click on Start to the first loss on the page.
import { setTimeout as sleep } from "node:timers/promises";
import { Derby, preset, withRace } from "../../browser/harness.mjs";
import { chooseAdapter } from "./adapter.mjs";
import { inTurn, scoped, SETTLE_MS } from "./runs.mjs";
import { presentLanes } from "./site.mjs";
import { median, medians, printTable, spread, verdict } from "./tables.mjs";

const TARGET_SECONDS = { "browser/cpu": 1, "browser/gpu": 3 };

async function onAllImages(name) {
  const spec = await preset(name);
  delete spec.data.test_limit;
  return spec;
}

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

/** A race of another net on the CPU lane has left MNIST in the browser. The lane's shaders are compiled from cold. */
function firstLossSeconds(agent, spec, lane, args) {
  return scoped(async (scope) => {
    const earlier = await Derby.open(scope, withRace(agent.link, await onAllImages("softmax"), ["browser/cpu"]), { args });
    await earlier.press("Start");
    await earlier.reaches("browser/cpu", "finished");
    await sleep(SETTLE_MS);
    await earlier.page.close();
    const derby = await Derby.openIn(earlier.page.context(), withRace(agent.link, spec, [lane]));
    await derby.page.evaluate(watchForFirstLoss, lane);
    await sleep(SETTLE_MS);
    await derby.press("Start");
    return derby.page.evaluate(() => self.firstLossSeconds);
  });
}

export async function firstLossTable({ agent, rounds }) {
  const adapter = await chooseAdapter();
  const spec = await onAllImages("lenet");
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
