// The page's handle on the studio or the file worker, which starts at the first question and again after it has died.

export class Studio {
  /** @type {Worker | undefined} */
  #worker;
  #latest = Promise.resolve();

  /** @param {{worker: string, glue: string, wasm: string}} module */
  constructor(module) {
    this.module = module;
  }

  /**
   * @param {string} question
   * @param {{name: string, blob: Blob}[]} files
   * @returns {Promise<[string, Blob]>}
   */
  ask(question, files) {
    const answer = this.#latest.then(() => this.#askNow(question, files));
    this.#latest = answer.catch(() => {});
    return answer;
  }

  /** Gives its memory back once it has answered: wasm's never shrinks. */
  rest() {
    this.#latest = this.#latest.then(() => this.#stop());
  }

  #stop() {
    this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #askNow(question, files) {
    const worker = (this.#worker ??= new Worker(this.module.worker, { type: "module" }));
    const { json, blob, failure, isDead } = await new Promise((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = () => resolve({ failure: "its worker did not load; check the connection", isDead: true });
      worker.postMessage({ module: this.module, question, files });
    });
    if (isDead) this.#stop();
    if (failure !== undefined) throw new Error(failure);
    return [json, blob];
  }
}
