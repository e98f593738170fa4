// A recorded run as a lane: its events, each when its own clock says. It takes the same messages as `worker.js`.

const TICK_MS = 40;

let isPaused = false;
let isStopped = false;

/**
 * @param {string} url
 * @param {number} from The time on its clock that it had reached before a reload.
 */
async function play(url, from) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  let [seq, clock, evaluating, showsPause] = [0, from > 0 ? Infinity : 0, 0, false];
  const emit = (event) => postMessage(JSON.stringify({ ...event, seq: seq++ }));
  for (const event of await response.json()) {
    evaluating = event.eval_seconds ?? evaluating;
    const due = event.type === "started" ? event.setup_seconds : (event.train_seconds ?? -Infinity) + evaluating;
    while (clock < due && !isStopped) {
      if (showsPause !== isPaused) emit({ type: isPaused ? "paused" : "resumed" });
      showsPause = isPaused;
      const before = performance.now();
      await new Promise((resolve) => setTimeout(resolve, TICK_MS));
      if (!isPaused) clock += (performance.now() - before) / 1000;
    }
    if (isStopped) return emit({ type: "cancelled", message: "Stopped." });
    if (event.type === "started") clock = from;
    emit(event);
  }
}

self.onmessage = ({ data }) => {
  if (data.type === "play") play(data.url, data.from).catch(({ message }) => postMessage({ failure: `The recording did not load (${message}). Reload the page.` }));
  if (data.type === "stop") isStopped = true;
  if (["pause", "step", "resume"].includes(data.type)) isPaused = data.type !== "resume";
};
