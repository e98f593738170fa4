//! The list of earlier races, and those that lie over the charts.

use super::entry::Entry;
use crate::race::Race;

/// The most races that can lie over the charts, which is as many as `assets/style/race.css` has colours for.
pub(crate) const MOST_OVERLAID: usize = 6;

#[derive(Default)]
pub(crate) struct HistoryState {
    /// The stored races, newest first, with the deleted ones.
    pub entries: Vec<Entry>,
    /// The races that lie over the charts, each with the number that picks its colour and its letter.
    pub overlaid: Vec<(usize, Race)>,
}

impl HistoryState {
    pub(crate) fn clear_overlays(&mut self) {
        self.overlaid.clear();
    }

    /// Lays a race over the charts. It gets the `wanted` number, if that is free.
    pub(super) fn overlay(&mut self, race: Race, wanted: Option<usize>) {
        self.overlaid.retain(|(_, known)| known.id() != race.id());
        if self.overlaid.len() == MOST_OVERLAID {
            self.overlaid.remove(0);
        }
        let mut numbers = wanted.into_iter().filter(|&number| number < MOST_OVERLAID).chain(0..);
        let free = numbers.find(|number| self.overlaid.iter().all(|(taken, _)| taken != number));
        self.overlaid.push((free.unwrap_or_default(), race));
        if wanted.is_some() {
            self.overlaid.sort_by_key(|(number, _)| *number);
        }
    }

    pub(super) fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    pub(super) fn entry_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }
}
