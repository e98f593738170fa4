// The further workers of a browser/cpu lane, as its own worker, the leader, starts and watches them. They end with it.
import { Link } from "./link.js";

/** A follower has as much work as the leader. It is dead after so many seconds, plus so many times the leader's own. */
const PATIENCE_SECONDS = 15;
const PATIENCE_FACTOR = 10;

const CURE = "Run it again, or choose fewer workers under Lanes.";

/**
 * They load their scripts now, so that the lane's turn can come even after the server has gone.
 * @param {number} count
 * @param {string} glue
 */
export function openFollowers(count, glue) {
  return Array.from({ length: count }, (_, index) => {
    const worker = new Worker("./follower-worker.js", { type: "module" });
    const name = `Worker ${index + 2} of the lane's ${count + 1}`;
    const fail = (cause) => self.reportFailure(`${name} failed (${cause}). ${CURE}`);
    worker.onmessage = ({ data }) => data.failure && self.reportFailure(`${name} failed. ${data.failure}`);
    worker.onmessageerror = () => fail("a message of its was lost");
    worker.onerror = (event) => {
      event.preventDefault();
      if (event.message) fail(event.message.replace(/^Uncaught |\.$/g, ""));
      else self.reportFailure(`${name} did not load. Check the connection, and run it again.`);
    };
    worker.postMessage({ type: "load", glue });
    return worker;
  });
}

/**
 * Joins each follower to the others, has it build its replica, and returns the leader's link to them.
 * @param {Worker[]} followers
 * @param {WebAssembly.Module} wasm
 * @param {string} spec
 */
export function lead(followers, wasm, spec) {
  const ports = followers.map(() => followers.map(() => undefined));
  followers.forEach((worker, own) => {
    for (let other = own + 1; other < followers.length; other++) {
      ({ port1: ports[own][other], port2: ports[other][own] } = new MessageChannel());
    }
    worker.postMessage({ type: "run", wasm, spec, rank: own + 1, ports: ports[own] }, ports[own].filter(Boolean));
  });
  return new WatchedLink(0, [undefined, ...followers]);
}

/** A browser tells nobody when a worker has ended without an error, so the leader times its waits. */
class WatchedLink extends Link {
  /** When the leader was last seen idle: at the end of a wait, or at a tick, as in a pause. */
  #idle = performance.now();
  /** While it waits, how much longer it will. Ticks are counted, so that a frozen tab uses none of it up. */
  #secondsLeft = Infinity;
  /** The longest that the leader has worked without a break. */
  #longestSeconds = 0;

  constructor(rank, ports) {
    super(rank, ports);
    setInterval(() => {
      this.#idle = performance.now();
      if (--this.#secondsLeft < 0) self.reportFailure(`One of the lane's ${this.size} workers has stopped answering. ${CURE}`);
    }, 1000);
  }

  async receive(from) {
    this.#longestSeconds = Math.max(this.#longestSeconds, (performance.now() - this.#idle) / 1000);
    this.#secondsLeft = PATIENCE_SECONDS + PATIENCE_FACTOR * this.#longestSeconds;
    const bytes = await super.receive(from);
    this.#secondsLeft = Infinity;
    this.#idle = performance.now();
    return bytes;
  }
}
