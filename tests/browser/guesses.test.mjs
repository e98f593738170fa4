// The class's guesses in the Room view, and who has finished.
import assert from "node:assert/strict";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { counts, eventually, preset, sample, shows, startAgent, temporaryFolder } from "./harness.mjs";
import { Room, isSeated, seat } from "./room.mjs";

const spread = (part) => part.locator("[data-choice]").evaluateAll((choices) => choices.map(({ dataset }) => `${dataset.choice} ${dataset.guesses ?? "hidden"}`));

test("the teacher sees who has finished, and reveals the guesses and then the answer, across a restart and a reload", async (t) => {
  const folder = await temporaryFolder(t);
  await copyFile(sample("lesson-v1.md"), join(folder, "mine.md"));
  const room = await Room.open(t, await preset("softmax", 640), ["--lessons", folder]);
  const { teacher } = room;
  const [fox, owl] = [await room.join("=Fox"), await room.join("<b>Owl</b>")];
  const card = teacher.page.getByRole("region", { name: "Guesses" });
  const has = (stage, names) => eventually(async () => assert.deepEqual(await card.locator(`[data-stage="${stage}"] li`).allInnerTexts(), names));
  await teacher.press("Send Two optimizers");
  await has("none", ["=Fox", "<b>Owl</b>"]);

  await owl.page.getByRole("radio", { name: "Plain", exact: true }).check();
  await fox.takeLesson("Adam");
  const right = (await fox.page.locator(".wager .held").innerText()).replace("✓", "").trim();
  await has("finished", ["=Fox"]);
  await has("guessed", ["<b>Owl</b>"]);
  await shows(card.locator("[data-turnout]"), /2 of 2 guessed\s+1 finished/);
  assert.deepEqual([await spread(card), await spread(seat(owl))], [["Plain hidden", "Adam hidden"], []]);

  await teacher.press("Reveal the guesses");
  await eventually(async () => assert.deepEqual([await spread(card), await spread(seat(owl))], Array(2).fill(["Plain 1", "Adam 1"])));
  await shows(seat(owl).locator('[data-choice="Plain"]'), /Your guess/);
  await shows(owl.page.locator(".wager"), /Plain\s+1 vote\s+Adam\s+1 vote/);
  assert.doesNotMatch(await seat(owl).innerText(), /Right/);
  await teacher.press("Reveal the answer");
  await shows(seat(owl).locator(`[data-choice="${right}"]`), /✓ Right/);

  // A guess that is changed while the agent is down counts once it is back.
  room.agent.child.kill("SIGKILL");
  await shows(seat(owl), /out of reach/);
  await owl.page.getByRole("radio", { name: "Adam", exact: true }).check();
  await startAgent(t, room.agent);
  await Promise.all([teacher.page.reload(), fox.reload()]);
  await isSeated(fox, "=Fox");
  await eventually(async () => assert.deepEqual(await spread(card), ["Plain 0", "Adam 2"]));
  await has("finished", ["=Fox"]);

  await teacher.press("Hide the guesses");
  await counts(seat(owl).locator("[data-choice]"), 0);
  const csv = (await teacher.save("Export the results")).buffer.toString();
  assert.match(csv, /"guesses 1: Two optimizers".*"Adam","",2,/);
  assert.match(csv, /"lesson 1: Two optimizers","","'=Fox","","","finished".*"Adam"/);
  assert.deepEqual([teacher.errors, fox.errors, owl.errors], [[], [], []]);
});
