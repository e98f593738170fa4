// The page's handle on the studio or the file worker, which starts at the first question and again after it has died.

export class Studio {
  /** @type {Worker | undefined} */
  #worker;
  #latest = Promise.resolve();
  #cancelling = new AbortController();

  /** @param {{worker: string, glue: string, wasm: string}} module */
  constructor(module) {
    this.module = module;
  }

  /**
   * @param {string} question
   * @param {{name: string, blob: Blob}[]} files
   * @param {(fraction: number) => void} [onProgress] With this, the question can be cancelled.
   * @returns {Promise<[string, Blob]>}
   */
  ask(question, files, onProgress) {
    const signal = onProgress && this.#cancelling.signal;
    const answer = this.#latest.then(() => this.#askNow(question, files, onProgress, signal));
    this.#latest = answer.catch(() => {});
    return answer;
  }

  cancel() {
    this.#cancelling.abort();
    this.#cancelling = new AbortController();
  }

  /** Gives its memory back once it has answered: wasm's never shrinks. */
  rest() {
    this.#latest = this.#latest.then(() => this.#stop());
  }

  #stop() {
    this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #askNow(question, files, onProgress, signal) {
    signal?.throwIfAborted();
    const worker = (this.#worker ??= new Worker(this.module.worker, { type: "module" }));
    const { json, blob, failure, isDead } = await new Promise((resolve) => {
      worker.onmessage = ({ data }) => ("progress" in data ? onProgress?.(data.progress) : resolve(data));
      if (signal) signal.onabort = () => resolve({ failure: "it was cancelled", isDead: true });
      worker.onerror = () => resolve({ failure: "its worker did not load; check the connection", isDead: true });
      worker.postMessage({ module: this.module, question, files });
    });
    if (isDead) this.#stop();
    if (failure !== undefined) throw new Error(failure);
    return [json, blob];
  }
}
