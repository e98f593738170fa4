// Real nginx, real ssh and TLS between the page and an agent, all on loopback; and why a connection fails.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { Derby, freePort, preset, startAgent, startBrowser, startProcess, startStaticHost, temporaryFolder, withRace } from "./harness.mjs";

/** These names lead to loopback, but the browser takes them for other machines'. */
const NAMES = "--host-resolver-rules=MAP *.test 127.0.0.1";
const TRUSTING = [NAMES, "--ignore-certificate-errors"];

async function untilListening(port) {
  for (let tries = 0; !(await fetch(`http://127.0.0.1:${port}/`).catch(() => false)); tries++) {
    assert.ok(tries < 600, `nothing listens on ${port}`);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

async function racesOnThePage(t, link, args) {
  const derby = await Derby.open(t, withRace(link, await preset("softmax", 640), ["browser/cpu", "agent/cpu"]), { args });
  await derby.press("Start");
  for (const lane of ["agent/cpu", "browser/cpu"]) await derby.reaches(lane, "finished");
  assert.deepEqual(derby.errors, []);
}

async function racesInATerminal(t, link) {
  const options = ["race", "softmax", "--agent", `lab=${link}`, "--lane", "lab/cpu", "--out", join(await temporaryFolder(t), "race.json")];
  assert.match((await promisify(execFile)(process.env.DERBY_BINARY, options)).stdout, /lab\/cpu.*finished/);
}

async function startNginx(t, port, location) {
  const folder = await temporaryFolder(t);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${folder}/${name};`).join(" ");
  const server = `server { listen 127.0.0.1:${port}; location / { return 404; } ${location} }`;
  const main = `daemon off; master_process off; pid ${folder}/pid; ${process.getuid() === 0 ? "user root;" : ""}`;
  await writeFile(join(folder, "nginx.conf"), `${main} events {} http { access_log off; ${paths} ${server} }`);
  startProcess(t, process.env.DERBY_TEST_NGINX, ["-e", "stderr", "-p", folder, "-c", join(folder, "nginx.conf")]);
  await untilListening(port);
}

const PASS_WEBSOCKETS = 'proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";';

test("behind nginx under a sub-path, with the manual's configuration", async (t) => {
  const [port, agentPort] = [await freePort(), await freePort()];
  const { link } = await startAgent(t, { port: agentPort, options: ["--public-url", `http://lab.test:${port}/derby`] });
  const [, location] = (await readFile("docs/agents.md", "utf8")).match(/```nginx\n(.*?)```/s);
  await startNginx(t, port, location.replace("8728", agentPort));
  assert.ok(link.startsWith(`http://lab.test:${port}/derby/#token=`));
  await racesOnThePage(t, link, [NAMES]);
  await racesInATerminal(t, link.replace("lab.test", "127.0.0.1"));
});

test("behind a portal that passes its path on, at an address without a final slash", async (t) => {
  const [port, agentPort] = [await freePort(), await freePort()];
  const { link } = await startAgent(t, { port: agentPort, options: ["--public-url", `http://lab.test:${port}/node/n1/8728/`] });
  await startNginx(t, port, `location /node/n1/8728 { proxy_pass http://127.0.0.1:${agentPort}; proxy_set_header Host $http_host; ${PASS_WEBSOCKETS} }`);
  await racesOnThePage(t, link.replace("/#", "#"), [NAMES]);
});

test("behind a portal that rewrites Host, the page names the flag, and works with it", async (t) => {
  const [port, agent] = [await freePort(), await startAgent(t)];
  const address = `http://lab.test:${port}/proxy/8728/`;
  await startNginx(t, port, `location /proxy/8728 { rewrite ^/proxy/8728/?(.*) /$1 break; proxy_pass ${agent.origin}; ${PASS_WEBSOCKETS} }`);
  const { page } = await Derby.visit(await (await startBrowser(t, [NAMES])).newContext(), address.slice(0, -1));
  await page.getByText(`start the agent again with --public-url ${address} and`).waitFor();

  agent.child.kill();
  await once(agent.child, "exit");
  const { link } = await startAgent(t, { ...agent, options: ["--public-url", address] });
  await racesOnThePage(t, link.replace("/#", "#"), [NAMES]);
});

test("with TLS through ssh -L, on another port", async (t) => {
  const [folder, port, agent] = [await temporaryFolder(t), await freePort(), await startAgent(t, { options: ["--tls"] })];
  const key = join(folder, "key");
  execFileSync(`${process.env.DERBY_TEST_SSH}-keygen`, ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  // Root's sshd needs a system account that only its service has, so it gets to see itself as nobody.
  const [user, asUser] = process.getuid() === 0 ? ["nobody", "unshare --map-user=nobody --map-group=65534"] : [userInfo().username, ""];
  // The server runs on the client's pipe, so it listens on no port.
  const sshd = `${asUser} ${process.env.DERBY_TEST_SSHD} -i -f /dev/null -h ${key} -o AuthorizedKeysFile=${key}.pub -o StrictModes=no`;
  const settings = [`ProxyCommand=${sshd}`, "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "BatchMode=yes", "IdentitiesOnly=yes"];
  const tunnel = ["-F", "/dev/null", "-N", "-i", key, "-L", `127.0.0.1:${port}:127.0.0.1:${agent.port}`];
  startProcess(t, process.env.DERBY_TEST_SSH, [...tunnel, ...settings.flatMap((setting) => ["-o", setting]), `${user}@localhost`], { signal: "SIGTERM" });
  await untilListening(port);
  const link = agent.link.replace(`127.0.0.1:${agent.port}`, `localhost:${port}`);
  await racesOnThePage(t, link, TRUSTING);
  await racesInATerminal(t, link);
});

test("a failed connection names its cause and the cure", async (t) => {
  const home = await startAgent(t);
  const allowing = (...options) => startAgent(t, { options: ["--allow-origin", home.origin, ...options] });
  const derby = await Derby.open(t, home.link, { args: [NAMES] });
  for (const [name, link, words] of [
    ["down", `http://127.0.0.1:${await freePort()}/#token=a`, /unreachable\. Check that it is running/],
    ["down-tls", `https://127.0.0.1:${await freePort()}/#token=a`, /unreachable\. Check that it is running/],
    ["token", `${(await allowing()).origin}/#token=a`, /refused the token.*digit-derby link/],
    ["certificate", (await allowing("--tls")).link, /does not trust the agent's certificate.*fingerprint starts with \w{16}/s],
    ["origin", (await startAgent(t)).link, new RegExp(`--allow-origin ${home.origin}`)],
    ["host", (await allowing()).link.replace("127.0.0.1", "lab.test"), /--public-url http:\/\/lab\.test/],
    ["path", `${await startStaticHost(t)}#token=a`, /Check the link's path/],
  ]) {
    await derby.addAgent(link, name);
    await derby.agentShows(name, words);
  }
});

test("a page that is newer than its agent says to upgrade", async (t) => {
  const speakVersion2 = () => {
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (json) {
      send.call(this, json.replace('"hello","version":1', '"hello","version":2'));
    };
  };
  const derby = await Derby.open(t, (await startAgent(t)).link, { prepare: (page) => page.addInitScript(speakVersion2) });
  await derby.agentShows("agent", /protocol version 1, and this client 2\. Upgrade/);
});

test("an https page explains mixed content", async (t) => {
  const [home, plain] = [await startAgent(t, { options: ["--tls"] }), await startAgent(t)];
  const derby = await Derby.open(t, home.link, { args: TRUSTING });
  await derby.addAgent(plain.link.replace("127.0.0.1", "lab.test"), "lab");
  await derby.agentShows("lab", /Mixed content.*--tls/);
});

test("a public page explains the local-network permission, and connects once it is granted", async (t) => {
  const home = await startAgent(t, { options: ["--tls"] });
  const origin = `https://demo.test:${home.port}`;
  const local = await startAgent(t, { options: ["--allow-origin", origin] });
  const args = [...TRUSTING, `--ip-address-space-overrides=127.0.0.1:${home.port}=public`];
  const derby = await Derby.open(t, `${origin}/`, { args, prepare: (page) => page.context().grantPermissions([]) });
  await derby.addAgent(local.link, "lab");
  await derby.agentShows("lab", /local-network permission is denied/);
  await derby.page.context().grantPermissions(["local-network-access"]);
  await derby.agentShows("lab", /1 device/);
});
