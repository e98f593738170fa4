// Takes the tutorial's pictures by following its steps in Chromium. They show speeds, so use a quiet machine.
//
//   DERBY_BINARY=$(./dev build) CHROMIUM=/usr/bin/chromium node scripts/screenshots.mjs
import { fileURLToPath } from "node:url";
import { CPU_LANES, Derby, SEVEN, shows, startAgent } from "../tests/browser/harness.mjs";

const VIEWPORT = { width: 1200, height: 900 };
const MARGIN = 8;

/** Saves the part of the page that holds all these elements. */
async function save(page, name, ...elements) {
  await page.mouse.move(0, 0);
  await page.evaluate(() => scrollTo({ top: 0, behavior: "instant" }));
  const boxes = await Promise.all(elements.map((element) => element.boundingBox()));
  const x = Math.min(...boxes.map((box) => box.x)) - MARGIN;
  const y = Math.min(...boxes.map((box) => box.y)) - MARGIN;
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + MARGIN - x;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + MARGIN - y;
  const path = fileURLToPath(new URL(`../docs/images/${name}.png`, import.meta.url));
  await page.screenshot({ path, fullPage: true, clip: { x, y, width, height } });
  console.log(`docs/images/${name}.png`);
}

async function firstRace(derby) {
  const { page } = derby;
  await derby.race(CPU_LANES);
  await derby.button("Draw a digit for it to read").waitFor();
  await save(page, "first-race", page.locator("#race"), derby.lane("agent/cpu"));
  await save(page, "charts", page.locator(".card", { has: page.locator(".keep") }));

  await derby.press("Draw a digit for it to read");
  await derby.draw(SEVEN);
  for (const lane of CPU_LANES) await derby.reads(lane, 7);
  await save(page, "draw", page.getByRole("tablist"), derby.button("Clear"), page.locator("[data-model]").last());
}

async function ownNet(derby) {
  const { page } = derby;
  await derby.field("Preset").selectOption("softmax");
  await derby.race(CPU_LANES);
  await derby.press("Edit the net");
  await derby.field("New layer").selectOption("linear");
  await derby.press("Add layer");
  await derby.field("units of layer 1").fill("64");
  await derby.field("New layer").selectOption("relu");
  await derby.press("Add layer");
  await derby.field("Optimizer").selectOption("adam");
  await shows(page.locator("[data-totals]"), /^50,890 parameters/);
  await save(page, "build", page.getByRole("tablist"), derby.button("Add layer"), page.locator("[data-totals]"));
}

async function remoteMachine(derby, link) {
  const { page } = derby;
  await derby.addAgent(link, "lab");
  await derby.checkbox("lab/cpu").check();
  await derby.race([...CPU_LANES, "lab/cpu"]);
  await derby.button("Draw a digit for it to read").waitFor();
  await save(page, "remote", page.locator("#race"), derby.lane("lab/cpu"));
}

// The harness cleans up through a test's `after`.
const cleanups = [];
const scope = { after: (cleanup) => cleanups.unshift(cleanup) };
try {
  const laptop = await startAgent(scope, { options: ["--name", "laptop"] });
  const lab = await startAgent(scope, { options: ["--name", "lab", "--allow-origin", laptop.origin] });
  const derby = await Derby.open(scope, laptop.link, { args: [], context: { viewport: VIEWPORT, reducedMotion: "reduce" } });
  await firstRace(derby);
  await ownNet(derby);
  await remoteMachine(derby, lab.link);
} finally {
  for (const cleanup of cleanups) await cleanup();
}
