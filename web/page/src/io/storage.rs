//! The browser's local and session storage, which can be blocked or full.

use std::cell::RefCell;

use derby_protocol::lab::Topic;
use web_sys::Storage;

use super::js::{field, page_address, random_id, window};
use crate::shell::{Snapshot, StorageKey};

thread_local!(static CLIENT: RefCell<Option<String>> = const { RefCell::new(None) });

/// Returns this browser's lasting identity.
pub(super) fn client() -> String {
    CLIENT.with_borrow(Clone::clone).or_else(|| read(StorageKey::Client)).unwrap_or_else(|| {
        let client = random_id() + &random_id();
        adopt(&client);
        client
    })
}

/// Takes an identity for this browser. It lasts at least as long as the page, even where nothing can be stored.
pub(super) fn adopt(client: &str) {
    write(StorageKey::Client, &[client]);
    CLIENT.set(Some(client.into()));
}

/// Reads a value as any tab last wrote it.
pub(super) fn read(key: StorageKey) -> Option<String> {
    read_from(&local()?, key)
}

fn read_from(storage: &Storage, key: StorageKey) -> Option<String> {
    [key.name()].iter().chain(key.older_names()).find_map(|name| storage.get_item(&scoped(name)).ok()?)
}

/// Reads all that the page starts from. What this tab wrote before a reload comes before what others wrote since.
pub(super) fn snapshot() -> Snapshot {
    let mut own = Vec::new();
    let [race, work, sweep] = [StorageKey::Race, StorageKey::Work, StorageKey::Sweep].map(|key| {
        let in_tab = session().and_then(|storage| read_from(&storage, key));
        in_tab.inspect(|_| own.push(key)).or_else(|| read(key))
    });
    let lab = [Topic::Matmul, Topic::Transfer, Topic::Batch, Topic::Split]
        .into_iter()
        .filter_map(|topic| read(StorageKey::Lab(topic)));
    Snapshot {
        agents: read(StorageKey::Agents),
        race,
        work,
        speeds: read(StorageKey::Speeds),
        workers: read(StorageKey::Workers),
        sweep,
        lab: lab.collect(),
        own,
    }
}

/// Stores the first of these values that fits. Returns whether the browser took one.
pub(super) fn write(key: StorageKey, values: &[impl AsRef<str>]) -> bool {
    let name = scoped(key.name());
    let put = |storage: &Storage| {
        key.older_names().iter().for_each(|older| drop(storage.remove_item(&scoped(older))));
        values.iter().any(|value| storage.set_item(&name, value.as_ref()).is_ok())
    };
    if let Some(storage) = session().filter(|_| key.is_per_tab())
        && !put(&storage)
    {
        // An outdated value must not come before the one in the local storage.
        let _ = storage.remove_item(&name);
    }
    local().is_some_and(|storage| put(&storage))
}

/// Returns whether a `storage` event says that another tab has written this key.
pub(super) fn is_about(event: &web_sys::Event, key: StorageKey) -> bool {
    field(event, "key") == scoped(key.name())
}

fn local() -> Option<Storage> {
    window().local_storage().ok()?
}

fn session() -> Option<Storage> {
    window().session_storage().ok()?
}

/// Adds the page's address to a name, since one proxy can serve several agents' pages, each under its own path.
fn scoped(name: &str) -> String {
    format!("{name} {}", page_address())
}
