//! A participant's page follows the room: it takes up what the teacher sends, runs the room's races, and reports on them.

use derby_protocol::room::{Assignment, Order, Standing};
use derby_protocol::wire::Request;

use super::context::Context;
use super::state::{JoinedRace, RoomState};
use crate::agents::{Browser, Connection, RunState};
use crate::build::draft;
use crate::lessons::{self, LessonAction};
use crate::race::{Lane, Race};
use crate::shell::{BrowserEngine, Effect, Shell, Undo};

/// The seconds between two reports, on a lane's own clock.
const REPORT_SECONDS: f64 = 0.3;

/// Catches up with the room. It is called after each action.
pub(crate) fn follow(room: &mut RoomState, context: &mut Context, shell: &mut Shell) {
    let Some(view) = room.view.as_ref().filter(|view| view.me.is_some() && context.page.agents.is_settled()) else {
        return;
    };
    if context.page.race.current.as_ref().is_some_and(|race| race.restoring.is_some()) {
        return;
    }
    let sent = view.assignment.clone().filter(|sent| Some(sent.number) != room.assignment_number);
    let called = view.race.clone().filter(|race| Some(race.number) != room.last_called);
    if let Some(sent) = sent {
        room.assignment_number = Some(sent.number);
        if room.assignment.replace(sent.clone()).as_ref() != Some(&sent) {
            take_up_assignment(&sent, context, shell);
        }
    }
    if let Some(race) = called {
        room.last_called = Some(race.number);
        // After a reload, the page is still in the race that it had joined.
        let is_joined =
            |own: &&Race| own.in_room == Some(race.number) && draft::plan_of(&race.spec).as_ref() == Some(&own.plan);
        let joined = context.page.race.current.as_ref().filter(is_joined).map(|own| own.number);
        if let Some(on_page) = joined {
            room.joined = Some(JoinedRace { in_room: race.number, on_page });
        } else if race.is_starting && race.standings.is_empty() {
            join_race(room, context, shell);
        }
        // These ended with the page before this one.
        for mut lane in race.standings.into_iter().filter(|lane| joined.is_none() && !lane.has_ended()) {
            lane.state = RunState::Cancelled.name().into();
            shell.effects.push(progress(&context.page.agents.browser, race.number, lane));
        }
    }
    if room.is_in_race(context.page.race) {
        let is_running = context.page.race.current.as_ref().is_some_and(|race| race.is_live() && !race.stopping);
        if is_running && room.race().is_some_and(|race| race.is_stopped) {
            context.page.scheduler().stop(&mut shell.effects);
        }
        if let Some(race) = context.page.race.current.as_ref().filter(|race| race.replay.is_none()) {
            report(room, race, &context.page.agents.browser, &mut shell.effects);
        }
    }
}

/// Tells the room of a participant's guess, and of how far their lesson is. It is called after each action.
///
/// It tells again after each assignment, since the room counts guesses only in lessons that were sent.
pub(crate) fn report_lesson(room: &mut RoomState, context: &mut Context, shell: &mut Shell) {
    let agents = &context.page.agents;
    let is_connected = agents.home().is_some_and(|agent| agent.connection == Connection::Connected);
    let sent =
        room.view.as_ref().filter(|view| view.me.is_some() && is_connected).and_then(|view| view.assignment.as_ref());
    let Some(news) = sent.and_then(|sent| Some((sent.number, context.lessons.attempt()?))) else { return };
    if room.attempt.as_ref() != Some(&news) {
        shell.effects.push(Effect::Send(agents.browser.address.clone(), Request::Room(Order::Attempt(news.1.clone()))));
        room.attempt = Some(news);
    }
}

fn take_up_assignment(sent: &Assignment, context: &mut Context, shell: &mut Shell) {
    shell.notice = None;
    match &sent.lesson {
        Some(id) => lessons::open_unless_open(context.lessons, id, &mut context.page, shell),
        None => lessons::reduce(context.lessons, LessonAction::Leave, &mut context.page, shell),
    }
    if let Some(lesson) = context.lessons.lesson.as_ref().filter(|lesson| sent.lesson.as_ref() == Some(&lesson.id)) {
        let news = format!("The teacher has sent a lesson, at the top of the page: {}", lesson.title);
        match &mut shell.notice {
            Some(displaced) => displaced.text = format!("{} {news}", displaced.text),
            None => shell.inform(news),
        }
    }
    if let Some(plan) = sent.spec.as_ref().and_then(draft::plan_of) {
        let undo = Undo::Net(context.page.build.draft.clone());
        context.page.build.replace(plan.spec().to_value());
        shell.inform_with_undo("The teacher has sent a net, which has taken the place of yours.", Some(undo));
    }
}

/// Runs the room's race on this browser's lanes. Whatever was running ends at once, and is stored as far as it got.
pub(super) fn join_race(room: &mut RoomState, context: &mut Context, shell: &mut Shell) {
    let Some(called) = room.race() else { return };
    let Some(plan) = draft::plan_of(&called.spec) else { return };
    let in_room = called.number;
    let page = &mut context.page;
    let mut offers = page.overview().offers();
    offers.retain(|offer| offer.is_in_browser() && offer.is_ticked_by_default());
    if offers.is_empty() {
        return shell.complain("The room is racing, but this browser has no lane that can train. Update it.");
    }
    let was_racing = page.overview().can_stop() && page.race.current.as_ref().is_none_or(|race| race.replay.is_none());
    page.race.begin_series();
    page.history.clear_overlays();
    page.scheduler().abort("Stopped for the room's race.", &mut shell.effects);
    let stopped = match page.race.current.as_ref().filter(|race| race.is_stored && race.stopping) {
        _ if !was_racing => String::new(),
        Some(race) => format!(" Your race “{}” was stopped, and is under History as far as it got.", race.name),
        None => " What you were running was stopped.".into(),
    };
    let undo = (page.build.spec() != Some(plan.spec())).then(|| Undo::Net(page.build.draft.clone()));
    page.build.replace(plan.spec().to_value());
    let mut race = page.scheduler().line_up(offers, plan, None, shell);
    race.rate_lock = Some(Race::IN_THE_ROOM);
    race.in_room = Some(in_room);
    room.joined = Some(JoinedRace { in_room, on_page: race.number });
    room.reported.clear();
    page.race.current = Some(race);
    if was_racing || undo.is_some() {
        let net = if undo.is_some() { " Its net has taken the place of yours." } else { "" };
        shell.inform_with_undo(format!("You are in the room's race.{stopped}{net}"), undo);
    }
}

/// Tells the room of each lane whose state has changed, or whose clock has run on.
fn report(room: &mut RoomState, race: &Race, browser: &Browser, effects: &mut Vec<Effect>) {
    let Some(joined) = room.joined else { return };
    room.reported.resize(race.lanes.len(), None);
    for (lane, last) in race.lanes.iter().zip(&mut room.reported) {
        if last
            .is_none_or(|(state, seconds)| lane.state() != state || lane.record.seconds() >= seconds + REPORT_SECONDS)
        {
            *last = Some((lane.state(), lane.record.seconds()));
            effects.push(progress(browser, joined.in_room, standing(lane, browser)));
        }
    }
}

fn standing(lane: &Lane, browser: &Browser) -> Standing {
    let mut standing = Standing::new(&lane.name);
    lane.events.iter().for_each(|event| standing.apply(&event.kind));
    if lane.engine() == Some(BrowserEngine::Cpu) {
        standing.hardware.clone_from(&browser.computer);
    }
    standing
}

fn progress(browser: &Browser, race: usize, standing: Standing) -> Effect {
    Effect::Send(browser.address.clone(), Request::Room(Order::Progress { race, standing }))
}
