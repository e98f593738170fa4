//! A participant's page follows the room: it takes up what the teacher sends, runs the room's races, and reports on them.

use derby_protocol::EventKind;
use derby_protocol::room::{Assignment, Order, RoomRace, Standing};
use derby_protocol::wire::Request;

use super::action::Effect;
use super::choice;
use super::lane::Lane;
use super::notice::Undo;
use super::offer::BrowserEngine;
use super::state::State;

/// Of a lane's own clock, between two reports.
const REPORT_SECONDS: f64 = 0.3;

#[derive(Default)]
pub(crate) struct Following {
    /// The number of the assignment that was last taken up.
    pub sent: Option<usize>,
    /// That assignment. It is stored, since the room's link has no `sent`, and numbers start anew in a new room.
    pub(super) taken: Option<Assignment>,
    /// The number of the room's race that was last heard of.
    called: Option<usize>,
    /// That race's number, and the page's own for it.
    racing: Option<(usize, usize)>,
    /// For each lane, its state and clock.
    reported: Vec<(&'static str, f64)>,
}

impl Following {
    /// The last may have been lost with the connection.
    pub(super) fn forget_reports(&mut self) {
        self.reported.clear();
    }
}

impl State {
    pub(crate) fn room_race(&self) -> Option<&RoomRace> {
        self.workshop.view.as_ref()?.race.as_ref()
    }

    /// The race on the page is the room's.
    pub(crate) fn is_in_room_race(&self) -> bool {
        let both = self.room_race().zip(self.race.as_ref()).map(|(room, own)| (room.number, own.number));
        both.is_some() && both == self.workshop.following.racing
    }

    pub(crate) fn can_join_room_race(&self) -> bool {
        let is_open = |race: &RoomRace| !race.is_stopped && race.standings.iter().all(|lane| lane.state != "finished");
        self.room_race().is_some_and(is_open) && !self.is_racing()
    }

    /// After each action.
    pub(super) fn follow_room(&mut self, effects: &mut Vec<Effect>) {
        let Some(view) = self.workshop.view.as_ref().filter(|view| view.me.is_some() && self.hardware.is_known())
        else {
            return;
        };
        let sent = view.assignment.clone().filter(|sent| Some(sent.number) != self.workshop.following.sent);
        let called = view.race.clone().filter(|race| Some(race.number) != self.workshop.following.called);
        if let Some(sent) = sent {
            self.workshop.following.sent = Some(sent.number);
            if self.workshop.following.taken.replace(sent.clone()).as_ref() != Some(&sent) {
                self.take_up_assignment(&sent);
            }
        }
        if let Some(race) = called {
            self.workshop.following.called = Some(race.number);
            if race.is_starting && race.standings.is_empty() {
                self.join_room_race(effects);
            }
            // These ended with the page before this one.
            for mut lane in race.standings.into_iter().filter(|lane| !lane.has_ended()) {
                lane.state = "cancelled".into();
                effects.push(self.progress(race.number, lane));
            }
        }
        if self.is_in_room_race() {
            if self.room_race().is_some_and(|race| race.is_stopped)
                && self.race.as_ref().is_some_and(|race| race.is_live() && !race.stopping)
            {
                self.stop(effects);
            }
            self.report(effects);
        }
    }

    fn take_up_assignment(&mut self, sent: &Assignment) {
        self.notice = None;
        match &sent.lesson {
            Some(id) => self.take_up_lesson(id),
            None => self.leave_lesson(),
        }
        if let Some(lesson) = self.study.lesson.as_ref().filter(|lesson| sent.lesson.as_ref() == Some(&lesson.id)) {
            let news = format!("The teacher has sent a lesson, at the top of the page: {}", lesson.title);
            match &mut self.notice {
                Some(displaced) => displaced.text = format!("{} {news}", displaced.text),
                None => self.tell(Ok(news)),
            }
        }
        if let Some(plan) = sent.spec.as_ref().and_then(choice::plan_of) {
            let undo = Undo::Net(self.choice.draft.clone());
            self.choice.replace(plan.spec().to_value());
            self.tell_with_undo("The teacher has sent a net, which has taken the place of yours.".into(), Some(undo));
        }
    }

    /// Whatever was running ends at once, and is kept as far as it got.
    pub(super) fn join_room_race(&mut self, effects: &mut Vec<Effect>) {
        let Some((number, plan)) = self.room_race().and_then(|race| Some((race.number, choice::plan_of(&race.spec)?)))
        else {
            return;
        };
        let own = self
            .offers()
            .into_iter()
            .filter(|offer| offer.lane.starts_with("browser/") && offer.is_ticked_by_default());
        let own: Vec<_> = own.collect();
        if own.is_empty() {
            return self
                .tell(Err("The room is racing, but this browser has no lane that can train. Update it.".into()));
        }
        let was_racing = self.can_stop() && self.race.as_ref().is_none_or(|race| race.replay.is_none());
        self.end_sweep();
        self.history.overlaid.clear();
        self.stop(effects);
        for lane in self.races_mut().flat_map(|race| &mut race.lanes) {
            lane.close(EventKind::cancelled("Stopped for the room's race."));
        }
        self.race.iter_mut().for_each(|race| self.history.record(race, effects));
        let run = match self.race.as_ref().filter(|race| race.is_kept && race.stopping) {
            _ if !was_racing => String::new(),
            Some(race) => format!(" Your race “{}” was stopped, and is under History as far as it got.", race.name),
            None => " What you were running was stopped.".into(),
        };
        let undo = (self.choice.spec() != Some(plan.spec())).then(|| Undo::Net(self.choice.draft.clone()));
        self.choice.replace(plan.spec().to_value());
        self.race = Some(self.line_up(own, plan, None, effects));
        if was_racing || undo.is_some() {
            let net = if undo.is_some() { " Its net has taken the place of yours." } else { "" };
            self.tell_with_undo(format!("You are in the room's race.{run}{net}"), undo);
        }
        self.workshop.following.racing = Some((number, self.races));
        self.workshop.following.forget_reports();
    }

    fn report(&mut self, effects: &mut Vec<Effect>) {
        let (Some(race), Some((number, _))) = (&self.race, self.workshop.following.racing) else { return };
        let mut reported = std::mem::take(&mut self.workshop.following.reported);
        reported.resize(race.lanes.len(), ("", 0.0));
        for (lane, last) in race.lanes.iter().zip(&mut reported).filter(|_| race.replay.is_none()) {
            if lane.state() != last.0 || lane.record.seconds() >= last.1 + REPORT_SECONDS {
                *last = (lane.state(), lane.record.seconds());
                effects.push(self.progress(number, self.standing(lane)));
            }
        }
        self.workshop.following.reported = reported;
    }

    fn standing(&self, lane: &Lane) -> Standing {
        let mut standing = Standing::new(&lane.name);
        lane.events.iter().for_each(|event| standing.apply(&event.kind));
        if lane.engine() == Some(BrowserEngine::Cpu) {
            standing.hardware.clone_from(&self.hardware.computer);
        }
        standing
    }

    fn progress(&self, race: usize, standing: Standing) -> Effect {
        Effect::Send(self.hardware.address.clone(), Request::Room(Order::Progress { race, standing }))
    }

    /// For the leaderboard, one for each lane of the race that has finished here or on the room's agent.
    pub(crate) fn entries(&self) -> Vec<(&Lane, Order)> {
        let Some(race) = self.race.as_ref().filter(|race| !race.is_live()) else { return Vec::new() };
        let entry = |lane: &Lane| {
            let Some(EventKind::Finished(end)) = lane.record.closing.as_ref().filter(|_| !lane.record.slept) else {
                return None;
            };
            match lane.agent() {
                Some(agent) => (agent == self.hardware.address).then(|| Order::EnterRun { run: lane.run.clone() }),
                None => Some(Order::EnterWeights {
                    spec: race.plan.spec().to_value(),
                    weights: end.weights.clone().filter(|_| lane.name.starts_with("browser/"))?,
                    lane: lane.name.clone(),
                    seconds: lane.record.seconds(),
                }),
            }
        };
        race.lanes.iter().filter_map(|lane| Some((lane, entry(lane)?))).collect()
    }
}
