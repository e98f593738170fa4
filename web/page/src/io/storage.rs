//! The browser's local storage, which can be blocked or full.

use std::sync::LazyLock;

use super::{address, random_id, window};
use crate::model::memory::Slot;

/// This browser's lasting identity.
pub(super) static CLIENT: LazyLock<String> = LazyLock::new(|| {
    recall(Slot::Client).unwrap_or_else(|| {
        let client = random_id() + &random_id();
        remember(Slot::Client, &client);
        client
    })
});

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
