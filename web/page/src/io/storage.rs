//! The browser's local storage, which can be blocked or full.

use std::cell::RefCell;

use super::{address, random_id, window};
use crate::model::memory::Slot;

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
    remember(Slot::Client, client);
    CLIENT.set(Some(client.into()));
}

pub(super) fn recall(slot: Slot) -> Option<String> {
    window().local_storage().ok()??.get_item(&key(slot)).ok()?
}

/// Returns whether the browser took it.
pub(super) fn remember(slot: Slot, value: &str) -> bool {
    window().local_storage().ok().flatten().is_some_and(|storage| storage.set_item(&key(slot), value).is_ok())
}

/// One proxy can serve several agents' pages, each under its own path.
fn key(slot: Slot) -> String {
    format!("{} {}", slot.key(), address::base())
}
