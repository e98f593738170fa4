// WebKitGTK, Safari's engine, through its WebDriver server on a virtual display. Such a session is always a private one.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { eventually, freePort, startProcess } from "./harness.mjs";

export class WebKit {
  static async open(test) {
    const webkit = new WebKit();
    // First, since only the driver can end the browser that it has started.
    test.after(() => webkit.send("DELETE", "").catch(() => {}));
    const screen = startProcess(test, "Xvfb", ["-displayfd", "1", "-nolisten", "tcp"], { signal: "SIGTERM" });
    const [display] = await once(createInterface(screen.stdout), "line");
    const port = await freePort();
    startProcess(test, process.env.WEBKIT_DRIVER, [`--port=${port}`], { env: { DISPLAY: `:${display}`, GDK_BACKEND: "x11" } });
    webkit.address = `http://127.0.0.1:${port}`;
    await eventually(() => webkit.send("GET", "/status"));
    const { sessionId } = await webkit.send("POST", "/session", { capabilities: { alwaysMatch: { acceptInsecureCerts: true } } });
    webkit.address += `/session/${sessionId}`;
    return webkit;
  }

  async send(method, path, body) {
    const response = await fetch(this.address + path, { method, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    assert.ok(response.ok, `${path}: ${value?.error} ${value?.message}`);
    return value;
  }

  visit(url) {
    return this.send("POST", "/url", { url });
  }

  reload() {
    return this.send("POST", "/refresh", {});
  }

  /** Runs a function in the page, with these arguments. */
  evaluate(work, ...args) {
    return this.send("POST", "/execute/sync", { script: `return (${work})(...arguments)`, args });
  }

  /** Presses the button that has this text, inside what fits a selector, once it can be pressed. */
  press(text, within = "body") {
    const press = (text, within) => [...document.querySelectorAll(`${within} :is(button:enabled, nav a)`)].find((button) => button.textContent === text).click();
    return eventually(() => this.evaluate(press, text, within));
  }

  fill(label, text) {
    return eventually(() => this.evaluate((label, text) => void (document.querySelector(`[aria-label="${label}"]`).value = text), label, text));
  }

  /** Waits for the text of the first element that fits a selector. */
  shows(selector, pattern) {
    return eventually(async () => assert.match(await this.evaluate((selector) => document.querySelector(selector).innerText, selector), pattern));
  }
}
