// Which tab trains which lanes. A duplicated tab has the storage of one that has crashed, so only asking tells the two apart.
// Web Locks would do, but browsers keep them from plain http, which is what a classroom has.

/** A browser that blocks storage may refuse this too. It then has no stored race for two tabs to share. */
const channel = (() => {
  try {
    return new BroadcastChannel("digit-derby.lanes");
  } catch {
    return undefined;
  }
})();

/** This tab's lanes, each with the time at which it took them. @type {Map<string, number>} */
let held = new Map();

/** @param {(message: {asks?: string[], holds?: [string, number][]}) => void} listener */
const listen = (listener, signal) => channel?.addEventListener("message", ({ data }) => listener(data), { signal });
const announce = () => channel?.postMessage({ holds: [...held] });

listen(({ asks }) => asks?.some((lane) => held.has(lane)) && announce());

export const tabs = {
  /** @param {string[]} lanes All that this tab has from now on. */
  hold(lanes) {
    // The fraction keeps two tabs from tying.
    held = new Map(lanes.map((lane) => [lane, held.get(lane) ?? Date.now() + Math.random()]));
    announce();
  },
  /**
   * @param {string[]} lanes
   * @param {number} patienceMs
   * @returns {Promise<boolean>} Whether another tab has said in that time that it has any of them.
   */
  areHeld(lanes, patienceMs) {
    const asking = new AbortController();
    return new Promise((resolve) => {
      listen(({ holds }) => holds?.some(([lane]) => lanes.includes(lane)) && resolve(true), asking.signal);
      channel?.postMessage({ asks: lanes });
      setTimeout(resolve, patienceMs, false);
    }).finally(() => asking.abort());
  },
  /** @param {() => void} listener It is called when another tab has taken a lane, because this one was frozen and did not answer. */
  watch: (listener) => listen(({ holds }) => holds?.some(([lane, since]) => since > held.get(lane)) && listener()),
};
