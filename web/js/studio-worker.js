// The shell of the studio and of the file worker. It gets one question at a time, and answers each with `{json, blob}` or `{failure}`.
// Meanwhile it sends `{progress}`, the fraction of the question's files that has been read.

const PROGRESS_MS = 100;

/** @type {Promise<{ask: Function}> | undefined} */
let studio;

/** @param {{glue: string, wasm: string}} files */
async function load({ glue, wasm }) {
  const module = await import(new URL(glue, location.href));
  await module.default({ module_or_path: wasm });
  // The file worker has no state, and so no class.
  return module.Studio ? new module.Studio() : module;
}

/** @param {{name: string, blob: Blob}[]} files */
function readable(files) {
  const total = files.reduce((sum, { blob }) => sum + blob.size, 0);
  let [done, reported] = [0, performance.now()];
  return files.map(({ name, blob }) => {
    // A reader may look at a file's end first, and may read some of it twice.
    let unread = blob.size;
    const read = (start, end) => {
      const bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, end)));
      if (performance.now() - reported > PROGRESS_MS) {
        reported = performance.now();
        postMessage({ progress: done / total });
      }
      const counted = Math.min(unread, bytes.length);
      [done, unread] = [done + counted, unread - counted];
      return bytes;
    };
    return { name, size: blob.size, read };
  });
}

self.onmessage = async ({ data: { module, question, files } }) => {
  let isLoaded = false;
  try {
    const loaded = await (studio ??= load(module));
    isLoaded = true;
    const [json, bytes] = loaded.ask(question, readable(files));
    postMessage({ json, blob: new Blob([bytes]) });
  } catch (error) {
    const hasTrapped = error instanceof WebAssembly.RuntimeError;
    const cause = hasTrapped ? "the browser ran out of memory; use a smaller set or net" : error.message;
    postMessage({ failure: isLoaded ? cause : `its engine did not load (${cause}); check the connection`, isDead: hasTrapped || !isLoaded });
  }
};
