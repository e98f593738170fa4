// A slow link to a loopback port. Unlike Chromium's throttling, it also holds back workers and WebSockets.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** Returns the port of its near end. All connections share the download speed. */
export async function startSlowLink(scope, port, megabits, roundTripMs) {
  let freeAt = 0;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    let sent = Promise.resolve();
    const inOrder = (at, act) => (sent = sent.then(() => at > performance.now() && sleep(at - performance.now())).then(act));
    far.on("data", (bytes) => {
      freeAt = Math.max(freeAt, performance.now()) + (8 * bytes.length) / (1000 * megabits);
      inOrder(freeAt + roundTripMs, () => near.write(bytes));
    });
    far.on("close", () => inOrder(0, () => near.end())).on("error", () => near.destroy());
    near.on("close", () => far.destroy()).on("error", () => far.destroy());
    near.pipe(far);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => void server.close());
  return server.address().port;
}
