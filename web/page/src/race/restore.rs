//! Takes a race's lanes up again after a reload, unless another tab has them.
//!
//! A browser's lane keeps its events. Its worker starts from the latest checkpoint, and silently trains the steps
//! since then again.

use derby_protocol::resume::Reported;
use derby_protocol::{Event, EventKind};

use super::lane::{Lane, Launch};
use super::model::{REPLAYED, Race};
use super::scheduler::{Scheduler, cancel};
use super::splice::Splice;
use super::state::RaceState;
use crate::shell::{Effect, Shell};
use crate::ui::format;

/// A lane that stands still for this long, to train steps again, says why.
const NOTICEABLE_SECONDS: f64 = 5.0;

/// What IndexedDB has of a lane.
#[derive(Default)]
pub(crate) struct SavedLane {
    pub first_run: String,
    /// The run that the lane had when it was saved, and how far that run's events had come.
    pub run: String,
    pub splice: Option<Splice>,
    pub events: Vec<Event>,
    /// The digest of its checkpoint, unless that is damaged or the lane has ended.
    pub checkpoint: Option<String>,
    /// The steps that the checkpoint has done.
    pub step: usize,
    /// The digests of the snapshots that the page now has again.
    pub snapshots: Vec<String>,
}

/// Goes on with the lanes, now that no other tab has claimed them.
pub(super) fn take_up(races: &mut Scheduler, mut saved: Vec<SavedLane>, shell: &mut Shell) {
    let Some(race) = &mut races.race.current else { return };
    let Some(restoring) = race.restoring.take() else { return };
    race.is_paused = restoring.is_paused;
    race.rate_lock = race.in_room.map(|_| Race::IN_THE_ROOM);
    race.download = None;
    if !restoring.is_own_tab && race.lanes.iter().any(|lane| lane.has_worker() && !lane.has_ended()) {
        race.lanes.iter_mut().filter(|lane| lane.has_worker()).for_each(|lane| lane.starts_paused = true);
        tell(shell, "A tab was closed during this race. Its lanes in the browser wait for Resume, or for Stop.", false);
    }
    for lane in race.lanes.iter_mut().filter(|lane| lane.is_carried()) {
        let own = saved.extract_if(.., |saved| saved.first_run == lane.first_run()).next();
        if let Some(moving) = race.moving.as_mut().filter(|moving| moving.source == lane.run) {
            moving.target.checkpoint = own.as_ref().and_then(|own| own.checkpoint.clone());
        }
        take_up_lane(lane, own, shell);
    }
    if let Some(moving) = race.moving.take_if(|moving| !moving.is_released) {
        cancel(&moving.target, races.agents, &mut shell.effects);
        let news = format!("The reload called off the move to {}. The lane is where it was.", moving.target.name);
        tell(shell, &news, false);
    }
    let open = race.lanes.iter().filter(|lane| !lane.has_ended());
    race.prepare(open.filter_map(|lane| Some((lane.run.clone(), lane.engine()?))).collect(), &mut shell.effects);
}

fn take_up_lane(lane: &mut Lane, saved: Option<SavedLane>, shell: &mut Shell) {
    let was_saved = lane.saved_step.is_some();
    let SavedLane { run, splice, events, step, checkpoint, snapshots, .. } = saved.unwrap_or_default();
    lane.has_snapshots = true;
    lane.checkpoint = checkpoint;
    lane.saved_step = (was_saved || !events.is_empty()).then_some(step);
    // The session storage has the latest events, unless they were too many or the tab has crashed.
    let is_ahead = lane.events.is_empty() || lane.has_worker() && reach(&events) > reach(&lane.events);
    let events = if is_ahead && !events.is_empty() {
        lane.splice = if run == lane.run { splice } else { Some(Splice::default()) };
        events
    } else {
        std::mem::take(&mut lane.events)
    };
    lane.rewind(events);
    if !lane.is_recording() {
        let last = lane.record.closing.as_ref().and_then(EventKind::weights);
        (lane.snapshots, lane.lost_snapshots) = std::mem::take(&mut lane.snapshots).into_iter().partition(|snapshot| {
            lane.agent_at(snapshot.step).is_some()
                || snapshots.contains(&snapshot.digest)
                || last == Some(&snapshot.digest)
        });
    }
    if lane.has_ended() || lane.agent().is_some() && (lane.earlier.is_empty() || !lane.events.is_empty()) {
        return;
    }
    let lack = "The browser has no whole checkpoint of it, since its storage was blocked, full or cleared.";
    if lane.agent().is_some() {
        let news = "The page cannot follow this lane, which had moved. Its agent's Latest runs has the rest of it.";
        return lane.close(EventKind::cancelled(format!("{news} {lack}")));
    }
    lane.splice = None;
    if lane.is_recording() {
        lane.played_seconds = lane.record.seconds();
        return lane.rewind(Vec::new());
    }
    let done = lane.record.steps();
    let from = lane.checkpoint.as_ref().map_or(0, |_| step);
    let seconds = lane.record.train_seconds * done.saturating_sub(from) as f64 / done.max(1) as f64;
    let news = match done {
        0 => format!("{} starts over.", lane.name),
        _ => format!(
            "{} first trains {} again, which takes about {}.",
            lane.name,
            format::counted(done.saturating_sub(from), "step"),
            format::roughly(seconds)
        ),
    };
    if lane.checkpoint.is_none() && was_saved {
        tell(shell, &format!("{news} {lack}"), true);
    } else if seconds >= NOTICEABLE_SECONDS {
        tell(shell, &news, false);
    }
}

/// Adds to the notice, since one reload can have news of several lanes.
fn tell(shell: &mut Shell, news: &str, is_problem: bool) {
    match &mut shell.notice {
        Some(notice) => {
            notice.text = format!("{} {news}", notice.text);
            notice.is_problem |= is_problem;
        }
        None if is_problem => shell.complain(news),
        None => shell.inform(news),
    }
}

/// Returns a value by which the longer of two logs of a lane is the greater.
fn reach(events: &[Event]) -> (usize, usize) {
    (events.iter().collect::<Reported>().steps, events.len())
}

/// Gives up the lanes that another tab has.
pub(super) fn leave_to_other_tab(races: &mut RaceState, shell: &mut Shell) {
    let Some(race) = &mut races.current else { return };
    drop_carried_lanes(race, shell);
    races.current.take_if(|race| race.lanes.is_empty());
    races.upcoming.clear();
}

/// Leaves a race only the lanes that have ended, and those that any tab can follow on an agent.
pub(super) fn drop_carried_lanes(race: &mut Race, shell: &mut Shell) {
    race.entry = Some(race.id());
    race.number = REPLAYED;
    race.rate_lock = Some(Race::STARTED_ELSEWHERE);
    (race.restoring, race.download, race.in_room) = (None, None, None);
    let released = race.moving.take().filter(|moving| moving.is_released).map(|moving| moving.source);
    let can_be_followed = |lane: &Lane| {
        let is_launched = lane.holds_turn || lane.launch != Launch::Waiting;
        let is_whole = lane.earlier.is_empty() || !lane.events.is_empty();
        lane.has_ended() || lane.agent().is_some() && is_launched && is_whole && released.as_ref() != Some(&lane.run)
    };
    let gone: Vec<_> = race.lanes.extract_if(.., |lane| !can_be_followed(lane)).map(|lane| lane.name).collect();
    race.lanes.iter_mut().for_each(|lane| lane.saved_step = None);
    if !gone.is_empty() {
        shell.inform(format!(
            "The latest race runs in another tab. Only that tab can show {}, if it is still open.",
            gone.join(", ")
        ));
    }
}

/// Asks for what [`take_up`] needs.
pub(super) fn request(race: &Race, may_be_open: bool) -> Effect {
    Effect::RestoreLanes { lanes: race.carried_lanes().map(|lane| lane.first_run().into()).collect(), may_be_open }
}
