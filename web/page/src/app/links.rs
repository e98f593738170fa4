//! Reads the page's state from a link, and writes it into one.

use derby_spec::{Spec, presets};

use super::action::LinkTarget;
use super::fragment::{self, Link};
use super::state::State;
use super::work::{self, Arrival};
use crate::lessons::{self, LessonAction};
use crate::race::{CpuWorkers, Speeds};
use crate::shell::{Effect, Locks, Snapshot, Tab};
use crate::sweep::SweepState;
use crate::{lab, room};

/// The part of the state that the address bar shows.
#[derive(PartialEq)]
pub(super) struct Linked {
    pub spec: Option<Spec>,
    lanes: Option<Vec<String>>,
    lesson: Option<String>,
    assignment_number: Option<usize>,
}

impl Linked {
    pub(super) fn of(state: &State) -> Self {
        Self {
            spec: state.build.spec().cloned(),
            lanes: state.race.ticked.clone(),
            lesson: state.lessons.open_id().map(str::to_owned),
            assignment_number: state.room.assignment_number,
        }
    }
}

/// Opens a link, which changes only what it names. The printed link and the room's name nothing of the user's.
pub(super) fn open(state: &mut State, link: Link, snapshot: Option<Snapshot>) {
    let mut arrival = Arrival::NewLink;
    if let Some(snapshot) = snapshot {
        state.agents.restore(snapshot.agents.as_deref(), &mut state.shell.effects);
        state.race.speeds = Speeds::read(snapshot.speeds.as_deref());
        state.race.cpu_workers = CpuWorkers::read(snapshot.workers.as_deref());
        state.lab = lab::restore(&snapshot.lab);
        state.sweep = SweepState::read(snapshot.sweep.as_deref());
        arrival = work::restore(state, &link, &snapshot);
    }
    state.shell.tab = Tab::Race;
    if arrival == Arrival::NewLink {
        follow(state, &link);
    }
    state.shell.tab = link.view.unwrap_or(state.shell.tab);
    if let Some(Err(problem)) = link.spec {
        state.build.refuse(problem);
    }
    state.lessons.link_locks = link.locks;
    state.room.assignment_number = link.sent;
    state.address = link.text;
    state.agents.add_problem = None;
    // So that the address bar holds the choices again. A join code has to stay there until it is used.
    if state.address.is_empty() && state.build.spec().is_some_and(|spec| *spec != presets::first_visit()) {
        write_address(state);
    }
    if let Some(token) = link.token {
        state.agents.connect_home(&token, &mut state.shell.effects);
    }
    if let Some(code) = link.code {
        room::arrive_by_link(&mut state.room, code, link.seat.is_some(), &mut state.agents, &mut state.shell);
    }
    if link.gpu_failed {
        let cause = "This browser would not open a secure connection to the room, so it has no GPU lane.";
        state.shell.complain(format!("{cause} You are back on the plain address, in your place."));
    }
}

/// Takes a link's lesson, net and lanes.
fn follow(state: &mut State, link: &Link) {
    let names_work = link.spec.is_some() || link.lesson.is_some();
    if names_work && link.lesson.as_deref() != state.lessons.open_id() {
        state.with_lessons(|lessons, context, shell| {
            lessons::reduce(lessons, LessonAction::Leave, context, shell);
            match &link.lesson {
                Some(id) if link.spec.is_some() => _ = lessons::reopen(lessons, id, context, shell),
                Some(id) => lessons::reduce(lessons, LessonAction::Open(id.clone()), context, shell),
                None => {}
            }
        });
    }
    if let Some(Ok(spec)) = &link.spec
        && let Some(undo) = state.build.displace(spec.to_value(), state.race.spec())
    {
        let is_free = link.locks == Locks::default() && !state.lessons.locks().locks_some_of_the_spec();
        state.shell.inform_with_undo("The link's net has taken the place of yours.", is_free.then_some(undo));
    }
    if link.spec.is_some() || link.lanes.is_some() {
        state.race.tick(link.lanes.clone());
    }
}

pub(super) fn write_address(state: &mut State) {
    state.address = own_fragment(state);
    state.shell.effects.push(Effect::SetFragment(state.address.clone()));
}

/// Copies a link to share.
pub(super) fn copy(state: &mut State, target: LinkTarget) {
    let races = state.races();
    let (spec, lanes, subject): (_, Vec<_>, _) = match (target, &state.race.current) {
        (LinkTarget::Race, Some(race)) => {
            // An imported race's lanes can have any names, which would mean nothing in a link, or something else.
            let offered = races.offers().into_iter().map(|offer| offer.lane);
            let lanes = offered.filter(|name| race.lanes.iter().any(|lane| lane.name == *name)).collect();
            (race.plan.spec(), lanes, format!("the spec and the lanes of the race “{}”", race.name))
        }
        (LinkTarget::Race, None) | (LinkTarget::Net, _) => {
            let Some(spec) = state.build.spec() else { return };
            let lanes = races.ticked_offers().map(|offer| offer.lane).collect();
            (spec, lanes, "the spec under Build and the ticked lanes".into())
        }
    };
    let lanes = Some(&*lanes).filter(|lanes| !lanes.is_empty());
    let fragment = fragment::write(Some(spec), lanes, state.lessons.open_id(), &state.lessons.link_locks, None);
    state.shell.effects.push(Effect::Copy {
        text: format!("{}#{fragment}", state.agents.browser.address),
        done: format!("Copied a link to {subject}. It holds no token."),
    });
}

/// Moves between a room's http and https, with `news` at the link's end.
///
/// The two are different origins, which share no storage, so the link carries the user's work.
pub(super) fn switch_scheme(state: &mut State, news: &str) {
    let fragment = format!("{}&{}", own_fragment(state), fragment::work(&work::portable(state)));
    let link = room::other_scheme_link(&state.agents, &fragment);
    state.shell.effects.push(Effect::Navigate(link + news));
}

/// Returns the fragment for this page's own address bar.
fn own_fragment(state: &State) -> String {
    let lessons = &state.lessons;
    let lanes = state.race.ticked.as_deref();
    fragment::write(state.build.spec(), lanes, lessons.open_id(), &lessons.link_locks, state.room.assignment_number)
}
