// What is wrong with the screen that a page shows now, as lists of findings.
import axe from "axe-core";

/** The serious and critical ones that axe-core finds, light and dark. */
export async function violations(page) {
  if (!(await page.evaluate(() => "axe" in self))) await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await page.evaluate(() => self.axe.run({ resultTypes: ["violations"], preload: false }));
    const grave = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    found.push(...grave.map(({ id, nodes }) => `${colorScheme}, ${id} ×${nodes.length}: ${nodes[0].html} ${nodes[0].failureSummary}`));
  }
  return found;
}

/** The page's width, if it scrolls sideways. */
export function overflow(page) {
  return page.evaluate(() => (document.documentElement.scrollWidth > innerWidth ? [`${document.documentElement.scrollWidth} px`] : []));
}

/** Buttons whose words are broken, boxes and menus too narrow for a short text, and figures that are out of sight. */
export function cutOff(page) {
  return page.evaluate(() => {
    const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const isTooNarrow = (element, text) => {
      const { font, paddingLeft, paddingRight } = getComputedStyle(element);
      // A menu's arrow takes about this much.
      const room = element.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight) - (element.matches("select") ? 20 : 0);
      pen.font = font;
      return pen.measureText(text).width > room + 1;
    };
    const isOutOfSight = (element) => {
      const [own, frame] = [element, element.closest(".scroller") ?? element.closest("th")].map((each) => each.getBoundingClientRect());
      return own.right > frame.right + 1;
    };
    return [
      ...all(".controls button").filter((button) => isTooNarrow(button, button.textContent)).map((button) => button.textContent),
      ...all(".editor :is(input, select), .pickers select").map((box) => [box, box.selectedOptions?.[0].text ?? box.value]).filter((pair) => isTooNarrow(...pair)).map(([, text]) => text),
      ...all(".lanes .place, .confusion .accuracy").filter(isOutOfSight).map((figure) => figure.textContent),
    ].map((text) => `${text} is cut off`);
  });
}
