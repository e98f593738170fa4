import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import test from "node:test";
import { startAgent } from "./harness.mjs";

// A GPU's exp and tanh are looser.
for (const [lane, tolerance] of [["browser/cpu", "5e-5"], ["browser/gpu", "2e-4"], ["browser/burn", "2e-4"]]) {
  test(`the conformance cases pass on ${lane}`, async (t) => {
    const { origin } = await startAgent(t);
    const train = [process.execPath, "tests/browser/train-in-lane.mjs", `${origin}/`, lane, "{}"];
    const options = ["tests/conformance/conform.py", "--tolerance", tolerance, "--", ...train];
    const { status, stdout, stderr } = spawnSync(process.env.DERBY_TEST_PYTHON, options, { encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  });
}
