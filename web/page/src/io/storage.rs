//! The browser's local and session storage, which can be blocked or full.

use std::cell::RefCell;

use web_sys::Storage;

use super::{address, field, random_id, window};
use crate::model::memory::{Recalled, Slot};

thread_local!(static CLIENT: RefCell<Option<String>> = const { RefCell::new(None) });

/// This browser's lasting identity.
pub(super) fn client() -> String {
    CLIENT.with_borrow(Clone::clone).or_else(|| recall(Slot::Client)).unwrap_or_else(|| {
        let client = random_id() + &random_id();
        adopt(&client);
        client
    })
}

/// It lasts at least as long as the page, even where nothing can be stored.
pub(super) fn adopt(client: &str) {
    remember(Slot::Client, &[client]);
    CLIENT.set(Some(client.into()));
}

/// The slot as any tab last wrote it.
pub(super) fn recall(slot: Slot) -> Option<String> {
    let storage = local()?;
    let get = |name| storage.get_item(&key(name)).ok()?;
    get(slot.key()).or_else(|| get(slot.older_key()?))
}

/// All that the page starts from. What this tab wrote before a reload comes before what others have written since.
pub(super) fn recall_all() -> Recalled {
    let mut own = Vec::new();
    let [race, work] = [Slot::Race, Slot::Work].map(|slot| {
        let in_tab = session().and_then(|storage| storage.get_item(&key(slot.key())).ok()?);
        in_tab.inspect(|_| own.push(slot)).or_else(|| recall(slot))
    });
    Recalled { agents: recall(Slot::Agents), race, work, own }
}

/// Stores the first of these values that fits. Returns whether the browser took one.
pub(super) fn remember(slot: Slot, values: &[impl AsRef<str>]) -> bool {
    let name = key(slot.key());
    let put = |storage: &Storage| values.iter().any(|value| storage.set_item(&name, value.as_ref()).is_ok());
    if let Some(storage) = session().filter(|_| slot.is_per_tab())
        && !put(&storage)
    {
        // An outdated value must not come before the one in the local storage.
        let _ = storage.remove_item(&name);
    }
    let Some(storage) = local() else { return false };
    if let Some(older) = slot.older_key() {
        let _ = storage.remove_item(&key(older));
    }
    put(&storage)
}

/// Whether a `storage` event says that another tab has written this slot.
pub(super) fn is_about(event: &web_sys::Event, slot: Slot) -> bool {
    field(event, "key") == key(slot.key())
}

fn local() -> Option<Storage> {
    window().local_storage().ok()?
}

fn session() -> Option<Storage> {
    window().session_storage().ok()?
}

/// One proxy can serve several agents' pages, each under its own path.
fn key(name: &str) -> String {
    format!("{name} {}", address::base())
}
