// A workshop's room, as its teacher and its participants use it.
import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { storedKeys } from "./database.mjs";
import { Derby, counts, eventually, preset, shows, startAgent } from "./harness.mjs";
import { overflow, violations } from "./inspections.mjs";
import { Room, isSeated, knock, seat } from "./room.mjs";

/** It looks like a formula and like markup. */
const EVE = "=1+1<b>";
const LESSON = { id: "2-learning-rate", title: "How big a step?" };

const small = (changes) => preset("softmax", 640, changes);
const firstLosses = (events) => events.flatMap((event) => event.losses ?? []).slice(0, 5);

/** Enters a finished lane, and returns the accuracy that the agent found, in percent. */
async function enter(derby, lane) {
  await derby.press(`Enter ${lane} in the leaderboard`);
  await shows(derby.notice, /The agent found [\d.]+% on all 10,000 test images/);
  const [, found] = (await derby.notice.innerText()).match(/([\d.]+)%/);
  await derby.press("Dismiss");
  return found;
}

/** Stops the page's scripts with its socket left open. Returns what lets them go on. */
async function freeze(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Debugger.enable");
  await Promise.all([once(session, "Debugger.paused"), session.send("Debugger.pause")]);
  return () => session.send("Debugger.disable");
}

test("a class, from the empty room to the export", async (t) => {
  const room = await Room.open(t, await small());
  const { teacher } = room;
  const standings = teacher.page.getByRole("region", { name: "Room race" });
  const advice = teacher.page.locator("[data-advice]");
  let ada, cy, eve, late;
  // Each step builds on those before, so after a failure the rest would only wait in vain.
  const step = async (name, work) => {
    let isDone = false;
    await t.test(name, async () => {
      await work();
      isDone = true;
    });
    assert.ok(isDone, `The class ends at: ${name}`);
  };

  await step("while nobody is here, the teacher is told what may be in the way", async () => {
    await shows(advice, new RegExp(`Nobody has arrived yet.*Firewall.*port ${room.agent.port}.*client isolation`, "s"));
    await room.has("0 here");
  });

  await step("one participant types the code, wrongly at first", async () => {
    ada = await room.visit(room.secure);
    await knock(ada, "Ada", "AAAAAA");
    await shows(ada.page.getByRole("alert"), /not this room's code/);
    await knock(ada, "Ada", `${room.code.slice(0, 3)} ${room.code.slice(3)}`.toLowerCase());
    await isSeated(ada, "Ada");
    await room.has("1 here");
    await counts(advice, 0);
  });

  await step("two scan the QR code, which follows the address menu, and give only a nickname", async () => {
    const links = [];
    for (const address of [room.secure, room.insecure]) {
      await teacher.field("This machine's address").selectOption(address);
      await eventually(async () => assert.equal(`${await teacher.page.locator("[data-address]").innerText()}/`, address));
      links.push(await room.scan());
      assert.equal(links.at(-1), `${address}#code=${room.code}`);
    }
    [eve, cy] = [await room.join(EVE, links[0]), await room.join("Cy", links[1])];
    assert.deepEqual(await Promise.all([eve, cy].map(({ page }) => page.evaluate(() => isSecureContext))), [true, false]);
    assert.deepEqual([await eve.button("Use my GPU").count(), await cy.button("Use my GPU").count()], [0, 1]);
    await room.has("3 here");
    await shows(room.row("member", "Cy"), /\d+ cores?/);
    assert.deepEqual(await room.row("member", EVE).locator("b").allInnerTexts(), [EVE]);
  });

  await step("a lesson reaches everyone, and a reload keeps a participant's place and edits", async () => {
    await teacher.press(`Send ${LESSON.title}`);
    for (const each of [ada, cy, eve]) await each.lesson(LESSON.id).waitFor();
    await cy.openTab("Build");
    await cy.field("Learning rate").fill("0.25");
    await cy.reload();
    await isSeated(cy, "Cy");
    await eventually(async () => assert.equal(await cy.field("Learning rate").inputValue(), "0.25"));
    await cy.openTab("Race");
    await cy.lesson(LESSON.id).waitFor();
    await room.has("3 here");
  });

  await step("a race runs on every laptop, and is ranked beside the agent's cpu", async () => {
    await teacher.field("Preset").selectOption("softmax");
    await teacher.field("Images").selectOption("First 2,000");
    await teacher.button("Race the room").dblclick();
    await shows(standings, /softmax\. 4 of 4 finished/);
    const runners = standings.getByRole("listitem");
    assert.deepEqual(await runners.locator(".place").allInnerTexts(), ["1", "2", "3", "4"]);
    const times = (await runners.locator("b.result").allInnerTexts()).map(parseFloat);
    assert.deepEqual(times, times.toSorted((a, b) => a - b));
    assert.match(await runners.filter({ hasText: "agent/cpu" }).locator("b.result").innerText(), /^[\d.]+ s$/);
    for (const [name, derby] of [["Ada", ada], ["Cy", cy], [EVE, eve]]) {
      const runner = room.row("runner", `${name} browser/cpu`);
      await derby.reaches("browser/cpu", "finished");
      assert.deepEqual(await runner.locator("b").allInnerTexts(), [name, `${await derby.figure("browser/cpu", "Time")}*`]);
      await shows(seat(derby), new RegExp(`your browser/cpu is number ${await runner.locator(".place").innerText()} of 4 lanes`));
    }
  });

  await step("the leaderboard has the agent's accuracy, marks a browser's time, and refuses a net over budget", async () => {
    const cells = (name) => room.row("entry", name).getByRole("cell").allInnerTexts();
    const found = await enter(eve, "browser/cpu");
    const time = await eve.figure("browser/cpu", "Time");
    await eventually(async () => assert.deepEqual(await cells(EVE), ["1", `${found}%`, `${time}*`, "7,850"]));

    // The same net, tested on all the images by its own run.
    await ada.openTab("Build");
    await ada.field("Test subset").fill("");
    await ada.checkbox("agent/cpu").check();
    await ada.race(["agent/cpu", "browser/cpu"]);
    const accuracy = await ada.figure("agent/cpu", "Accuracy");
    assert.equal(`${await enter(ada, "agent/cpu")}%`, accuracy);
    assert.ok(Math.abs(found - parseFloat(accuracy)) < 0.1, `${found}% for a browser's weights, and ${accuracy}`);
    await eventually(async () => assert.deepEqual((await cells("Ada")).slice(1), [accuracy, await ada.figure("agent/cpu", "Time"), "7,850"]));

    await teacher.field("Parameter budget").selectOption("5,000");
    await counts(teacher.page.locator("[data-entry]"), 0);
    const board = teacher.page.getByRole("region", { name: "Leaderboard" });
    await shows(board, /No entry meets these rules/);
    for (const name of ["Ada", EVE]) await shows(room.row("unranked", name), /over the budget/);
    await shows(seat(cy), /at most 5,000 parameters/);
    await cy.press("Enter browser/cpu in the leaderboard");
    await shows(cy.notice, /has 7,850 parameters, and the budget is 5,000/);
    await teacher.field("Parameter budget").selectOption("10,000");
    await counts(teacher.page.locator("[data-entry]"), 2);
    await seat(cy).getByText("Leaderboard", { exact: true }).click();
    await shows(seat(cy).getByRole("table"), /=1\+1<b>/);
  });

  await step("a race waits neither for a page that hangs nor for one that is closed", async () => {
    const thaw = await freeze(cy.page);
    // Her lane cannot finish before she leaves.
    await eve.page.route("**/worker-*.js", () => {});
    await teacher.field("Preset").selectOption("quick");
    await teacher.press("Race the room");
    await shows(standings, /quick\. 2 of 3 finished/);
    await eve.page.close();
    await room.runnerIs(`${EVE} browser/cpu`, "away");
    await room.has("1 here, 2 away");
    assert.deepEqual(await standings.locator(".place").allInnerTexts(), ["1", "2", "–"]);

    await thaw();
    eve = await Derby.openIn(eve.page.context(), room.secure);
    await isSeated(eve, EVE);
    await room.has("3 here");
  });

  await step("the agent is killed and started again, and the room is as it was", async () => {
    const board = teacher.page.getByRole("region", { name: "Leaderboard" });
    const kept = () => Promise.all([teacher.page.locator("[data-code]"), board, room.row("runner", "Ada browser/cpu").locator("b.result")].map((part) => part.innerText()));
    const before = await kept();
    room.agent.child.kill("SIGKILL");
    await once(room.agent.child, "exit");
    await shows(teacher.page.getByRole("alert"), /out of reach.*the room is kept/);
    for (const each of [ada, cy, eve]) await shows(seat(each), /out of reach/);
    await startAgent(t, room.agent);
    await counts(teacher.page.getByRole("alert"), 0);
    await room.has("3 here");
    assert.deepEqual(await kept(), before);
    for (const [name, derby] of [["Ada", ada], ["Cy", cy], [EVE, eve]]) {
      await counts(seat(derby).getByText("out of reach"), 0);
      await isSeated(derby, name);
    }
  });

  await step("a latecomer gets the lesson, and is offered the race", async () => {
    late = await room.join("Late");
    await late.lesson(LESSON.id).waitFor();
    await shows(seat(late), /The room's race is on quick/);
    assert.deepEqual(await late.runs(), []);
    await late.press("Join the race");
    await room.runnerIs("Late browser/cpu", "finished");
  });

  await step("a participant who is removed is told, and stays out until the teacher undoes that", async () => {
    await room.row("member", "Late").getByText("Late", { exact: true }).click();
    await teacher.press("Remove", room.row("member", "Late"));
    await shows(late.page.getByRole("alert"), /removed you from the room/);
    await room.has("3 here");
    await counts(room.row("runner", "Late browser/cpu"), 0);
    await late.reload();
    await knock(late, "Back again", (await late.field("Join code").count()) > 0 ? room.code : undefined);
    await shows(late.page.getByRole("alert"), /removed you from the room/);
    assert.equal(await seat(late).count(), 0);

    await teacher.press("Let back in", room.row("removed", "Late"));
    await room.runnerIs("Late browser/cpu", "finished");
    await late.press("Join");
    await isSeated(late, "Late");
  });

  await step("the export has the participants, the races and the leaderboard, and no formula", async () => {
    const { name, buffer } = await teacher.save("Export the results");
    const [header, ...lines] = buffer.toString().trim().split("\r\n").map((line) => JSON.parse(`[${line}]`));
    const rows = lines.map((line) => Object.fromEntries(header.map((column, index) => [column, line[index]])));
    const table = (wanted) => rows.filter((row) => row.table === wanted);
    const timers = (wanted) => Object.fromEntries(table(wanted).map((row) => [row.lane === "agent/cpu" ? row.lane : row.name, row.timed_by]));
    assert.equal(name, "room.csv");
    assert.deepEqual(table("participants").map((row) => row.name), ["Ada", `'${EVE}`, "Cy", "Late"]);
    assert.deepEqual(table("leaderboard rules").map((row) => row.parameters), [10_000]);
    assert.deepEqual(table("race 1: softmax").map((row) => row.rank), [1, 2, 3, 4]);
    assert.deepEqual(timers("race 1: softmax"), { Ada: "browser", [`'${EVE}`]: "browser", Cy: "browser", "agent/cpu": "agent" });
    assert.equal(table("race 2: quick").find((row) => row.name === "Ada").state, "finished");
    assert.deepEqual(timers("leaderboard"), { [`'${EVE}`]: "browser", "agent/cpu": "agent" });
    assert.deepEqual([teacher, ada, cy, eve, late].flatMap(({ errors }) => errors), []);
  });
});

/** Gives the participant a net of their own, and sets out for https. Returns the net. */
async function askForGpu(derby) {
  await derby.field("Preset").selectOption("softmax");
  await derby.field("Images").selectOption("First 2,000");
  await derby.openTab("Build");
  await derby.field("Epochs").fill("1");
  await derby.field("Seed").fill("77");
  const spec = await derby.spec();
  await derby.press("Use my GPU");
  await shows(seat(derby), /will warn that the connection is not private/);
  await derby.press("Go to the secure page");
  return spec;
}

test("a participant on the plain address", async (t) => {
  const room = await Room.open(t, await small());
  const mnistBytes = ({ page }) =>
    page.evaluate(() => performance.getEntriesByType("resource").reduce((sum, file) => sum + (file.name.includes("/mnist-") ? file.transferSize : 0), 0));
  const fetchesMnistOnce = async (derby) => {
    await derby.race(["browser/cpu"]);
    assert.ok((await mnistBytes(derby)) > 100_000);
    // The page waits for its database neither when it writes the pieces nor before Start.
    await storedKeys(derby.page);
    await derby.reload();
    await storedKeys(derby.page);
    await derby.race(["browser/cpu"]);
    assert.equal(await mnistBytes(derby), 0);
  };
  const ada = await room.join("Ada");

  await t.test("does not fetch MNIST again after a reload", async () => {
    await ada.field("Images").selectOption("First 2,000");
    await fetchesMnistOnce(ada);
  });

  await t.test("moves to https for the GPU, with their place and their net", async () => {
    assert.ok(await ada.checkbox(/browser\/gpu.*secure page/).isDisabled());
    const spec = await askForGpu(ada);
    await shows(ada.notice, /You kept your place/);
    assert.ok(ada.page.url().startsWith(room.insecure.replace("http:", "https:")) && !ada.page.url().includes("seat="), ada.page.url());
    await isSeated(ada, "Ada");
    await ada.openTab("Build");
    assert.deepEqual(await ada.spec(), spec);
    assert.ok(await ada.checkbox(/browser\/gpu.*Software GPU/).isEnabled());
    await shows(room.row("member", "Ada"), /software GPU/);
    await room.has("1 here");
  });

  // Chromium's own cache keeps nothing that came under a certificate which it does not trust.
  await t.test("does not fetch MNIST again there either", () => fetchesMnistOnce(ada));

  await t.test("comes back, and is told why, where the secure socket fails", async () => {
    const failSecureSockets = () => {
      self.WebSocket = class extends WebSocket {
        constructor(address) {
          super(address.startsWith("wss:") ? `${address}-refused` : address);
        }
      };
    };
    const cy = await room.join("Cy", undefined, (page) => page.addInitScript(failSecureSockets));
    const spec = await askForGpu(cy);
    await shows(cy.notice, /would not open a secure connection.*back on the plain address/);
    assert.ok(cy.page.url().startsWith(room.insecure), cy.page.url());
    await isSeated(cy, "Cy");
    await cy.openTab("Build");
    assert.deepEqual(await cy.spec(), spec);
    await room.has("2 here");
    assert.deepEqual([...ada.errors, ...cy.errors], []);
  });
});

test("the teacher sends a net", async (t) => {
  const room = await Room.open(t, await small());
  const [{ teacher }, ada] = [room, await room.join("Ada")];
  const look = (view) => teacher.page.getByRole("radio", { name: view }).check();
  /** Races the teacher's net on both pages, and returns the participant's events. */
  const sendAndRace = async () => {
    await teacher.race(["agent/cpu"]);
    await look("Room");
    await teacher.press("Send this net");
    await shows(teacher.page.locator("[data-sent]"), /Sent\. The room has this net/);
    await shows(ada.notice, /The teacher has sent a net/);
    await ada.press("Dismiss");
    await ada.race(["browser/cpu"]);
    const [theirs, hers] = [(await teacher.runs()).at(-1), (await ada.runs()).at(-1)];
    const digests = (events) => ["spec_digest", "data_digest"].map((field) => events.find(({ type }) => type === "started")[field]);
    assert.deepEqual(digests(hers), digests(theirs));
    firstLosses(hers).forEach((loss, step) => assert.ok(Math.abs(loss - firstLosses(theirs)[step]) < 1e-3, `step ${step}`));
    return hers;
  };

  await t.test("with loaded weights, and the participant's race starts from them", async () => {
    await look("Playground");
    await teacher.race(["agent/cpu"]);
    await teacher.openTab("Inside");
    const { path } = await teacher.save("Save weights");
    await teacher.openTab("Build");
    await teacher.choose("Load weights", path);
    await teacher.button("Drop the loaded weights").waitFor();
    const [untrained] = firstLosses((await teacher.runs())[0]);
    assert.ok(firstLosses(await sendAndRace())[0] < untrained / 2);
  });

  await t.test("with their own data, and the participant races on that", async () => {
    await look("Playground");
    await teacher.field("Preset").selectOption("quick");
    await teacher.openTab("Data");
    await teacher.choose("Choose files", "two.csv", Array.from({ length: 28 }, (_, row) => `${row % 2}${`,${9 * row}`.repeat(784)}`).join("\n"));
    await teacher.press("Use this set");
    assert.equal((await sendAndRace()).findLast(({ type }) => type === "evaluated").confusion.length, 2);
    assert.deepEqual([...teacher.errors, ...ada.errors], []);
  });
});

test("a class-sized race shows each accuracy, and can be put away", async (t) => {
  const room = await Room.open(t, await small());
  const [{ teacher }, ada] = [room, await room.join("Ada")];
  await teacher.field("Parameter budget").selectOption("5,000");
  await teacher.press("Race the room");
  await shows(seat(ada), /Your present net has 7,850 parameters, which is too many/);
  await room.joinRaceWithCrowd(20);
  const standings = teacher.page.getByRole("region", { name: "Room race" });
  await shows(standings, /22 of 22 finished/);
  for (const runner of await standings.getByRole("listitem").all()) assert.match(await runner.innerText(), /\d+\.\d\d%/);

  await teacher.press("Put the race away");
  await counts(standings, 0);
  await counts(ada.page.locator("[data-room-race]"), 0);
  await teacher.press("Show the last race");
  await shows(standings, /22 of 22 finished/);
});

test("the room, a lesson and the lab have nothing serious for axe-core, and fit 360 px", async (t) => {
  const [room, findings] = [await Room.open(t, await small()), []];
  const look = async (screen, { page }) => {
    const found = await violations(page);
    const wide = page.viewportSize();
    await page.setViewportSize({ width: 360, height: 740 });
    findings.push(...[...found, ...(await overflow(page))].map((finding) => `${screen}: ${finding}`));
    await page.setViewportSize(wide);
  };
  const [{ teacher }, nickname] = [room, "W".repeat(24)];
  await look("the empty room", teacher);
  const derby = await room.visit(room.insecure);
  await knock(derby, nickname, "AAAAAA");
  await derby.page.getByRole("alert").waitFor();
  await look("the join form", derby);
  await knock(derby, nickname, room.code);
  await room.has("1 here");

  await teacher.press("Race the room");
  await enter(derby, "browser/cpu");
  await room.row("entry", nickname).waitFor();
  await room.row("member", nickname).getByText(nickname, { exact: true }).click();
  await look("the room with a race and an entry", teacher);

  await teacher.press("Send Many hands");
  await derby.takeLesson("More than 10 times");
  await seat(derby).getByText("Leaderboard", { exact: true }).click();
  await derby.press("Use my GPU");
  await look("a place in the room, and a checked lesson", derby);

  await derby.press("Leave the lesson");
  await derby.openTab("Lessons");
  await look("the lessons", derby);
  await derby.openTab("Lab");
  await derby.press("Matrix products");
  await derby.panel.getByRole("rowheader", { name: "64×64" }).waitFor();
  await derby.press("Stop measuring");
  await counts(derby.button("Stop measuring"), 0);
  await look("the lab", derby);
  assert.deepEqual(findings, []);
});
