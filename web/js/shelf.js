// IndexedDB as a few shelves of values by key. Every call rejects if the browser's storage is blocked or full.

const VERSION = 1;
const SHELVES = ["races", "events", "sets", "blobs"];

/** Another tab can hold the database up for ever, and the page must not wait with it. */
const PATIENCE_MS = 10_000;

/** @type {Promise<IDBDatabase> | undefined} */
let database;

function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("digit-derby", VERSION);
    request.onupgradeneeded = () => SHELVES.forEach((name) => request.result.createObjectStore(name));
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      request.result.onversionchange = request.result.onclose = () => {
        request.result.close();
        database = undefined;
      };
      resolve(request.result);
    };
    setTimeout(reject, PATIENCE_MS, new Error("the database did not open"));
  });
}

/**
 * Resolves only when the whole transaction has been stored.
 * @param {IDBTransactionMode} mode
 * @param {(transaction: IDBTransaction) => IDBRequest | void} work
 */
async function transact(mode, work) {
  const opened = await (database ??= open()).catch((error) => {
    database = undefined;
    throw error;
  });
  const transaction = opened.transaction(SHELVES, mode);
  return new Promise((resolve, reject) => {
    transaction.onabort = () => reject(transaction.error ?? new Error("the browser gave up"));
    try {
      const request = work(transaction);
      transaction.oncomplete = () => resolve(request?.result);
    } catch (error) {
      reject(error);
      transaction.abort();
    }
  });
}

export const shelves = {
  get: (shelf, key) => transact("readonly", (transaction) => transaction.objectStore(shelf).get(key)),
  all: (shelf) => transact("readonly", (transaction) => transaction.objectStore(shelf).getAll()),
  /** @param {[string, string, unknown][]} changes Each a shelf, a key, and a value or `undefined` to delete. All or none are made. */
  change: (changes) =>
    transact("readwrite", (transaction) => {
      for (const [name, key, value] of changes) {
        const shelf = transaction.objectStore(name);
        if (value === undefined) shelf.delete(key);
        else shelf.put(value, key);
      }
    }),
};
