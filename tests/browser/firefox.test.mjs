// Playwright cannot drive a stock Firefox, so this speaks WebDriver BiDi to it.
import assert from "node:assert/strict";
import test from "node:test";
import puppeteer from "puppeteer-core";
import { CPU_LANES, PATIENCE_MS, SEVEN, preset, startAgent, withRace } from "./harness.mjs";

test("in Firefox, the CPU lane agrees with an agent's, reads a drawn 7, and is in the history after a reload", async (t) => {
  const { link } = await startAgent(t);
  const browser = await puppeteer.launch({ browser: "firefox", executablePath: process.env.FIREFOX, timeout: PATIENCE_MS });
  t.after(() => browser.close());
  const [page, errors] = [await browser.newPage(), []];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(withRace(link, await preset("quick", 5000), CPU_LANES));
  await page.locator("button.start:enabled").click();
  await page.waitForSelector(".keep button:nth-child(2)");
  const text = (selector) => page.$eval(selector, (element) => element.textContent);
  await page.waitForSelector('[data-lane="browser/cpu"][data-state="finished"]');
  assert.match(await text("[data-verdict]"), /reads [89]\d\.\d+%.*The lanes agree/);

  const pad = await page.waitForSelector(".pad");
  await pad.scrollIntoView();
  const { x, y, width } = await pad.boundingBox();
  for (const [index, [across, down]] of SEVEN.entries()) {
    await page.mouse.move(x + (width * across) / 28, y + (width * down) / 28);
    if (index === 0) await page.mouse.down();
  }
  await page.mouse.up();
  await page.waitForSelector('body:has(.scrubber:not([data-playing])) [data-answer="7"]');

  await page.reload();
  await page.locator('nav a::-p-text(History)').click();
  await page.waitForSelector('[data-race="quick"]');
  assert.deepEqual(errors, []);
});
