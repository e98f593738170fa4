// Takes the README's animation and the tutorial's pictures by following its steps in Chromium. They show speeds, so use a quiet machine.
//
//   DERBY_BINARY=$(./dev build) CHROMIUM=/usr/bin/chromium DERBY_TEST_PYTHON=~/.cache/digit-derby/python/bin/python node scripts/screenshots.mjs
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CPU_LANES, Derby, SEVEN, shows, startAgent, temporaryFolder } from "../tests/browser/harness.mjs";

const VIEWPORT = { width: 1366, height: 768 };
const FIRST_SCREEN = { x: 0, y: 0, width: 1366, height: 716 };
const SETTLE_MS = 400;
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

async function hasPlayed(page) {
  await page.locator("[data-verdict]").waitFor();
  await page.locator(".scrubber:not([data-playing])").waitFor();
  await sleep(SETTLE_MS);
}

/** Goes through the race's snapshots with the scrubber, which shows what the replay does, and joins them into the README's animation. */
async function animate(derby, folder) {
  const scrubber = derby.field("Snapshot");
  const last = Number(await scrubber.getAttribute("max"));
  for (let moment = 1; moment <= last; moment++) {
    await scrubber.fill(String(moment));
    await scrubber.blur();
    await sleep(SETTLE_MS);
    await derby.page.screenshot({ path: join(folder, `${String(moment).padStart(3, "0")}.png`), clip: FIRST_SCREEN });
  }
  execFileSync(process.env.DERBY_TEST_PYTHON, ["scripts/animation.py", folder, "docs/race.gif"], { cwd: new URL("..", import.meta.url) });
}

async function firstRace(derby, folder) {
  const { page } = derby;
  await page.locator("[data-answer]").waitFor();
  await page.screenshot({ path: join(folder, "000.png"), clip: FIRST_SCREEN });
  await derby.race(CPU_LANES);
  await hasPlayed(page);
  await save(page, "first-race", page.locator(".run-bar"), page.locator(".net"));
  await animate(derby, folder);
  await page.getByRole("radio", { name: "By step" }).check();
  await save(page, "charts", page.locator(".chart-card"));

  await derby.draw(SEVEN);
  await derby.press("Open Convolution 0");
  await derby.field("The kernel's place").fill("303");
  await save(page, "draw", page.locator(".net"));
  await derby.press("← Back");
}

async function ownNet(derby) {
  const { page } = derby;
  await derby.field("Preset").selectOption("softmax");
  await derby.race(CPU_LANES);
  await derby.openTab("Build");
  await derby.field("New layer").selectOption("linear");
  await derby.press("Add layer");
  await derby.field("units of layer 1").fill("64");
  await derby.field("New layer").selectOption("relu");
  await derby.press("Add layer");
  await derby.field("Optimizer").selectOption("adam");
  await shows(page.locator("[data-totals]"), /^50,890 parameters/);
  await save(page, "build", page.locator("header"), derby.button("Add layer"));
}

async function remoteMachine(derby, link) {
  const { page } = derby;
  await derby.openTab("Race");
  await derby.press("Lanes and details");
  await derby.addAgent(link, "lab");
  await derby.checkbox("lab/cpu").check();
  await derby.race([...CPU_LANES, "lab/cpu"]);
  await hasPlayed(page);
  await save(page, "remote", page.locator(".run-bar"), derby.lane("lab/cpu"));
}

// The harness cleans up through a test's `after`.
const cleanups = [];
const scope = { after: (cleanup) => cleanups.unshift(cleanup) };
try {
  const laptop = await startAgent(scope, { options: ["--name", "laptop"] });
  const lab = await startAgent(scope, { options: ["--name", "lab", "--allow-origin", laptop.origin] });
  const derby = await Derby.open(scope, laptop.link, { args: [], isPlain: true, context: { viewport: VIEWPORT, reducedMotion: "reduce" } });
  await firstRace(derby, await temporaryFolder(scope));
  await ownNet(derby);
  await remoteMachine(derby, lab.link);
} finally {
  for (const cleanup of cleanups) await cleanup();
}
