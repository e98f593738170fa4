//! Earlier races: kept, opened, laid over the present one, replayed, and made in a row by a sweep.

use std::collections::VecDeque;

use derby_protocol::EventKind;
use derby_protocol::race::RaceFile;
use derby_spec::Plan;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::{Effect, Shelf};
use super::choice;
use super::draft::{self, Edit};
use super::lane::{Lane, Launch};
use super::race::{REPLAYED, Race};
use super::state::State;

/// As many as `assets/style/race.css` has colours for.
pub(crate) const MOST_OVERLAID: usize = 6;

const LONGEST_NAME: usize = 80;

pub(crate) enum HistoryAction {
    Rename(String, String),
    Delete(String),
    Fetch(String, Purpose),
    /// From the shelf with its ID, or from a user's file.
    Read(Option<String>, Purpose, Result<Box<RaceFile>, String>),
    ClearOverlays,
    /// With the values as typed.
    Sweep(Swept, String),
    /// `io` has stamped a new entry with the time.
    Stamped(Entry),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Open,
    /// Or to take it off again.
    Overlay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Swept {
    LearningRate,
    BatchSize,
    Optimizer,
}

/// What the list shows of a race. Its events are on another shelf, under the same ID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub id: String,
    pub name: String,
    /// In milliseconds since 1970.
    pub time: f64,
    pub lanes: Vec<String>,
    /// The best of its lanes'.
    pub accuracy: Option<f64>,
    /// The digests of its first and last weights.
    pub weights: Vec<String>,
}

#[derive(Default)]
pub(crate) struct History {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// Each with the number that picks its colour and its letter.
    pub overlaid: Vec<(usize, Race)>,
    /// The races that a sweep has still to run, with their names.
    pub sweep: VecDeque<(String, Plan)>,
}

impl History {
    fn overlay(&mut self, race: Race) {
        self.overlaid.retain(|(_, known)| known.id() != race.id());
        if self.overlaid.len() == MOST_OVERLAID {
            self.overlaid.remove(0);
        }
        let free = (0..).find(|style| self.overlaid.iter().all(|(taken, _)| taken != style));
        self.overlaid.push((free.unwrap_or_default(), race));
    }

    /// Takes in a race that has just ended, if any lane got going.
    pub(super) fn record(&mut self, race: &mut Race, effects: &mut Vec<Effect>) {
        if race.is_kept
            || !race.lanes.iter().all(Lane::has_ended)
            || race.lanes.iter().all(|lane| lane.record.losses.is_empty())
        {
            return;
        }
        race.is_kept = true;
        if let Some(known) = self.entries.iter().find(|known| known.id == race.id()) {
            race.name.clone_from(&known.name);
        }
        let trained = race.lanes.iter().filter_map(|lane| {
            if let Some(EventKind::Finished(end)) = &lane.record.closing { end.weights.clone() } else { None }
        });
        let entry = Entry {
            id: race.id(),
            name: race.name.clone(),
            time: 0.0,
            lanes: race.lanes.iter().map(|lane| lane.name.clone()).collect(),
            accuracy: race.lanes.iter().filter_map(|lane| lane.record.accuracy()).reduce(f64::max),
            weights: trained.chain(race.plan.spec().init().map(str::to_owned)).collect(),
        };
        effects.push(Effect::KeepRace(entry, Box::new(race.file())));
    }
}

impl State {
    pub(super) fn apply_to_history(&mut self, action: HistoryAction, effects: &mut Vec<Effect>) {
        let history = &mut self.history;
        match action {
            HistoryAction::Stamped(entry) => {
                history.entries.retain(|known| known.id != entry.id);
                history.entries.insert(0, entry);
            }
            HistoryAction::Rename(id, name) => {
                let name: String = name.trim().chars().take(LONGEST_NAME).collect();
                let Some(entry) = history.entries.iter_mut().find(|entry| entry.id == id && !name.is_empty()) else {
                    return;
                };
                entry.name.clone_from(&name);
                effects.push(Effect::KeepEntry(entry.clone()));
                let shown = history.overlaid.iter_mut().map(|(_, race)| race).chain(&mut self.race);
                shown.filter(|race| race.id() == id).for_each(|race| race.name.clone_from(&name));
            }
            HistoryAction::Delete(id) => {
                let weights = history
                    .entries
                    .extract_if(.., |entry| entry.id == id)
                    .flat_map(|entry| entry.weights)
                    .collect::<Vec<_>>();
                let is_unused = |digest: &String| {
                    history.entries.iter().all(|entry| !entry.weights.contains(digest))
                        && self.choice.draft["init"] != **digest
                };
                let blobs = weights.into_iter().filter(is_unused).map(|digest| (Shelf::Blobs, digest));
                effects.push(Effect::Discard(
                    blobs.chain([(Shelf::Races, id.clone()), (Shelf::Events, id.clone())]).collect(),
                ));
                history.overlaid.retain(|(_, race)| race.id() != id);
                self.race.take_if(|race| race.id() == id && !race.is_live());
            }
            HistoryAction::Fetch(id, purpose) => {
                let was_overlaid = history.overlaid.extract_if(.., |(_, race)| race.id() == id).count() > 0;
                if purpose == Purpose::Open || !was_overlaid {
                    effects.push(Effect::FetchRace(id, purpose));
                }
            }
            HistoryAction::Read(id, purpose, file) => match file.and_then(|file| self.race_of(id, *file)) {
                Err(problem) => self.tell(Err(format!("The race cannot be opened: {problem}."))),
                Ok(race) if purpose == Purpose::Overlay => self.history.overlay(race),
                Ok(mut race) if self.can_stop() => self.history.record(&mut race, effects),
                Ok(race) => {
                    self.choice.replace(race.plan.spec().to_value());
                    self.race = Some(race);
                }
            },
            HistoryAction::ClearOverlays => history.overlaid.clear(),
            HistoryAction::Sweep(swept, values) if self.can_start() => match self.plan_sweep(swept, &values) {
                Ok(races) => {
                    (self.history.sweep, self.history.overlaid) = (races, Vec::new());
                    self.start_next_of_sweep(effects);
                }
                Err(problem) => self.tell(Err(format!("The sweep cannot run: {problem}."))),
            },
            HistoryAction::Sweep(..) => {}
        }
    }

    /// Once a race of a sweep is over, it stays on the charts, and the next one starts.
    pub(super) fn go_on_with_sweep(&mut self, effects: &mut Vec<Effect>) {
        if !self.history.sweep.is_empty()
            && let Some(race) = self.race.take_if(|race| race.lanes.iter().all(Lane::has_ended))
        {
            self.history.overlay(race);
            self.start_next_of_sweep(effects);
        }
    }

    pub(super) fn start_next_of_sweep(&mut self, effects: &mut Vec<Effect>) {
        if let Some((name, plan)) = self.history.sweep.pop_front() {
            self.start(plan, Some(name), effects);
        }
    }

    fn plan_sweep(&self, swept: Swept, values: &str) -> Result<VecDeque<(String, Plan)>, String> {
        // "0,01 0,1" has decimal commas, and "16,32" and "0.01, 0.1" are lists.
        let has_spaces = values.trim().contains([' ', ';']);
        let values = values
            .split(|c| c == ' ' || c == ';' || c == ',' && !has_spaces)
            .map(|value| value.trim_matches(','))
            .filter(|value| !value.is_empty());
        let race = |value: &str| {
            let (pointer, label, setting) = match swept {
                Swept::LearningRate => ("/optimizer/lr", "lr", draft::typed_number(value)),
                Swept::BatchSize => ("/batch_size", "batch", draft::typed_number(value)),
                Swept::Optimizer if self.choice.draft["optimizer"]["type"] == *value => {
                    ("/optimizer", "with", self.choice.draft["optimizer"].clone())
                }
                Swept::Optimizer => (
                    "/optimizer",
                    "with",
                    draft::template(draft::OPTIMIZERS, value).unwrap_or_else(|| serde_json::json!({"type": value})),
                ),
            };
            let mut spec = self.choice.draft.clone();
            draft::apply(&mut spec, Edit::Set(pointer.into(), setting));
            if self.study.forbids(&self.choice.draft, &spec) {
                return Err("that setting is locked".into());
            }
            let plan =
                derby_spec::Spec::parse(spec.to_string()).and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN));
            plan.map(|plan| (format!("{} {label} {value:.20}", Race::name_of(&plan)), plan))
                .map_err(|error| error.to_string())
        };
        let races = values.take(MOST_OVERLAID + 2).map(race).collect::<Result<VecDeque<_>, _>>()?;
        (2..=MOST_OVERLAID + 1)
            .contains(&races.len())
            .then_some(races)
            .ok_or_else(|| format!("give 2 to {} values, with spaces between", MOST_OVERLAID + 1))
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
