//! Earlier races: kept, opened, laid over the present one, deleted and restored.

use std::collections::VecDeque;

use derby_protocol::EventKind;
use derby_protocol::race::RaceFile;
use derby_spec::Plan;
use serde_json::Value;

use super::action::{Effect, Shelf};
use super::choice;
use super::entry::Entry;
use super::lane::{Lane, Launch};
use super::notice::Undo;
use super::race::{REPLAYED, Race};
use super::state::State;
use super::sweep::Swept;

/// As many as `assets/style/race.css` has colours for.
pub(crate) const MOST_OVERLAID: usize = 6;

const LONGEST_NAME: usize = 80;

pub(crate) enum HistoryAction {
    Rename(String, String),
    /// Moves a race to the deleted ones, from where it can be restored.
    Delete(String),
    Restore(String),
    /// Deletes a deleted race for good.
    Erase(String),
    Fetch(String, Purpose),
    /// From the shelf with its ID, or from a user's file.
    Read(Option<String>, Purpose, Result<Box<RaceFile>, String>),
    ClearOverlays,
    /// With the values as typed.
    Sweep(Swept, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To show it, and to put its spec into the editor.
    Open,
    /// Or to take it off again.
    Overlay,
    /// To show it as it was before a reload: as the overlay of this number, or else as the present race.
    Reload(Option<usize>),
}

#[derive(Default)]
pub(crate) struct History {
    /// Newest first, with the deleted ones.
    pub entries: Vec<Entry>,
    /// Each with the number that picks its colour and its letter.
    pub overlaid: Vec<(usize, Race)>,
    /// The races that a sweep has still to run, with their names.
    pub sweep: VecDeque<(String, Plan)>,
}

impl History {
    /// It gets the `wanted` number, if that is free.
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

    /// Takes in a race that has just ended, if any lane got going.
    pub(super) fn record(&mut self, race: &mut Race, effects: &mut Vec<Effect>) {
        if !race.is_kept && race.has_ended() && race.lanes.iter().any(|lane| !lane.record.losses.is_empty()) {
            race.is_kept = true;
            effects.push(Effect::KeepRace(race.id(), Box::new(race.file())));
        }
    }

    fn entry_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }
}

impl State {
    pub(super) fn apply_to_history(&mut self, action: HistoryAction, effects: &mut Vec<Effect>) {
        let amend = |key, field, value| Effect::Amend { shelf: Shelf::Races, key, field, value };
        match action {
            HistoryAction::Rename(id, name) => {
                let name: String = name.trim().chars().take(LONGEST_NAME).collect();
                let Some(entry) = self.history.entry_mut(&id).filter(|_| !name.is_empty()) else { return };
                entry.name.clone_from(&name);
                effects.push(amend(id, "name", name.into()));
                self.take_names_from_history();
            }
            HistoryAction::Delete(id) => {
                let Some(entry) = self.history.entry_mut(&id) else { return };
                entry.is_deleted = true;
                let text = format!("Deleted the race “{}”.", entry.name);
                self.tell_with_undo(text, Some(Undo::Race(id.clone())));
                self.stop_showing(&id);
                effects.push(amend(id, "is_deleted", true.into()));
            }
            HistoryAction::Restore(id) => {
                let Some(entry) = self.history.entry_mut(&id) else { return };
                entry.is_deleted = false;
                self.notice.take_if(|notice| notice.undo == Some(Undo::Race(id.clone())));
                effects.push(amend(id, "is_deleted", false.into()));
            }
            HistoryAction::Erase(id) => self.erase_race(id, effects),
            HistoryAction::Fetch(id, purpose) => {
                let was_overlaid = self.history.overlaid.extract_if(.., |(_, race)| race.id() == id).count() > 0;
                if purpose == Purpose::Open || !was_overlaid {
                    effects.push(Effect::FetchRace(id, purpose));
                }
            }
            HistoryAction::Read(id, purpose, file) => match (file.and_then(|file| self.race_of(id, *file)), purpose) {
                (Ok(race), Purpose::Overlay) => self.history.overlay(race, None),
                (Ok(race), Purpose::Reload(Some(number))) => self.history.overlay(race, Some(number)),
                (Ok(race), Purpose::Reload(None)) => drop(self.race.get_or_insert(race)),
                (Ok(race), Purpose::Open) => self.open_race(race, effects),
                // The user has not asked for it, and may have deleted it in another tab.
                (Err(_), Purpose::Reload(_)) => {}
                (Err(problem), _) => self.tell(Err(format!("The race cannot be opened: {problem}."))),
            },
            HistoryAction::ClearOverlays => self.history.overlaid.clear(),
            HistoryAction::Sweep(swept, values) if self.can_start() => self.start_sweep(swept, &values, effects),
            HistoryAction::Sweep(..) => {}
        }
    }

    /// Takes the list as it is stored, which this tab or another has changed.
    pub(super) fn list_history(&mut self, mut entries: Vec<Entry>) {
        entries.sort_by(|a, b| b.time.total_cmp(&a.time));
        for before in std::mem::replace(&mut self.history.entries, entries) {
            if !before.is_deleted && self.history.entry_mut(&before.id).is_none_or(|entry| entry.is_deleted) {
                self.stop_showing(&before.id);
            }
        }
        self.take_names_from_history();
    }

    fn take_names_from_history(&mut self) {
        for race in self.history.overlaid.iter_mut().map(|(_, race)| race).chain(&mut self.race) {
            let id = race.id();
            if let Some(entry) = self.history.entries.iter().find(|entry| entry.id == id) {
                race.name.clone_from(&entry.name);
            }
        }
    }

    fn stop_showing(&mut self, id: &str) {
        self.history.overlaid.retain(|(_, race)| race.id() != id);
        self.race.take_if(|race| race.id() == id && race.has_ended());
    }

    fn erase_race(&mut self, id: String, effects: &mut Vec<Effect>) {
        let entries = &mut self.history.entries;
        let Some(erased) = entries.extract_if(.., |entry| entry.id == id && entry.is_deleted).next() else { return };
        let is_unused = |digest: &String| {
            entries.iter().all(|entry| !entry.weights.contains(digest)) && self.choice.draft["init"] != **digest
        };
        let blobs = erased.weights.into_iter().filter(is_unused).map(|digest| (Shelf::Blobs, digest));
        effects.push(Effect::Discard(blobs.chain([(Shelf::Races, id.clone()), (Shelf::Events, id.clone())]).collect()));
        self.notice.take_if(|notice| notice.undo == Some(Undo::Race(id)));
    }

    fn open_race(&mut self, mut race: Race, effects: &mut Vec<Effect>) {
        if self.can_stop() {
            self.history.record(&mut race, effects);
            return self.tell(Ok(format!("“{}” is under History. You can open it once this race is over.", race.name)));
        }
        if let Some(undo) = self.replace_net(race.plan.spec().to_value()) {
            self.tell_with_undo(format!("The net under Build is now that of “{}”.", race.name), Some(undo));
        }
        self.race = Some(race);
        self.workshop.shows_playground = true;
        effects.push(Effect::Reveal("race"));
    }

    fn race_of(&mut self, id: Option<String>, file: RaceFile) -> Result<Race, String> {
        let plan = choice::plan_of(file.spec.as_ref().unwrap_or(&Value::Null))
            .ok_or("no lane of it started, or its spec is from a newer version")?;
        let (offers, is_kept, id) = (self.offers(), id.is_some(), id.unwrap_or_else(|| self.fresh_id()));
        let mut unoffered = offers.len()..;
        let lanes = file.lanes.into_iter().enumerate().map(|(place, log)| {
            let index =
                offers.iter().position(|offer| offer.lane == log.lane).or_else(|| unoffered.next()).unwrap_or_default();
            let mut lane = Lane {
                launch: Launch::Accepted,
                shared: log.shared,
                ..Lane::new(format!("{:.80}", log.lane), index, format!("{id}-{place}"), None)
            };
            log.events.into_iter().for_each(|event| lane.append(event.kind));
            lane.close(EventKind::cancelled("The file ends before this lane did."));
            lane
        });
        let mut race = Race::new(REPLAYED, plan, lanes.collect());
        let kept_name = self.history.entries.iter().find(|entry| entry.id == id).map(|entry| entry.name.clone());
        race.name = kept_name.or(file.name).map_or(race.name, |name| name.chars().take(LONGEST_NAME).collect());
        (race.entry, race.is_kept) = (Some(id), is_kept);
        Ok(race)
    }
}
