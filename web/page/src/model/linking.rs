//! The reducer's part that reads the page's state from a link, and writes it into one.

use derby_protocol::AgentLink;
use derby_spec::presets;

use super::action::Effect;
use super::agent::HOME;
use super::choice::Choice;
use super::fragment::{self, Link};
use super::history::Purpose;
use super::memory::Recalled;
use super::state::State;
use super::study::Study;

impl State {
    pub(super) fn open_link(&mut self, link: Link, recalled: Option<Recalled>, effects: &mut Vec<Effect>) {
        if let Some(recalled) = recalled {
            self.hardware.agents = recalled.agents();
            effects.extend(self.hardware.agents.iter().map(|agent| Effect::Connect(agent.link.clone())));
            // A link to another spec is a fresh start. The earlier runs are still in their agents' lists.
            self.race = recalled
                .race()
                .filter(|race| link.spec.as_ref().is_none_or(|spec| spec.as_ref() == Ok(race.plan.spec())));
            // A race that was too long to remember here is in the history.
            if let Some(race) =
                self.race.take_if(|race| race.is_kept && race.lanes.iter().all(|lane| lane.record.started.is_none()))
                && link.lesson.is_none()
            {
                effects.push(Effect::FetchRace(race.id(), Purpose::Open));
            }
        }
        let (raced, has_spec) = (self.race.as_ref().map(|race| race.plan.spec().clone()), link.spec.is_some());
        self.choice = Choice::new(link.spec.unwrap_or_else(|| Ok(raced.unwrap_or_else(presets::first_visit))));
        self.study = Study::default();
        link.lesson.iter().for_each(|id| self.open_lesson(id, !has_spec));
        self.wanted_lanes.take_if(|_| link.lanes.is_some());
        (self.ticked, self.study.guards, self.workshop.following.sent) = (link.lanes, link.guards, link.sent);
        if let Some(token) = link.token {
            self.connect(AgentLink::new(&self.hardware.address, token, None), HOME.into(), effects);
        }
        if let Some(code) = link.code {
            self.workshop.code = code;
            if link.seat.is_some() {
                let is_secure = self.hardware.address.starts_with("https:");
                (self.workshop.is_on_trial, self.workshop.came_for_gpu) = (is_secure, is_secure);
                self.knock(effects);
            }
        }
        if link.gpu_failed {
            let cause = "This browser would not open a secure connection to the room, so it has no GPU lane.";
            self.tell(Err(format!("{cause} You are back on the plain address, in your place.")));
        }
    }

    /// `is_own` for this page's address bar, and not for a link to share.
    pub(super) fn fragment(&self, lanes: Option<&[String]>, is_own: bool) -> String {
        let (lesson, sent) =
            (self.study.lesson.as_ref().map(|lesson| &*lesson.id), self.workshop.following.sent.filter(|_| is_own));
        fragment::write(self.choice.spec(), lanes, lesson, &self.study.guards, sent)
    }
}
