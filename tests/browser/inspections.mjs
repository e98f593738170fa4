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

/** Controls that reach past the screen or their card, lie over another, or have their words on two lines. */
export function misplaced(page) {
  return page.evaluate(() => {
    scrollTo(0, 0);
    // These float over the page on purpose.
    const floating = ".notices, .offers, #tooltip, .readout";
    const controls = [...document.querySelectorAll("button, nav a, select, input, .file")].filter((control) => control.checkVisibility() && !control.closest(floating));
    const boxes = controls.map((control) => control.getBoundingClientRect());
    const name = (control) => control.ariaLabel ?? (control.textContent.slice(0, 30) || control.id);
    const isWrapped = (control) => {
      const range = document.createRange();
      range.selectNodeContents(control);
      const isShortText = control.matches("button, a") && !control.firstElementChild && control.textContent.length <= 20;
      return isShortText && new Set([...range.getClientRects()].map(({ top }) => Math.round(top))).size > 1;
    };
    const isClipped = (control, box) => {
      const frame = (control.closest(".card") ?? document.documentElement).getBoundingClientRect();
      const isOutside = !control.closest(".scroller") && (box.left < frame.left - 1 || box.right > frame.right + 1);
      return isOutside || (control.matches("button, a") && control.scrollWidth > control.clientWidth + 1);
    };
    const shared = (a, b) => Math.min(Math.min(a.right, b.right) - Math.max(a.left, b.left), Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    // A layer's Remove sits on the corner of its face.
    const belongTogether = (a, b) => a.contains(b) || (b.closest(".remover") && b.closest(".column").contains(a));
    return controls.flatMap((control, index) => [
      ...(isWrapped(control) ? [`${name(control)} is wrapped`] : []),
      ...(isClipped(control, boxes[index]) ? [`${name(control)} is clipped`] : []),
      ...controls.filter((other, at) => at > index && shared(boxes[index], boxes[at]) > 2 && !belongTogether(control, other)).map((other) => `${name(control)} overlaps ${name(other)}`),
    ]);
  });
}

/** All that is wrong with the layout at these widths. The page keeps the size that it had. */
export async function atEachWidth(page, widths) {
  const [size, findings] = [page.viewportSize(), []];
  for (const width of widths) {
    await page.setViewportSize({ width, height: width > 1366 ? 1080 : 768 });
    const found = [...(await overflow(page)), ...(await cutOff(page)), ...(await misplaced(page))];
    findings.push(...found.map((finding) => `at ${width} px, ${finding}`));
  }
  await page.setViewportSize(size);
  return findings;
}
