// What watching costs a timed lane: the first visit's race with the first screen in view, against the same race without snapshots.
import { setTimeout as sleep } from "node:timers/promises";
import { CPU_LANES, Derby } from "../../browser/harness.mjs";
import { inTurn, scoped, SETTLE_MS } from "./runs.mjs";
import { median, medians, number, printTable, spread, verdict } from "./tables.mjs";

const TARGET_PERCENT = 5;
/** The race is so short that one run's time is mostly noise, so each round has several. */
const RUNS_IN_A_ROUND = 3;
const LAPTOP = { viewport: { width: 1366, height: 768 } };

/** Runs in the page. It takes the wish for snapshots out of what the page tells its workers and agents. */
function refuseSnapshots() {
  const [post, send] = [Worker.prototype.postMessage, WebSocket.prototype.send];
  Worker.prototype.postMessage = function (message, ...rest) {
    return post.call(this, message?.type === "run" ? { ...message, snapshots: false } : message, ...rest);
  };
  WebSocket.prototype.send = function (text) {
    return send.call(this, text.replace(',"snapshots":true', ""));
  };
}

function race(agent, lane, isWatched) {
  return scoped(async (scope) => {
    const prepare = (page) => isWatched || page.addInitScript(refuseSnapshots);
    const derby = await Derby.open(scope, `${agent.link}&lanes=${lane}`, { args: [], context: LAPTOP, isPlain: true, prepare });
    await sleep(SETTLE_MS);
    await derby.race([lane]);
    const events = (await derby.runs()).find((run) => run.at(-1).type === "finished");
    const snapshots = events.flatMap((event) => event.snapshots ?? []).length;
    if (snapshots > 0 !== isWatched) throw new Error(`${lane} took ${snapshots} snapshots, so the two races are not the ones to compare.`);
    const { train_seconds, eval_seconds } = events.at(-1);
    return { milliseconds: 1000 * (train_seconds + eval_seconds), snapshots };
  });
}

export async function watchingTable({ agent, rounds }) {
  const rows = [];
  for (const lane of CPU_LANES) {
    const results = await inTurn({ plain: () => race(agent, lane, false), watched: () => race(agent, lane, true) }, RUNS_IN_A_ROUND * rounds);
    const [plain, watched] = [results.plain, results.watched].map((runs) => runs.map(({ milliseconds }) => milliseconds));
    const slower = 100 * (median(watched) / median(plain) - 1);
    const times = [plain, watched].map((each) => spread(each, 0, " ms"));
    rows.push([`\`${lane}\``, results.watched[0].snapshots, ...times, `${number(slower, 1)}%`, verdict(`${TARGET_PERCENT}%`, slower < TARGET_PERCENT)]);
  }
  printTable(
    `The race clock of the first visit's race, with the first screen in view: ${medians(RUNS_IN_A_ROUND * rounds)}.`,
    ["Lane", "Snapshots", "Without them", "Watched", "Slower by", "Target"],
    rows,
  );
}
