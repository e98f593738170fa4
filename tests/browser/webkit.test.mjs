// Where WebKit differs from the other engines.
import assert from "node:assert/strict";
import test from "node:test";
import { CPU_LANES, preset, startAgent, withRace } from "./harness.mjs";
import { WebKit } from "./webkit.mjs";

test("in WebKit", { skip: process.platform !== "linux" && "WebKitGTK needs Linux" }, async (t) => {
  const webkit = await WebKit.open(t);

  await t.test("a private window keeps a race and its nets over a reload", async (t) => {
    await webkit.visit(withRace((await startAgent(t)).link, await preset("lenet", 640), CPU_LANES));
    await webkit.press("Start");
    await webkit.shows("[data-verdict]", /The lanes agree/);
    await webkit.shows("[data-answer] strong", /\d/);
    await webkit.press("History");
    await webkit.shows("[data-race]", /browser\/cpu, agent\/cpu/);
    await webkit.reload();
    await webkit.press("History");
    await webkit.press("Open", "[data-race]");
    await webkit.press("Inside");
    await webkit.shows('[data-model="browser/cpu"]', /% sure/);
    assert.doesNotMatch(await webkit.evaluate(() => document.body.innerText), /storage is blocked/);
  });

  await t.test("an https page explains why it cannot reach a plain agent on loopback", async (t) => {
    const home = await startAgent(t, { options: ["--tls"] });
    const plain = await startAgent(t, { options: ["--allow-origin", home.origin] });
    await webkit.visit(home.link);
    await webkit.press("Lanes and details");
    await webkit.fill("Agent's link", plain.link);
    await webkit.fill("Agent's name", "lab");
    await webkit.press("Add agent");
    await webkit.shows('[data-agent="lab"]', /Mixed content.*even on this computer.*--tls/);
  });
});
