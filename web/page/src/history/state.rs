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
    /// The IDs of the races that are ticked for a report.
    pub(super) ticked: Vec<String>,
    /// The ID of the race that was chosen as its baseline.
    pub(super) baseline: String,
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

    /// Returns the races that a report is on, the oldest first: those that are ticked, or else the newest.
    pub(super) fn in_report(&self) -> Vec<&Entry> {
        let kept = self.entries.iter().filter(|entry| !entry.is_deleted);
        let ticked: Vec<_> = kept.clone().rev().filter(|entry| self.ticked.contains(&entry.id)).collect();
        if ticked.is_empty() { kept.take(1).collect() } else { ticked }
    }

    /// Returns the report's baseline, unless that has been deleted or is now in the report itself.
    pub(super) fn baseline(&self) -> Option<&Entry> {
        self.entry(&self.baseline).filter(|entry| !entry.is_deleted && !self.in_report().contains(entry))
    }

    pub(super) fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    pub(super) fn entry_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }
}
