// The sets of an agent's library and of a static site, and sets on their way to an agent.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { CPU_LANES, Derby, counts, preset, shows, startAgent, startStaticHost, temporaryFolder, withRace, writeSite } from "./harness.mjs";

const run = async (...options) => (await promisify(execFile)(process.env.DERBY_BINARY, options)).stdout;
const gallery = (derby) => derby.page.locator("[data-gallery]");
const radio = (derby, name) => derby.page.getByRole("radio", { name, exact: true });
const tinyNet = () => preset("softmax", 64, { batch_size: 16 });

/** A folder in CIFAR-10's form, in which each class has a shade. 3,000 images take 9 MB. */
async function writeShades(t, count) {
  const folder = await temporaryFolder(t);
  const records = (count) => Buffer.concat(Array.from({ length: count }, (_, index) => Buffer.alloc(3073, 20 * (index % 10) + (index % 7)).fill(index % 10, 0, 1)));
  await writeFile(join(folder, "data_batch_1.bin"), records(count));
  await writeFile(join(folder, "test_batch.bin"), records(20));
  return folder;
}

test("Data opens on MNIST's digits, and the readers are fetched only for a file", async (t) => {
  const fetched = [];
  const prepare = (page) => page.context().on("request", (request) => fetched.push(request.url()));
  const derby = await Derby.open(t, (await startAgent(t)).link, { prepare });
  await derby.openTab("Data");
  await shows(gallery(derby), /MNIST.*60,000 training and 10,000 test images/s);
  await counts(gallery(derby).locator("canvas"), 100);
  const readers = () => fetched.filter((url) => url.includes("/readers-")).length;
  assert.equal(readers(), 0);
  await derby.choose("Choose files", "notes.csv", "no data");
  await derby.page.locator("[data-problem]").waitFor();
  assert.ok(readers() > 0);
  await derby.press("Discard");
  await counts(gallery(derby).locator("canvas"), 100);
  assert.deepEqual(derby.errors, []);
});

test("the owner races every lane on a set of the library, and a guest sees it only once it is shared", async (t) => {
  const agent = await startAgent(t);
  const owner = await Derby.open(t, withRace(agent.link, await tinyNet(), CPU_LANES));
  const guestLink = (await run("link", "--guest", "--state-dir", agent.state)).trim();
  const guest = await Derby.openIn(await owner.page.context().browser().newContext(), guestLink);
  for (const derby of [owner, guest]) await derby.openTab("Data");
  await run("data", "add", "shades", await writeShades(t, 500), "--state-dir", agent.state);
  await radio(owner, "shades").check();
  await shows(gallery(owner), /“shades”.*500 training and 20 test images.*9 50 \+ 2/s);
  await counts(radio(guest, "shades"), 0);

  await owner.checkbox("Share with guests").check();
  await radio(guest, "shades").check();
  await counts(gallery(guest).locator("canvas"), 100);
  await counts(guest.checkbox("Share with guests"), 0);
  assert.ok(JSON.parse(await run("data", "list", "--json", "--state-dir", agent.state)).shades.shared);
  await owner.checkbox("Share with guests").uncheck();
  await counts(radio(guest, "shades"), 0);

  await owner.race(CPU_LANES);
  const digests = (await owner.runs()).map((events) => events.find(({ type }) => type === "started")?.data_digest).filter(Boolean);
  assert.deepEqual(digests, [digests[0], digests[0]]);
  assert.deepEqual([...owner.errors, ...guest.errors], []);
});

test("a static site offers a set in pieces, and loses them with the set", async (t) => {
  const [state, site] = [await temporaryFolder(t), await temporaryFolder(t)];
  await run("data", "add", "shades", await writeShades(t, 3000), "--state-dir", state);
  await writeFile(join(state, "spec.json"), JSON.stringify(await tinyNet()));
  const options = ["--state-dir", state, "--record", join(state, "spec.json")];
  await assert.rejects(writeSite(site, ...options, "--data", "other"), /no set "other" was added/);
  await writeSite(site, ...options, "--data", "Shades");
  const pieces = async () => (await readdir(site)).filter((name) => name.startsWith("set-")).length;
  assert.equal(await pieces(), 2);

  const derby = await Derby.open(t, withRace(await startStaticHost(t, site), await tinyNet(), ["browser/cpu"]));
  await derby.page.route("**/set-*-001.bin", (route) => route.abort());
  await derby.openTab("Data");
  await radio(derby, "shades").check();
  await shows(gallery(derby), /did not arrive/);
  await derby.page.unrouteAll();
  await derby.press("Try again");
  await counts(gallery(derby).locator("canvas"), 100);
  await derby.race(["browser/cpu"]);
  await writeSite(site, ...options);
  assert.deepEqual([await pieces(), derby.errors], [0, []]);
});

for (const role of ["owner", "guest"]) {
  test(`the upload of the ${role}'s page goes on after a cut`, async (t) => {
    const agent = await startAgent(t);
    const link = role === "owner" ? agent.link : (await run("link", "--guest", "--state-dir", agent.state)).trim();
    const sent = [];
    const cutOnce = (near) => {
      const far = near.connectToServer();
      near.onMessage((message) => {
        const { type, part } = JSON.parse(message);
        if (type === "upload") sent.push(part);
        if (type === "upload" && sent.length === 20) near.close();
        else far.send(message);
      });
    };
    const derby = await Derby.open(t, withRace(link, await tinyNet(), ["agent/cpu"]), { prepare: (page) => page.routeWebSocket("**/ws", cutOnce) });
    await derby.drop(await writeShades(t, 3000));
    await derby.press("Use this set");
    await derby.race(["agent/cpu"]);
    const [first, second] = sent.slice(sent.lastIndexOf(0));
    assert.ok(sent.lastIndexOf(0) >= 20 && first === 0 && second > 10 && sent.at(-1) === 35, sent.join());
    assert.deepEqual(derby.errors, []);
  });
}
