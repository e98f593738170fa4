// What the built page holds.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

export function readSiteFile(name) {
  return readFile(join(process.env.DERBY_SITE, name), "utf8");
}

export async function readManifest() {
  const names = await readdir(process.env.DERBY_SITE);
  return JSON.parse(await readSiteFile(names.find((name) => /^manifest-.*\.json$/.test(name))));
}

/** The manifest's entry for the engine of a lane such as `browser/cpu`, if there is one. Chromium gets the relaxed build. */
export function engineOf(manifest, lane) {
  if (lane === "browser/cpu" && manifest.relaxed) return manifest.relaxed;
  return Object.values(manifest).find((entry) => entry.glue?.includes(`${lane.split("/")[1]}-`));
}

/** Those of the lanes that the page has. Says which it lacks. */
export async function presentLanes(lanes) {
  const manifest = await readManifest();
  const present = lanes.filter((lane) => engineOf(manifest, lane));
  for (const lane of lanes) if (!present.includes(lane)) console.log(`\nThis build has no lane \`${lane}\`, so it is left out.`);
  return present;
}
