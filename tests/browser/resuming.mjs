// What the tests of reloads and moves ask of a lane that was interrupted.
import assert from "node:assert/strict";
import { storedKeys } from "./database.mjs";
import { eventually, shows } from "./harness.mjs";

export const lossesOf = (events) => events.flatMap((event) => event.losses ?? []);

/** The race on the page, as Save race writes it. */
export async function savedRace(derby) {
  await derby.openTab("Race");
  return JSON.parse((await derby.save("Save race")).buffer);
}

/** Fails unless the events are those of one run, with each step and each evaluation once. */
export function assertOneRun(events) {
  assert.deepEqual(events.map(({ seq }) => seq), [...events.keys()]);
  assert.equal(events.filter(({ type }) => type === "started").length, 1);
  let steps = 0;
  for (const { first_step, losses } of events.filter(({ type }) => type === "progress")) {
    assert.equal(first_step, steps);
    steps += losses.length;
  }
  const evaluated = events.filter(({ type }) => type === "evaluated").map(({ step }) => step);
  assert.deepEqual(evaluated, [...new Set(evaluated)]);
}

/** Presses Step until the lane is paused at this step. */
export async function stepTo(derby, lane, from, to) {
  for (let step = from + 1; step <= to; step++) {
    await derby.press("Step");
    await shows(derby.lane(lane), new RegExp(`Paused at step ${step} `));
  }
}

export async function checkpointKeys(derby) {
  return (await storedKeys(derby.page)).filter((key) => key.startsWith("blobs/checkpoint."));
}

export function hasNoCheckpoints(derby) {
  return eventually(async () => assert.deepEqual(await checkpointKeys(derby), []));
}

/** Takes the scrubber to a lane's first snapshot, and waits until its weights have been read. */
export async function showsFirstSnapshot(derby) {
  await derby.openTab("Race");
  for (const key of ["Home", "ArrowRight"]) await derby.field("Snapshot").press(key);
  await derby.page.locator('.scrubber[data-step="1"]').waitFor();
  await derby.openTab("Inside");
  await shows(derby.page.locator("[data-model]").first(), /% sure/);
  await derby.openTab("Race");
  await derby.field("Snapshot").press("End");
}
