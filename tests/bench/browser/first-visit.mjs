// A first visit on a slow link and a slow core: from navigation to the first screen, the first guesses and the verdict.
import { setTimeout as sleep } from "node:timers/promises";
import { Derby, startBrowser } from "../../browser/harness.mjs";
import { inTurn, scoped, SETTLE_MS } from "./runs.mjs";
import { startSlowLink } from "./slow-link.mjs";
import { median, medians, printTable, spread, verdict } from "./tables.mjs";

const [MEGABITS, ROUND_TRIP_MS, SLOWDOWN] = [10, 40, 4];
const SCREEN_SECONDS = 2;
const SLICE_MS = 5;

/** Runs in the page. It presses Start as soon as it can, and notes the times on the page's own clock. */
function visit() {
  const seconds = {};
  self.visitSeconds = new Promise((resolve, reject) => {
    new MutationObserver(() => {
      const note = (name, hasCome) => hasCome && (seconds[name] ??= performance.now() / 1000);
      const start = document.querySelector("button.start:enabled");
      if (start && !seconds.start) start.click();
      note("start", start);
      note("screen", document.querySelectorAll(".gallery canvas").length === 20 && document.querySelector("[data-column]"));
      note("guesses", document.querySelector("[data-answer]"));
      if (note("verdict", document.querySelector("[data-verdict]")) && seconds.guesses) resolve(seconds);
      const failed = document.querySelector('[data-state="failed"]');
      if (failed) reject(new Error(failed.textContent));
    }).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  });
}

/** Chromium's own throttling leaves workers at full speed, so its renderers are stopped for most of the time instead. */
async function slowRenderers(scope, browser) {
  const session = await browser.newBrowserCDPSession();
  let [renderers, isOver, running] = [[], false, 0];
  const find = async () => {
    const { processInfo } = await session.send("SystemInfo.getProcessInfo");
    renderers = processInfo.filter(({ type }) => type === "renderer").map(({ id }) => id);
  };
  const signal = (name) => {
    for (const id of renderers) {
      try {
        process.kill(id, name);
      } catch {
        // It has ended.
      }
    }
  };
  await find();
  const began = performance.now();
  const cycle = (async () => {
    while (!isOver) {
      const resumed = performance.now();
      await Promise.all([sleep(SLICE_MS), find()]);
      signal("SIGSTOP");
      running += performance.now() - resumed;
      // A timer that fires late is made up for, so the share holds over the whole visit.
      await sleep(Math.max(0, began + SLOWDOWN * running - performance.now()));
      signal("SIGCONT");
    }
  })();
  scope.after(() => {
    isOver = true;
    return cycle;
  });
}

function visitSeconds(agent, withAgent) {
  return scoped(async (scope) => {
    const link = new URL(withAgent ? agent.link : agent.origin);
    link.port = await startSlowLink(scope, agent.port, MEGABITS, ROUND_TRIP_MS);
    const browser = await startBrowser(scope, ["--disable-gpu"]);
    const derby = await Derby.openIn(await browser.newContext(), link.href, async (page) => {
      await page.addInitScript(visit);
      await sleep(SETTLE_MS);
      await slowRenderers(scope, browser);
    }, true);
    return derby.page.evaluate(() => self.visitSeconds);
  });
}

export async function firstVisitTable({ agent, rounds }) {
  const results = await inTurn({ "`browser/cpu`": () => visitSeconds(agent, false), "`browser/cpu` and `agent/cpu`": () => visitSeconds(agent, true) }, rounds);
  printTable(
    `A first visit with an empty cache, at ${MEGABITS} Mbit/s with a round trip of ${ROUND_TRIP_MS} ms, and the page and its workers running ` +
      `1/${SLOWDOWN} of the time; the agent is not slowed. Seconds from navigation: ${medians(rounds)}.`,
    ["Lanes", "Digits and diagram", "Start", "Guesses and maps", "Verdict", "The first screen's target"],
    Object.entries(results).map(([lanes, visits]) => {
      const times = (name) => visits.map((seconds) => seconds[name]);
      return [
        lanes,
        ...["screen", "start", "guesses", "verdict"].map((name) => spread(times(name), 1, " s")),
        verdict(`${SCREEN_SECONDS} s`, median(times("screen")) <= SCREEN_SECONDS),
      ];
    }),
  );
}
