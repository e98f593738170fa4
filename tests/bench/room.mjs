// A class arrives at once, while the agent trains. Prints Markdown tables.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { readFile } from "node:fs/promises";
import { Agent, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { PATIENCE_MS, eventually, freePort, preset } from "../browser/harness.mjs";
import { startWorkshop } from "../browser/room.mjs";
import { takePart } from "./browser/participant.mjs";
import { startRelay } from "./browser/relay.mjs";
import { scoped } from "./browser/runs.mjs";
import { median, number, peak, printTable } from "./browser/tables.mjs";

const CLIENTS = 40;
/** As many as a browser opens to one host. */
const CONNECTIONS = 6;
const BEFORE_MS = 5000;

/** Says hello, and resolves at the welcome. `hear` gets every message. */
async function greet(scope, port, hello, hear) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/ws`);
  scope.after(() => socket.terminate());
  socket.on("message", (json) => hear?.(JSON.parse(json)));
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "hello", version: 1, client: randomUUID(), ...hello }));
  for await (const [json] of on(socket, "message", { signal: AbortSignal.timeout(PATIENCE_MS) })) {
    const { type, message } = JSON.parse(json);
    if (type === "welcome") return socket;
    if (type === "refused") throw new Error(message);
  }
}

/** Returns the bytes of the bodies, as they were sent. */
async function download(port, requests) {
  const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  const fetchOne = async ({ path, encodings }) => {
    const options = { agent, host: "127.0.0.1", port, path, headers: { "accept-encoding": encodings }, signal: AbortSignal.timeout(PATIENCE_MS) };
    const [response] = await once(get(options), "response");
    let bytes = 0;
    for await (const chunk of response) bytes += chunk.length;
    if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode} for ${path}`);
    return bytes;
  };
  return (await Promise.all(requests.map(fetchOne)).finally(() => agent.destroy())).reduce((sum, bytes) => sum + bytes);
}

/** Resident bytes, now and at most so far. They are unknown off Linux. */
async function memory({ pid }) {
  const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
  return ["VmRSS", "VmHWM"].map((name) => 1024 * new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
}

const megabytes = (bytes) => `${number(bytes / 1e6, 2)} MB`;
const speed = (from, to) => number((to.samples - from.samples) / (to.train_seconds - from.train_seconds));
const times = (all) => (all.length ? `${number(median(all))} ms, ${number(Math.max(...all))} ms` : "none");

for (const name of ["DERBY_BINARY", "CHROMIUM"]) {
  if (process.env[name]) continue;
  console.error(`${name} is not set. ./dev bench sets it.`);
  process.exit(2);
}

await scoped(async (scope) => {
  const port = await freePort();
  const relay = await startRelay(scope, port);
  const address = `http://class.test:${relay.port}/`;
  const agent = await startWorkshop(scope, port, address);
  const [token, progress] = [new URLSearchParams(new URL(agent.link).hash.slice(1)).get("token"), []];
  let desk;
  const teacher = await greet(scope, port, { token }, (message) => {
    desk = message.desk ?? desk;
    if (message.event?.type === "progress") progress.push(message.event);
  });
  await eventually(() => assert.ok(desk, "the agent shows the teacher no room"));

  const { requests, stages } = await scoped((browserScope) => takePart(browserScope, relay, `${address}#code=${desk.code}`));
  const encodings = [...new Set(requests.map((request) => request.encodings))].join(" or ");

  /** The first report of the run from now on. */
  const nextProgress = (index = progress.length) => eventually(() => progress[index] ?? assert.fail("the run has stopped"));
  teacher.send(JSON.stringify({ type: "submit", run: "long", device: "cpu", spec: await preset("lenet", undefined, { epochs: 999 }) }));
  teacher.send(JSON.stringify({ type: "subscribe", run: "long" }));
  const first = await nextProgress();
  await sleep(BEFORE_MS);
  const [[idle], arrival] = [await memory(agent.child), await nextProgress()];

  const began = performance.now();
  const arrive = async (_, index) => {
    const timed = async (work) => ({ result: await work, ms: performance.now() - began });
    const [welcome, files] = await Promise.all([greet(scope, port, { token: desk.code, nickname: `Client ${index}` }), download(port, requests)].map(timed));
    return { welcome: welcome.ms, files: files.ms, bytes: files.result };
  };
  const outcomes = await Promise.allSettled(Array.from({ length: CLIENTS }, arrive));
  const [last, [crowded, most]] = [await nextProgress(), await memory(agent.child)];
  const [arrived, failures] = [outcomes.flatMap(({ value }) => value ?? []), outcomes.flatMap(({ reason }) => reason?.message ?? [])];

  printTable(
    `${CLIENTS} clients join at once over loopback, while \`lenet\` trains on the agent's \`cpu\`. They share its cores. Each fetches the ` +
      `${requests.length} files that Chromium asked for up to the end of its first race, over ${CONNECTIONS} connections, accepting \`${encodings}\` as Chromium did.`,
    ["Figure", "Value"],
    [
      ["Time to welcome (median, worst)", times(arrived.map(({ welcome }) => welcome))],
      ["Time to all files (median, worst)", times(arrived.map(({ files }) => files))],
      ["Failures", [failures.length, ...new Set(failures)].join("; ")],
      ["Sent to all clients", megabytes(arrived.reduce((sum, { bytes }) => sum + bytes, 0))],
      ["The run's images/s before", speed(first, arrival)],
      ["The run's images/s during", speed(arrival, last)],
      ["The agent's memory without its run (before, after, peak)", [idle, crowded, most].map((bytes) => peak([bytes])).join(", ")],
    ],
  );
  let total = 0;
  printTable(
    "What one participant's Chromium downloads, with headers, in this order.",
    ["Stage", "Adds", "So far", `So far, for ${CLIENTS}`],
    stages.map(([stage, bytes]) => [stage, megabytes(bytes), megabytes((total += bytes)), megabytes(CLIENTS * total)]),
  );
  if (failures.length) process.exitCode = 1;
});
