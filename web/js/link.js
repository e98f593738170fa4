// The messages between the workers of one browser/cpu lane. They are transferred buffers, since plain http has no shared memory.

export class Link {
  /** For each rank. A `spare` is the last buffer that came, which carries the next message of its size back. */
  #peers;

  /**
   * @param {number} rank The leader's is 0.
   * @param {(Worker | MessagePort | DedicatedWorkerGlobalScope | undefined)[]} ports For each rank but this one.
   */
  constructor(rank, ports) {
    this.rank = rank;
    this.size = ports.length;
    this.#peers = ports.map((port) => {
      const peer = { port, arrived: [], wake: undefined, spare: undefined };
      port?.addEventListener("message", ({ data }) => {
        if (!(data instanceof ArrayBuffer)) return;
        peer.arrived.push(new Uint8Array(data));
        peer.wake?.();
      });
      port?.start?.();
      return peer;
    });
  }

  /**
   * @param {number} to
   * @param {Uint8Array} bytes A view of wasm's memory.
   */
  send(to, bytes) {
    const peer = this.#peers[to];
    const copy = peer.spare?.length === bytes.length ? peer.spare : new Uint8Array(bytes.length);
    peer.spare = undefined;
    copy.set(bytes);
    peer.port.postMessage(copy.buffer, [copy.buffer]);
  }

  /**
   * @param {number} from
   * @returns {Promise<Uint8Array>} To be read before the next `send`.
   */
  async receive(from) {
    const peer = this.#peers[from];
    if (peer.arrived.length === 0) await new Promise((resolve) => (peer.wake = resolve));
    peer.wake = undefined;
    return (peer.spare = peer.arrived.shift());
  }
}
