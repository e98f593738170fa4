// The bytes that each browser lane's worker costs to download.
import { once } from "node:events";
import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { engineOf, presentLanes, readManifest, readSiteFile } from "./site.mjs";
import { number, printTable, verdict } from "./tables.mjs";

const TARGET_BYTES = { "browser/cpu": 500e3, "browser/gpu": 500e3, "browser/burn": undefined };

const kilobytes = (bytes) => `${number(bytes / 1e3)} KB`;

/** `fetch` would decompress them. */
async function servedBytes(agent, names, encoding) {
  let bytes = 0;
  for (const name of names) {
    const [response] = await once(get(`${agent.origin}/${name}`, { headers: { "accept-encoding": encoding } }), "response");
    if (response.statusCode !== 200) throw new Error(`The agent has no ${name}. Are DERBY_BINARY and DERBY_SITE from one build?`);
    bytes += (await buffer(response)).length;
  }
  return bytes;
}

/** The scripts, and all that they import. */
async function withImports(...scripts) {
  const found = new Set(scripts);
  for (const script of found) {
    for (const [, name] of (await readSiteFile(script)).matchAll(/^import .* from ["']\.\/(.+)["']/gm)) found.add(name);
  }
  return [...found];
}

export async function downloadsTable({ agent }) {
  const manifest = await readManifest();
  const rows = [];
  for (const lane of await presentLanes(Object.keys(TARGET_BYTES))) {
    const { glue, wasm } = engineOf(manifest, lane);
    const names = [...(await withImports(manifest.worker, glue)), wasm.url];
    const [brotli, gzip, target] = [await servedBytes(agent, names, "br"), await servedBytes(agent, names, "gzip"), TARGET_BYTES[lane]];
    rows.push([`\`${lane}\``, kilobytes(brotli), target ? verdict(kilobytes(target), brotli <= target) : "", kilobytes(gzip)]);
  }
  printTable("Each lane's worker, JavaScript and wasm together, as the agent sends it.", ["Lane", "Brotli", "Target", "gzip"], rows);
}
