//! The user's work apart from the race: how it is stored, and how a page that has just loaded takes it up again.

use std::collections::BTreeMap;

use derby_protocol::room::Assignment;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fragment::Link;
use super::state::State;
use crate::build::{StoredNet, draft};
use crate::lessons::{self, Progress};
use crate::race::stored::RestoredRace;
use crate::shell::{Effect, Purpose, Snapshot, StorageKey};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    /// The fragment in the address bar, by which a reload is told from a new link.
    address: String,
    net: Option<StoredNet>,
    lanes: Option<Vec<String>>,
    /// The ID of the open lesson.
    lesson: Option<String>,
    is_lesson_running: bool,
    /// The progress of each lesson, by its ID.
    progress: BTreeMap<String, Progress>,
    /// The teacher's latest assignment that the page has taken up.
    assignment: Option<Assignment>,
    /// Each overlay's number, and its race's ID in the history.
    overlaid: Vec<(usize, String)>,
    /// The names and specs of the races that a sweep or a lesson has still to run.
    sweep: Vec<(String, Value)>,
    /// Whether the full table, the choice of lanes and the agents are shown.
    shows_details: bool,
}

/// How the page has come to load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    /// Its link is only its own address from before, and so has nothing new to say.
    Reload,
    NewLink,
}

impl Work {
    fn of(state: &State) -> Self {
        Self {
            address: state.address.clone(),
            net: Some(state.build.to_stored()),
            lanes: state.race.ticked.clone(),
            lesson: state.lessons.open_id().map(str::to_owned),
            is_lesson_running: state.lessons.is_running(),
            progress: state.lessons.progress.clone(),
            assignment: state.room.assignment.clone(),
            shows_details: state.stage.shows_details,
            overlaid: state.history.overlaid.iter().map(|(number, race)| (*number, race.id())).collect(),
            sweep: state.race.upcoming.iter().map(|(name, plan)| (name.clone(), plan.spec().to_value())).collect(),
        }
    }

    /// Adds what it can of the work that was done here earlier.
    fn over(mut self, earlier: Self) -> Self {
        for (id, progress) in earlier.progress {
            self.progress.entry(id).or_insert(progress);
        }
        if let (Some(net), Some(earlier)) = (&mut self.net, earlier.net) {
            net.succeed(earlier);
        }
        self
    }
}

/// Returns a value that changes whenever the work is to be stored anew. It is quick, since each event asks for it.
pub(super) fn version(state: &State) -> impl PartialEq + use<> {
    let lessons = &state.lessons;
    let lesson = lessons.open_id().map(str::to_owned);
    let progress = (lessons.guess, lessons.is_running(), lessons.check.is_some(), lessons.progress.len());
    let overlaid: Vec<_> = state.history.overlaid.iter().map(|(_, race)| race.id()).collect();
    let races = (state.race.ticked.clone(), state.race.upcoming.len(), overlaid);
    (state.build.revision, lesson, progress, races, state.room.assignment_number, state.stage.shows_details)
}

/// Returns the effect that stores the work.
pub(super) fn store(state: &State) -> Effect {
    Effect::StoreText(StorageKey::Work, serde_json::to_string(&Work::of(state)).into_iter().collect())
}

/// Returns the work as JSON for a link to another origin, without what refers to this one's storage.
pub(super) fn portable(state: &State) -> String {
    let work = Work::of(state);
    let work = Work { net: work.net.map(StoredNet::without_undo), overlaid: Vec::new(), sweep: Vec::new(), ..work };
    serde_json::to_string(&work).unwrap_or_default()
}

/// Takes up the stored race and work, and any work that the link carries.
pub(super) fn restore(state: &mut State, link: &Link, snapshot: &Snapshot) -> Arrival {
    let read = |json: &Option<String>| serde_json::from_str::<Work>(json.as_ref()?).ok();
    let mut work = read(&snapshot.work).unwrap_or_default();
    let is_own_tab = snapshot.own.contains(&StorageKey::Work);
    let mut is_reload = is_own_tab && work.address == link.text;
    if let Some(carried) = read(&link.work) {
        work = carried.over(work);
        is_reload = true;
    }
    let keeps_charts = is_reload || link.spec.is_none() && link.lesson.is_none();
    let mut is_held = false;
    if let Some(race) = snapshot.race.as_deref().and_then(RestoredRace::read) {
        is_held = race.is_held;
        let is_wanted = link.spec.is_none() || is_reload && snapshot.own.contains(&StorageKey::Race);
        restore_race(state, race, link, is_wanted, snapshot.own.contains(&StorageKey::Race));
    }
    // Storage of version 1 has no work, nor has a first visit.
    let spec = link.spec.as_ref().and_then(|spec| spec.as_ref().ok()).or(state.race.spec());
    if let Some(net) = work.net.or(spec.map(StoredNet::of)) {
        state.build.restore(net);
    }
    state.race.tick(work.lanes);
    state.stage.shows_details = work.shows_details;
    state.lessons.progress = work.progress;
    state.room.assignment = work.assignment;
    if let Some(id) = work.lesson.filter(|id| state.catalogue.lessons.iter().any(|lesson| lesson.id == *id)) {
        state.with_lessons(|lessons, context, shell| lessons::reopen(lessons, &id, context, shell));
        state.lessons.was_cut_short = work.is_lesson_running && is_reload;
    }
    for (number, id) in work.overlaid.into_iter().filter(|_| keeps_charts) {
        state.shell.effects.push(Effect::FetchRace(id, Purpose::Reload(Some(number))));
    }
    // A tab that has crashed learns only later that no other has its race, and that one drops what is upcoming.
    if is_own_tab && (!is_held || state.race.current.as_ref().is_some_and(|race| race.restoring.is_some())) {
        restore_series(state, work.sweep, work.is_lesson_running);
    }
    if is_reload { Arrival::Reload } else { Arrival::NewLink }
}

/// Shows the stored race if it `is_wanted`. One that is not over is shown in any case, since it may hold a device.
fn restore_race(state: &mut State, restored: RestoredRace, link: &Link, is_wanted: bool, is_own_tab: bool) {
    let is_wanted = is_wanted || matches!(&link.spec, Some(Ok(spec)) if spec == restored.race.plan.spec());
    // Whoever follows a link to a lesson has not come for a closed tab's race.
    let goes_on = is_wanted && link.lesson.is_none();
    let Some(mut race) = restored.open(goes_on, is_own_tab, &mut state.race, &mut state.shell) else { return };
    // A race that was too long to store here is in the history.
    if race.is_stored && race.lanes.iter().all(|lane| lane.record.started.is_none()) {
        let is_wanted = is_wanted && (link.lesson.is_none() || link.spec.is_some());
        return state.shell.effects.extend(is_wanted.then(|| Effect::FetchRace(race.id(), Purpose::Reload(None))));
    }
    race.store_if_over(&mut state.shell.effects);
    state.race.current = Some(race).filter(|race| is_wanted || !race.has_ended());
}

/// Lets a sweep or a lesson go on after a race that outlasted the reload. Without one, the page would start a race unasked.
fn restore_series(state: &mut State, sweep: Vec<(String, Value)>, is_lesson: bool) {
    if state.races().can_stop() {
        let races = sweep.into_iter().filter_map(|(name, spec)| Some((name, draft::plan_of(&spec)?)));
        state.race.upcoming = races.collect();
        if is_lesson {
            state.with_lessons(|lessons, context, _| lessons::go_on(lessons, context));
        }
    } else if !is_lesson
        && let Some(names) = sweep.into_iter().map(|(name, _)| name).reduce(|all, name| format!("{all}; {name}"))
    {
        state
            .shell
            .inform(format!("The reload ended the sweep. Its races so far are under History. Not run: {names}."));
    }
}
