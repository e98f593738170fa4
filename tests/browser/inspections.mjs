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
