// What one participant's Chromium downloads over a workshop, from the plain address on a LAN.
import assert from "node:assert/strict";
import { Derby, startBrowser } from "../../browser/harness.mjs";
import { CLASSROOM, isSeated, knock } from "../../browser/room.mjs";

/** Returns the requests up to the end of the first race, and the bytes that each stage adds. */
export async function takePart(scope, relay, link) {
  const context = await (await startBrowser(scope, CLASSROOM)).newContext({ ignoreHTTPSErrors: true });
  const stages = [];
  const note = (stage) => stages.push([stage, relay.bytes - stages.reduce((sum, [, bytes]) => sum + bytes, 0)]);

  const derby = await Derby.openIn(context, link);
  assert.equal(await derby.page.evaluate(() => isSecureContext), false);
  await knock(derby, "Chromium");
  await isSeated(derby, "Chromium");
  note("The page");

  await derby.race(["browser/cpu"]);
  note("Its first race");
  const requests = [...relay.requests];

  for (let lesson = 0; lesson < 8; lesson++) {
    await derby.openTab("Lessons");
    await derby.panel.getByRole("button", { name: "Set up" }).nth(lesson).click();
    await derby.takeLesson((await derby.page.locator(".wager label").first().innerText()).trim());
    await derby.press("Leave the lesson");
  }
  note("All eight lessons");

  await derby.field("Preset").selectOption("softmax");
  await derby.field("Images").selectOption("All");
  await derby.race(["browser/cpu"]);
  note("All of MNIST");

  await derby.field("Images").selectOption("First 10,000");
  await derby.press("Use my GPU");
  await derby.press("Go to the secure page");
  await derby.notice.getByText("You kept your place").waitFor();
  await derby.checkbox("browser/cpu").uncheck();
  await derby.checkbox("browser/gpu").check();
  await derby.press("Start");
  await derby.hasLoss("browser/gpu");
  note("The GPU lane: the page again over https, with 10,000 images");
  return { requests, stages };
}
