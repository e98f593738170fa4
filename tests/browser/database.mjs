// The page's IndexedDB, from outside the page's own code.
import { readFile } from "node:fs/promises";
import { sample } from "./harness.mjs";

/** Every key in every object store, apart from the copy of MNIST, once the page's earlier changes have been stored. */
export function storedKeys(page) {
  return page.evaluate(async () => {
    const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await result(indexedDB.open("digit-derby"));
    const names = [...database.objectStoreNames];
    const transaction = database.transaction(names);
    const keys = await Promise.all(names.map(async (name) => (await result(transaction.objectStore(name).getAllKeys())).map((key) => `${name}/${key}`)));
    database.close();
    return keys.flat().filter((key) => !key.startsWith("blobs/mnist-"));
  });
}

/** Changes one byte of each stored set, net, checkpoint and piece of MNIST. */
export function damageBlobs(page) {
  return page.evaluate(async () => {
    const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await result(indexedDB.open("digit-derby"));
    const blobs = () => database.transaction("blobs", "readwrite").objectStore("blobs");
    for (const key of await result(blobs().getAllKeys())) {
      const value = await result(blobs().get(key));
      if (typeof value === "string") continue;
      const bytes = value instanceof Blob ? new Uint8Array(await value.arrayBuffer()) : value;
      bytes[bytes.length >> 1] ^= 0xff;
      await result(blobs().put(value instanceof Blob ? new Blob([bytes]) : bytes, key));
    }
    await result(blobs().count());
    database.close();
  });
}

/** Replaces the database with a sample's. Each of its values is `text`, a blob in `base64`, or another sample as a `blob` or a `buffer`. */
export async function fillDatabase(page, { name, version, shelves }) {
  const values = Object.values(shelves).flatMap(Object.values);
  for (const value of values.filter(({ text }) => !text)) {
    value.bytes = [...(value.base64 ? Buffer.from(value.base64, "base64") : await readFile(sample(value.blob ?? value.buffer)))];
  }
  await page.evaluate(
    ([name, version, shelves]) =>
      new Promise((resolve, reject) => {
        indexedDB.deleteDatabase(name);
        const request = indexedDB.open(name, version);
        request.onupgradeneeded = () => {
          for (const [storeName, entries] of Object.entries(shelves)) {
            const store = request.result.createObjectStore(storeName);
            for (const [key, { text, buffer, bytes }] of Object.entries(entries)) {
              store.put(text ?? (buffer ? new Uint8Array(bytes).buffer : new Blob([new Uint8Array(bytes)])), key);
            }
          }
        };
        request.onsuccess = () => resolve(request.result.close());
        request.onerror = () => reject(request.error);
      }),
    [name, version, shelves],
  );
}

/** Gives a page that has yet to load no room in IndexedDB. */
export async function leaveNoRoom(page) {
  const session = await page.context().newCDPSession(page);
  // The quota must be in force before the page first opens its database.
  await page.route(/\/$/, async (route) => {
    await session.send("Storage.overrideQuotaForOrigin", { origin: new URL(route.request().url()).origin, quotaSize: 1 });
    await route.continue();
  });
}
