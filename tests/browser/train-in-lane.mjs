// usage: node train-in-lane.mjs LINK LANE SPEC_FILE
// Trains a spec on the page, and prints the lane's events as `digit-derby train --json` would.
import { readFile } from "node:fs/promises";
import { Derby, withRace } from "./harness.mjs";

const [link, lane, file] = process.argv.slice(2);
const cleanUps = [];
try {
  const spec = JSON.parse(await readFile(file));
  const derby = await Derby.open({ after: (cleanUp) => cleanUps.push(cleanUp) }, withRace(link, spec, [lane]));
  await derby.press("Start");
  await derby.reaches(lane, "finished");
  const [events] = await derby.runs();
  events.forEach((event) => console.log(JSON.stringify(event)));
} catch (error) {
  console.error(error.message.slice(0, 290));
  process.exitCode = 1;
} finally {
  await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
}
