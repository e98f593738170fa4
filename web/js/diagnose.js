// A failed WebSocket never says why it failed. This finds out with plain requests, which say a little more.

const PATIENCE_MS = 3000;
const LOOPBACK = /^(localhost|.*\.localhost|127(\.\d+){3}|\[::1\])$/;
const PRIVATE = /^(10(\.\d+){3}|192\.168(\.\d+){2}|172\.(1[6-9]|2\d|3[01])(\.\d+){2}|.*\.local)$/;

/** Safari's engine. It has faults that cannot be probed for: they look like a dead port, or do harm when tried. */
export const IS_WEBKIT = navigator.vendor === "Apple Computer, Inc.";

/**
 * @param {URL} url
 * @param {RequestMode} mode
 * @returns {Promise<Response | null>}
 */
function ask(url, mode) {
  return fetch(url, { mode, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
}

/**
 * The permission concerns only a page that is further out than its target. Its name differs between browsers.
 * @param {URL} target
 */
async function lacksLocalNetwork(target) {
  const toLoopback = LOOPBACK.test(target.hostname);
  const here = location.hostname;
  if (LOOPBACK.test(here) || here === target.hostname || (PRIVATE.test(here) && !toLoopback)) return false;
  for (const name of [toLoopback ? "loopback-network" : "local-network", "local-network-access"]) {
    const permission = await navigator.permissions?.query({ name }).catch(() => null);
    if (permission) return permission.state === "denied";
  }
  return false;
}

/**
 * @param {string} address An agent's, up to its final slash.
 * @returns {Promise<string>} One of the causes in `web/page/src/agents/agent.rs`.
 */
export async function diagnose(address) {
  const health = URL.canParse(address) && new URL("health", address);
  if (!health) return "unreachable";
  // Only WebKit counts loopback as mixed content.
  const mayUseHttp = location.protocol !== "https:" || (LOOPBACK.test(health.hostname) && !IS_WEBKIT);
  if (health.protocol === "http:" && !mayUseHttp) return IS_WEBKIT ? "strict_mixed_content" : "mixed_content";

  const answer = await (await ask(health, "cors"))?.json().catch(() => null);
  if (answer?.status === "origin_refused" || answer?.status === "host_refused") return answer.status;
  if (answer?.status === "ok") return "no_socket";
  if (await ask(health, "no-cors")) return "no_agent";
  if (await lacksLocalNetwork(health)) return "local_network";
  if (health.protocol === "http:") return "unreachable";
  if (!mayUseHttp) return "certificate_or_unreachable";
  // An agent answers plain http on its TLS port, so an answer here leaves only the certificate.
  return (await ask(new URL(`http://${health.hostname}:${health.port || 443}/`), "no-cors")) ? "certificate" : "unreachable";
}
