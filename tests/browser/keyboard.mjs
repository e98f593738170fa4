// The page as someone without a mouse uses it.
import assert from "node:assert/strict";

/** Presses Tab until the control has the focus, which must show, and then these keys. */
export async function use(control, ...keys) {
  const { keyboard } = control.page();
  await control.waitFor({ state: "attached" });
  const way = (element) => element !== document.activeElement && (element.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING ? "Shift+Tab" : "Tab");
  for (let presses = 0, key; (key = await control.evaluate(way)); presses++) {
    assert.ok(presses < 200, `Tab does not reach ${control}`);
    await keyboard.press(key);
  }
  const isOutlined = (element) => [element, element.closest("label") ?? element].some((each) => getComputedStyle(each).outlineStyle !== "none");
  assert.ok(await control.evaluate(isOutlined), `the focus does not show on ${control}`);
  for (const key of keys) await keyboard.press(key);
}
