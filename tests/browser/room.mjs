// A workshop's agent, with its teacher's page and a browser context for each participant.
import assert from "node:assert/strict";
import decodeQR from "qr/decode.js";
import { Derby, SOFTWARE_GPU, eventually, freePort, shows, startAgent, startBrowser, withRace } from "./harness.mjs";

/** The name leads to loopback, but to the browser it is an insecure origin, as a laptop on the room's wifi is. */
export const CLASSROOM = [...SOFTWARE_GPU, "--host-resolver-rules=MAP class.test 127.0.0.1"];

export function startWorkshop(test, port, address, options = []) {
  return startAgent(test, { port, options: ["--workshop", "--bind", "127.0.0.1", "--public-url", address, ...options] });
}

/** Fills in the join form, which has a field for the code only where no link has brought it. */
export async function knock(derby, nickname, code) {
  if (code) await derby.field("Join code").fill(code);
  await derby.field("Nickname").fill(nickname);
  await derby.press("Join");
}

export const seat = (derby) => derby.page.getByRole("region", { name: "Room", exact: true });

export function isSeated(derby, nickname) {
  return seat(derby).locator("[data-nickname]").and(derby.page.getByText(nickname, { exact: true })).waitFor();
}

export class Room {
  /** `spec` is the net on the teacher's page, and `options` are further flags for the agent. */
  static async open(test, spec, options) {
    const [room, port] = [new Room(), await freePort()];
    [room.insecure, room.secure] = [`http://class.test:${port}/`, `http://127.0.0.1:${port}/`];
    room.agent = await startWorkshop(test, port, room.insecure, options);
    room.browser = await startBrowser(test, CLASSROOM);
    // The room's view has no status line, which `Derby.openIn` would wait for.
    room.teacher = await Derby.visit(await room.browser.newContext(), withRace(room.agent.link, spec, ["agent/cpu"]));
    room.code = await room.teacher.page.locator("[data-code]").innerText();
    return room;
  }

  /** A newcomer's page. Its user clicks through the warning about the agent's certificate. */
  async visit(link, prepare) {
    return Derby.openIn(await this.browser.newContext({ ignoreHTTPSErrors: true }), link, prepare);
  }

  async join(nickname, link = `${this.insecure}#code=${this.code}`, prepare) {
    const derby = await this.visit(link, prepare);
    await knock(derby, nickname);
    await isSeated(derby, nickname);
    return derby;
  }

  /** Scripted participants, each of which reports that it has finished the present race. */
  joinRaceWithCrowd(size) {
    const join = ([size, token]) => {
      for (let index = 1; index <= size; index++) {
        const socket = new WebSocket(`ws://${location.host}/ws`);
        socket.onopen = () => socket.send(JSON.stringify({ type: "hello", version: 1, token, client: `crowd${index}`, nickname: `Seat ${index}` }));
        socket.onmessage = ({ data }) => {
          const { race } = JSON.parse(data);
          if (!race || race.standings.length > 0) return;
          const standing = { lane: "browser/cpu", state: "finished", steps: race.total_steps, train_seconds: index, accuracy: 0.75 };
          socket.send(JSON.stringify({ type: "room", order: "progress", race: race.number, standing }));
        };
      }
    };
    return this.teacher.page.evaluate(join, [size, this.code]);
  }

  /** What a camera reads off the teacher's screen. */
  async scan() {
    const picture = await this.teacher.page.getByRole("img", { name: "QR code" }).screenshot();
    const { width, height, data } = await this.teacher.page.evaluate(async (bytes) => {
      const image = await createImageBitmap(new Blob([bytes]));
      const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
      pen.drawImage(image, 0, 0);
      return { width: image.width, height: image.height, data: pen.getImageData(0, 0, image.width, image.height).data };
    }, new Uint8Array(picture));
    return decodeQR({ width, height, data }, { effort: Infinity, timeLimit: Infinity });
  }

  /** On the teacher's page: a `member`, a leaderboard's `entry`, or a race's `runner`, which is a name and a lane. */
  row(kind, name) {
    return this.teacher.page.locator(`[data-${kind}=${JSON.stringify(name)}]`);
  }

  has(headcount) {
    return shows(this.teacher.page.getByRole("region", { name: "Participants" }).getByRole("heading", { level: 2 }), new RegExp(`^${headcount}$`));
  }

  runnerIs(name, state) {
    return eventually(async () => assert.equal(await this.row("runner", name).getAttribute("data-state"), state));
  }
}
