// Terms of art, which explain themselves.
import assert from "node:assert/strict";
import test from "node:test";
import { Derby, preset, shows } from "./harness.mjs";
import { overflow, violations } from "./inspections.mjs";

async function open(t, tab, context) {
  const derby = await Derby.withAgent(t, await preset("quick", 640), ["agent/cpu"], { context });
  await derby.openTab(tab);
  return { derby, page: derby.page, tooltip: derby.page.getByRole("tooltip") };
}

test("a term explains itself under the pointer and on focus, until Escape", async (t) => {
  const { derby, page, tooltip } = await open(t, "Sweep");
  await page.locator(".question .term", { hasText: "learning rate" }).hover();
  await shows(tooltip, /^How far each step/);
  const { x, y } = await tooltip.boundingBox();
  await page.mouse.move(x + 150, y + 10, { steps: 5 });
  await shows(tooltip, /^How far each step/);
  assert.deepEqual(await violations(page), []);
  await page.mouse.move(0, 0);
  await tooltip.waitFor({ state: "hidden" });

  await derby.field("Setting").press("Tab");
  await shows(tooltip, /^One small round of learning/);
  assert.equal(await page.locator(":focus").getAttribute("aria-description"), await tooltip.innerText());
  await page.keyboard.press("Escape");
  await tooltip.waitFor({ state: "hidden" });
  await shows(page.locator(":focus"), /^step$/);

  await derby.openTab("Build");
  await derby.field("Batch size").press("Tab");
  await shows(tooltip, /^One pass through/);
  await page.keyboard.type("3");
  await tooltip.waitFor({ state: "hidden" });
  assert.deepEqual([(await derby.spec()).epochs, derby.errors], [3, []]);
});

test("on a phone a tap explains each term within the screen, and opens no keyboard", async (t) => {
  const viewport = { width: 360, height: 640 };
  const { page, tooltip } = await open(t, "Build", { viewport, hasTouch: true });
  const terms = page.locator("label[for] .term").filter({ visible: true });
  const names = await terms.allInnerTexts();
  assert.deepEqual(["kernel", "Learning rate", "Weight decay", "Schedule", "Seed"].filter((name) => !names.includes(name)), []);
  for (const name of new Set(names)) {
    const term = terms.nth(names.indexOf(name));
    await term.tap();
    assert.equal(await tooltip.innerText(), await term.getAttribute("aria-description"));
    const { x, y, width, height } = await tooltip.boundingBox();
    assert.ok(x >= 0 && y >= 0 && x + width <= viewport.width && y + height <= viewport.height, name);
    assert.deepEqual([await overflow(page), await page.locator("input:focus").count()], [[], 0], name);
  }
  await page.touchscreen.tap(2, 300);
  await tooltip.waitFor({ state: "hidden" });
});
