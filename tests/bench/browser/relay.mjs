// What really passes between a browser and an agent. Playwright cannot tell all of its cache from the wire.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Notes each plain http request, and counts the bytes that come back: with headers, but without a plain WebSocket's. */
export async function startRelay(scope, agentPort) {
  const [relay, sockets] = [{ requests: [], bytes: 0 }, new Set()];
  const server = createServer((browser) => {
    const agent = connect(agentPort, "127.0.0.1");
    let counts = true;
    browser.on("data", (chunk) => {
      const head = chunk.toString("latin1");
      const [path, encodings] = [/^GET (\S+) HTTP/.exec(head)?.[1], /^accept-encoding: (.*)\r/im.exec(head)?.[1]];
      if (/^upgrade: websocket/im.test(head)) counts = false;
      else if (path) relay.requests.push({ path, encodings });
    });
    agent.on("data", (chunk) => counts && (relay.bytes += chunk.length));
    for (const [from, to] of [[browser, agent], [agent, browser]]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  return Object.assign(relay, { port: server.address().port });
}
