// Several agents on one page, and races that outlive it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { Derby, preset, startAgent, startProcess, startStaticHost, temporaryFolder, withRace } from "./harness.mjs";

const derbyCommand = (...options) => execFileSync(process.env.DERBY_BINARY, options, { encoding: "utf8", stdio: "pipe" });

test("close the laptop during a race on a compute node, and the results are there next morning", async (t) => {
  const login = await startAgent(t, { options: ["--no-devices"] });
  const spec = await preset("lenet", 20_000, { epochs: 12 });
  const evening = await Derby.open(t, withRace(login.link, spec, ["node7/cpu", "node8/cpu"]));
  await evening.agentShows("agent", /No devices until a node joins/);
  for (const name of ["node7", "node8"]) startProcess(t, process.env.DERBY_BINARY, ["join", login.link, "--name", name]);
  await evening.agentShows("agent", /2 devices · load \d+%/);
  await evening.press("Start");
  await evening.advances("node7/cpu");
  assert.match(await evening.lane("node8/cpu").innerText(), /Queued at position 1/);
  await evening.checkbox(/node8\/cpu.*Busy, 1 waiting/).waitFor();
  await evening.page.reload();
  await evening.hasLoss("node7/cpu");
  await evening.page.close({ runBeforeUnload: true });

  const stored = () => JSON.parse(derbyCommand("runs", "--json", "--state-dir", login.state));
  while (stored().some(({ state }) => state === "queued" || state === "running")) await new Promise((resolve) => setTimeout(resolve, 200));
  const morning = await Derby.openIn(evening.page.context(), `${login.origin}/`);
  for (const lane of ["node7/cpu", "node8/cpu"]) await morning.reaches(lane, "finished");
  assert.match(await morning.page.getByRole("status").innerText(), /node\d(\/cpu\))? (won in|are within the noise)/);

  const file = (await morning.save("Save race")).path;
  const race = JSON.parse(await readFile(file));
  assert.equal(stored().length, 2);
  for (const [index, { run }] of stored().reverse().entries()) {
    const events = derbyCommand("runs", "show", run, "--json", "--state-dir", login.state).trim().split("\n").map(JSON.parse);
    assert.deepEqual(race.lanes[index].events, events);
  }
  const merged = join(await temporaryFolder(t), "race.json");
  derbyCommand("merge", file, "--out", merged);
  assert.deepEqual(JSON.parse(await readFile(merged)), race, "the page and the terminal write the same file");
  assert.deepEqual([...evening.errors, ...morning.errors], []);
});

test("a page hosted elsewhere adds agents by their links, races them, remembers them and forgets them", async (t) => {
  const host = await startStaticHost(t);
  const options = ["--allow-origin", new URL(host).origin, "--name", "workstation"];
  const [first, second] = [await startAgent(t, { options }), await startAgent(t, { options })];
  const derby = await Derby.open(t, withRace(host, await preset("softmax", 640), ["workstation/cpu", "lab/cpu"]));
  await derby.addAgent("lab:8728");
  assert.match(await derby.page.getByRole("alert").innerText(), /starts with http/);
  await derby.addAgent(` ${first.link} `);
  await derby.addAgent(derbyCommand("link", "--guest", "--state-dir", second.state, "--name", "workstation").trim(), "lab");
  await derby.agentShows("workstation", /1 device/);
  await derby.page.reload();
  await derby.agentShows("lab", /1 device.*as a guest/);
  await derby.press("Start");
  for (const lane of ["workstation/cpu", "lab/cpu"]) await derby.reaches(lane, "finished");
  assert.doesNotMatch(derby.page.url() + (await derby.save("Save race")).buffer, /token/);

  await derby.press("Forget lab");
  await derby.page.reload();
  await derby.agentShows("workstation", /1 device/);
  assert.equal(await derby.agent("lab").count(), 0);
  assert.deepEqual(derby.errors, []);
});

test("another browser finds a run in the agent's list, and can cancel and open it", async (t) => {
  const { link } = await startAgent(t);
  const first = await Derby.open(t, withRace(link, await preset("softmax", 2000, { epochs: 50_000, name: "<b>long</b>" }), ["agent/cpu"]));
  await first.press("Start");
  await first.advances("agent/cpu");
  const second = await Derby.open(t, link);
  await second.page.getByText("Latest runs").click();
  await second.agentShows("agent", /<b>long<\/b> on cpu: running/);
  await second.press("Cancel");
  await first.reaches("agent/cpu", "cancelled");
  await second.press("Open");
  await second.reaches("agent/cpu", "cancelled");
  assert.deepEqual(await second.curve("agent/cpu"), await first.curve("agent/cpu"));
});
