// The page's IndexedDB, from outside the page's own code.
import { readFile } from "node:fs/promises";
import { sample } from "./harness.mjs";

/** Every key on every shelf, apart from the copy of MNIST, once the page's earlier changes have been stored. */
export function shelvedKeys(page) {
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

/** Replaces the database with a sample's. Each of its values is `text`, or the `blob` of another sample. */
export async function fillShelves(page, { name, version, shelves }) {
  const values = Object.values(shelves).flatMap(Object.values);
  for (const value of values.filter(({ blob }) => blob)) value.bytes = [...(await readFile(sample(value.blob)))];
  await page.evaluate(
    ([name, version, shelves]) =>
      new Promise((resolve, reject) => {
        indexedDB.deleteDatabase(name);
        const request = indexedDB.open(name, version);
        request.onupgradeneeded = () => {
          for (const [shelf, entries] of Object.entries(shelves)) {
            const store = request.result.createObjectStore(shelf);
            for (const [key, { text, bytes }] of Object.entries(entries)) store.put(text ?? new Blob([new Uint8Array(bytes)]), key);
          }
        };
        request.onsuccess = () => resolve(request.result.close());
        request.onerror = () => reject(request.error);
      }),
    [name, version, shelves],
  );
}
