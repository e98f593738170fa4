// An empty page on loopback, which WebGPU takes as secure, for work that does not belong on the product's page.
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

/** `files` maps each path that the page may load to its contents. */
export async function openBlankPage(scope, args, files) {
  const server = createServer(({ url }, response) => {
    if (url === "/") response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>");
    else response.writeHead(url in files ? 200 : 404, { "content-type": "text/javascript" }).end(files[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => server.close().closeAllConnections());
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  scope.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  return page;
}
