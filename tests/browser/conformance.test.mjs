import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { Derby, startAgent, startBrowser, temporaryFolder, withRace } from "./harness.mjs";

const SPECS = "tests/conformance/specs";

// A GPU's exp and tanh are looser.
for (const [lane, tolerance] of [["browser/cpu", "5e-5"], ["browser/gpu", "2e-4"], ["browser/burn", "2e-4"]]) {
  test(`the conformance cases pass on ${lane}`, async (t) => {
    const [{ origin }, folder, context] = [await startAgent(t), await temporaryFolder(t), await (await startBrowser(t)).newContext()];
    for (const name of await readdir(SPECS)) {
      const derby = await Derby.openIn(context, withRace(`${origin}/`, JSON.parse(await readFile(join(SPECS, name))), [lane]));
      await derby.race([lane]);
      const [events] = await derby.runs();
      await writeFile(join(folder, name), events.map((event) => JSON.stringify(event)).join("\n"));
      await derby.page.close();
    }
    // One browser has trained every case, so the judge's command only prints the events.
    const print = ["sh", "-c", 'cat "$0/${1##*/}"', folder, "{}"];
    const options = ["tests/conformance/conform.py", "--tolerance", tolerance, "--", ...print];
    const { status, stdout, stderr } = spawnSync(process.env.DERBY_TEST_PYTHON, options, { encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  });
}
