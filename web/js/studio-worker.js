// The shell of the studio and of the file worker. It gets one question at a time, and answers each with `{json, blob}` or `{failure}`.

/** @type {Promise<{ask: Function}> | undefined} */
let studio;

/** @param {{glue: string, wasm: string}} files */
async function load({ glue, wasm }) {
  const module = await import(new URL(glue, location.href));
  await module.default({ module_or_path: wasm });
  // The file worker has no state, and so no class.
  return module.Studio ? new module.Studio() : module;
}

/** @param {{name: string, blob: Blob}} file */
function readable({ name, blob }) {
  const read = (start, end) => new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, end)));
  return { name, size: blob.size, read };
}

self.onmessage = async ({ data: { module, question, files } }) => {
  let isLoaded = false;
  try {
    const loaded = await (studio ??= load(module));
    isLoaded = true;
    const [json, bytes] = loaded.ask(question, files.map(readable));
    postMessage({ json, blob: new Blob([bytes]) });
  } catch (error) {
    const hasTrapped = error instanceof WebAssembly.RuntimeError;
    const cause = hasTrapped ? "the browser ran out of memory; use a smaller set or net" : error.message;
    postMessage({ failure: isLoaded ? cause : `its engine did not load (${cause}); check the connection`, isDead: hasTrapped || !isLoaded });
  }
};
