// IndexedDB as a few object stores of values by key. Every call rejects if the browser's storage is blocked or full.
import { IS_WEBKIT } from "./diagnose.js";

/** Version 2 has the same stores. Its races and sets can be marked as deleted, and a blob can be an `ArrayBuffer`. */
const VERSION = 2;
const STORES = ["races", "events", "sets", "blobs"];

/** Another tab can hold the database up for ever, and the page must not wait with it. */
const PATIENCE_MS = 10_000;

/** @type {Promise<IDBDatabase> | undefined} */
let connection;

function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("digit-derby", VERSION);
    request.onupgradeneeded = ({ oldVersion }) => oldVersion === 0 && STORES.forEach((name) => request.result.createObjectStore(name));
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      request.result.onversionchange = request.result.onclose = () => {
        request.result.close();
        connection = undefined;
      };
      resolve(request.result);
    };
    setTimeout(reject, PATIENCE_MS, new Error("the database did not open"));
  });
}

/**
 * Resolves only when the whole transaction has been stored.
 * @param {IDBTransactionMode} mode
 * @param {(transaction: IDBTransaction) => {result: unknown}} work
 */
async function transact(mode, work) {
  const opened = await (connection ??= open()).catch((error) => {
    connection = undefined;
    throw error;
  });
  const transaction = opened.transaction(STORES, mode);
  return new Promise((resolve, reject) => {
    const giveUp = (error) => {
      reject(error ?? new Error("the browser gave up"));
      try {
        transaction.abort();
      } catch {
        // It has ended already.
      }
    };
    transaction.onabort = () => giveUp(transaction.error);
    // After some failed requests WebKit neither completes nor aborts.
    transaction.onerror = ({ target }) => giveUp(target.error);
    try {
      const request = work(transaction);
      transaction.oncomplete = () => resolve(request.result);
    } catch (error) {
      giveUp(error);
    }
  });
}

/** @typedef {[string, string, unknown]} Change A store, a key, and a value or `undefined` to delete. */

/**
 * @param {Change[]} changes
 * @param {[string, string, string | undefined]} [condition]
 */
function write(changes, condition) {
  return transact("readwrite", (transaction) => {
    const outcome = { result: false };
    const apply = () => {
      for (const [name, key, value] of changes) {
        const store = transaction.objectStore(name);
        if (value === undefined) store.delete(key);
        else store.put(value, key);
      }
      outcome.result = true;
    };
    if (condition) {
      const [name, key, text] = condition;
      transaction.objectStore(name).get(key).onsuccess = ({ target: { result } }) => {
        if ((typeof result === "string" ? result : undefined) === text) apply();
      };
    } else {
      apply();
    }
    return outcome;
  });
}

/** WebKit's private mode stores no `Blob`, and one try can hang the database until the page closes. It does store bytes. */
async function withoutBlobs(changes) {
  return Promise.all(changes.map(async ([name, key, value]) => [name, key, value instanceof Blob ? await value.arrayBuffer() : value]));
}

/** To the other tabs. A browser that blocks storage may refuse this too. */
const channel = (() => {
  try {
    return new BroadcastChannel("digit-derby");
  } catch {
    return undefined;
  }
})();

export const database = {
  async get(store, key) {
    const value = await transact("readonly", (transaction) => transaction.objectStore(store).get(key));
    return value instanceof ArrayBuffer ? new Blob([value]) : value;
  },
  /** A store's values, or only those whose keys start with `prefix`. */
  all: (store, prefix) => transact("readonly", (transaction) => transaction.objectStore(store).getAll(prefix && IDBKeyRange.bound(prefix, `${prefix}\uffff`))),
  /**
   * Makes all the changes, or none.
   * @param {Change[]} changes
   * @param {[string, string, string | undefined]} [condition] A store, a key, and the text that must still be there.
   * @returns {Promise<boolean>} Whether the condition held.
   */
  async change(changes, condition) {
    const isMade = await write(IS_WEBKIT ? await withoutBlobs(changes) : changes, condition);
    if (isMade && changes.some(([name]) => name === "races" || name === "sets")) channel?.postMessage(null);
    return isMade;
  },
  /** @param {() => void} listener It is called when another tab has changed the races or the sets. */
  watch: (listener) => channel?.addEventListener("message", () => listener()),
};
