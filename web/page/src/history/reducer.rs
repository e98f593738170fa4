//! Opens, renames, deletes and restores earlier races, and lays them over the charts.

use derby_protocol::EventKind;
use derby_protocol::race::RaceFile;
use serde_json::Value;

use super::action::HistoryAction;
use super::agent_runs;
use super::entry::Entry;
use super::state::HistoryState;
use crate::build::{BuildState, draft};
use crate::race::{Imported, Lane, Launch, REPLAYED, Race, RaceState, Scheduler};
use crate::shell::{Effect, ObjectStore, Purpose, ReportOrder, Reported, Shell, Undo};

const LONGEST_NAME: usize = 80;

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a mut BuildState,
    pub races: Scheduler<'a>,
}

pub(crate) fn reduce(history: &mut HistoryState, action: HistoryAction, context: &mut Context, shell: &mut Shell) {
    let update = |key, field, value| Effect::UpdateRecord { store: ObjectStore::Races, key, field, value };
    match action {
        HistoryAction::Rename(id, name) => {
            let name: String = name.trim().chars().take(LONGEST_NAME).collect();
            let Some(entry) = history.entry_mut(&id).filter(|_| !name.is_empty()) else { return };
            entry.name.clone_from(&name);
            shell.effects.push(update(id, "name", name.into()));
            rename_shown_races(history, context.races.race);
        }
        HistoryAction::Delete(id) => {
            let Some(entry) = history.entry_mut(&id) else { return };
            entry.is_deleted = true;
            shell.inform_with_undo(format!("Deleted the race “{}”.", entry.name), Some(Undo::Race(id.clone())));
            stop_showing(history, &id, context.races.race);
            shell.effects.push(update(id, "is_deleted", true.into()));
        }
        HistoryAction::Restore(id) => {
            let Some(entry) = history.entry_mut(&id) else { return };
            entry.is_deleted = false;
            shell.withdraw_undo(|undo| *undo == Undo::Race(id.clone()));
            shell.effects.push(update(id, "is_deleted", false.into()));
        }
        HistoryAction::Erase(id) => erase(history, id, context.build, shell),
        HistoryAction::Fetch(id, purpose) => {
            let was_overlaid = history.overlaid.extract_if(.., |(_, race)| race.id() == id).count() > 0;
            if purpose == Purpose::Open || !was_overlaid {
                shell.effects.push(Effect::FetchRace(id, purpose));
            }
        }
        HistoryAction::Read(id, purpose, file) => {
            match (file.and_then(|file| race_of(history, id, *file, &mut context.races)), purpose) {
                (Ok(race), Purpose::Overlay) => history.overlay(race, None),
                (Ok(race), Purpose::Reload(Some(number))) => history.overlay(race, Some(number)),
                (Ok(race), Purpose::Reload(None)) => drop(context.races.race.current.get_or_insert(race)),
                (Ok(race), Purpose::Open) => open(race, context, shell),
                // The user has not asked for it, and may have deleted it in another tab.
                (Err(_), Purpose::Reload(_)) => {}
                (Err(problem), _) => shell.complain(format!("The race cannot be opened: {problem}.")),
            }
        }
        HistoryAction::OpenRun { agent, run, again } => {
            agent_runs::open(history, &agent, &run, again, &mut context.races, shell)
        }
        HistoryAction::ClearOverlays => history.clear_overlays(),
        HistoryAction::Tick(id) => {
            if history.ticked.extract_if(.., |ticked| *ticked == id).count() == 0 {
                history.ticked.push(id);
            }
        }
        HistoryAction::SetBaseline(id) => history.baseline = id,
        HistoryAction::SaveReport(extension) => {
            shell.effects.extend(report(history, extension).map(Effect::SaveReport))
        }
        HistoryAction::Merge => {
            shell.effects.push(Effect::MergeRaces(history.in_report().iter().map(|entry| entry.id.clone()).collect()));
            history.ticked.clear();
        }
    }
}

fn report(history: &HistoryState, extension: &str) -> Option<ReportOrder> {
    let races = history.in_report();
    let title = races.first()?.name.clone();
    let stored = |entry: &Entry| Reported::Stored(entry.id.clone());
    Some(ReportOrder {
        file_name: Race::file_named("report", &title, extension),
        title,
        races: races.into_iter().map(stored).collect(),
        baseline: history.baseline().map(stored),
    })
}

/// Takes the list as it is stored, which this tab or another has changed.
pub(crate) fn receive_entries(history: &mut HistoryState, mut entries: Vec<Entry>, race: &mut RaceState) {
    entries.sort_by(|a, b| b.time.total_cmp(&a.time));
    for before in std::mem::replace(&mut history.entries, entries) {
        if !before.is_deleted && history.entry(&before.id).is_none_or(|entry| entry.is_deleted) {
            stop_showing(history, &before.id, race);
        }
    }
    rename_shown_races(history, race);
}

/// Starts the next race of a sweep or a lesson once the last is over. That one stays on the charts.
pub(crate) fn continue_series(history: &mut HistoryState, races: &mut Scheduler, shell: &mut Shell) {
    if !races.race.upcoming.is_empty()
        && !races.overview().is_racing()
        && races.agents.is_settled()
        && let Some(race) = races.race.current.take_if(|race| race.has_ended())
    {
        history.overlay(race, None);
        races.start_next(shell);
    }
}

/// Gives the races on the page the names that their entries have.
fn rename_shown_races(history: &mut HistoryState, present: &mut RaceState) {
    for race in history.overlaid.iter_mut().map(|(_, race)| race).chain(&mut present.current) {
        let id = race.id();
        if let Some(entry) = history.entries.iter().find(|entry| entry.id == id) {
            race.name.clone_from(&entry.name);
        }
    }
}

fn stop_showing(history: &mut HistoryState, id: &str, present: &mut RaceState) {
    history.overlaid.retain(|(_, race)| race.id() != id);
    present.current.take_if(|race| race.id() == id && race.has_ended());
}

/// Deletes a deleted race for good, with those of its weights that nothing else needs.
fn erase(history: &mut HistoryState, id: String, build: &BuildState, shell: &mut Shell) {
    let entries = &mut history.entries;
    let Some(erased) = entries.extract_if(.., |entry| entry.id == id && entry.is_deleted).next() else { return };
    let is_unused = |digest: &String| {
        entries.iter().all(|entry| !entry.weights.contains(digest)) && build.draft["init"] != **digest
    };
    let blobs = erased.weights.into_iter().filter(is_unused).map(|digest| (ObjectStore::Blobs, digest));
    let own = [(ObjectStore::Races, id.clone()), (ObjectStore::Events, id.clone())];
    shell.effects.push(Effect::DeleteRecords(blobs.chain(own).collect()));
    shell.withdraw_undo(|undo| *undo == Undo::Race(id));
}

/// Shows a race, and puts its spec into the editor.
fn open(mut race: Race, context: &mut Context, shell: &mut Shell) {
    if context.races.overview().can_stop() {
        race.store_if_over(&mut shell.effects);
        return shell.inform(format!("“{}” is under History. You can open it once this race is over.", race.name));
    }
    if let Some(undo) = context.build.displace(race.plan.spec().to_value(), context.races.race.spec()) {
        shell.inform_with_undo(format!("The net under Build is now that of “{}”.", race.name), Some(undo));
    }
    context.races.race.current = Some(race);
    shell.shows_playground = true;
    shell.effects.push(Effect::ScrollTo("race"));
}

/// Makes a race of a race file, which has an `id` if it comes from the history.
fn race_of(
    history: &HistoryState,
    id: Option<String>,
    mut file: RaceFile,
    races: &mut Scheduler,
) -> Result<Race, String> {
    let plan = draft::plan_of(file.spec.as_ref().unwrap_or(&Value::Null))
        .ok_or("no lane of it started, or its spec is from a newer version")?;
    let imported = Imported::take_from(&mut file);
    let offers = races.overview().offers();
    let is_stored = id.is_some();
    let id = id.unwrap_or_else(|| races.race.fresh_id());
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
    let stored_name = history.entry(&id).map(|entry| entry.name.clone());
    race.name = stored_name.or(file.name).map_or(race.name, |name| name.chars().take(LONGEST_NAME).collect());
    race.entry = Some(id);
    race.is_stored = is_stored;
    race.imported = imported;
    Ok(race)
}
