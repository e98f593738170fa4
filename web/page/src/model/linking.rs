//! The reducer's part that reads the page's state from a link, and writes it into one.

use derby_protocol::AgentLink;
use derby_spec::{Spec, presets};

use super::action::Effect;
use super::agent::HOME;
use super::fragment::{self, Link};
use super::memory::Recalled;
use super::state::State;

impl State {
    /// A link changes only what it names. The printed link and the room's name nothing of the user's.
    pub(super) fn open_link(&mut self, link: Link, recalled: Option<Recalled>, effects: &mut Vec<Effect>) {
        let mut is_reload = false;
        if let Some(recalled) = recalled {
            self.hardware.agents = recalled.agents();
            effects.extend(self.hardware.agents.iter().map(|agent| Effect::Connect(agent.link.clone())));
            is_reload = self.take_up(&link, &recalled, effects);
        }
        if !is_reload {
            self.follow_link(&link);
        }
        if let Some(Err(problem)) = &link.spec {
            self.choice.refuse(problem.clone());
        }
        self.study.guards = link.guards;
        self.workshop.following.sent = link.sent;
        self.address = link.text;
        self.add_problem = None;
        // So that the address bar holds the choices again. A join code has to stay there until it is used.
        if self.address.is_empty() && self.choice.spec().is_some_and(|spec| *spec != presets::first_visit()) {
            self.write_address(effects);
        }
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

    fn follow_link(&mut self, link: &Link) {
        let names_work = link.spec.is_some() || link.lesson.is_some();
        if names_work && link.lesson.as_ref() != self.study.lesson.as_ref().map(|lesson| &lesson.id) {
            self.leave_lesson();
            link.lesson.iter().for_each(|id| self.open_lesson(id, link.spec.is_none()));
        }
        if let Some(Ok(spec)) = &link.spec
            && let Some(undo) = self.replace_net(spec.to_value())
        {
            let is_free = link.guards == Default::default() && !self.study.locks_some_of_the_spec();
            self.tell_with_undo("The link's net has taken the place of yours.".into(), is_free.then_some(undo));
        }
        if link.spec.is_some() || link.lanes.is_some() {
            self.wanted_lanes = None;
            self.ticked.clone_from(&link.lanes);
        }
    }

    /// What the address bar is to show.
    pub(super) fn linked(&self) -> (Option<Spec>, Option<Vec<String>>, Option<String>, Option<usize>) {
        let lesson = self.study.lesson.as_ref().map(|lesson| lesson.id.clone());
        (self.choice.spec().cloned(), self.ticked.clone(), lesson, self.workshop.following.sent)
    }

    pub(super) fn write_address(&mut self, effects: &mut Vec<Effect>) {
        self.address = self.own_fragment();
        effects.push(Effect::SetFragment(self.address.clone()));
    }

    /// For this page's address bar, and not for a link to share.
    pub(super) fn own_fragment(&self) -> String {
        self.fragment(self.choice.spec(), self.ticked.as_deref(), self.workshop.following.sent)
    }

    pub(super) fn fragment(&self, spec: Option<&Spec>, lanes: Option<&[String]>, sent: Option<usize>) -> String {
        let lesson = self.study.lesson.as_ref().map(|lesson| &*lesson.id);
        fragment::write(spec, lanes, lesson, &self.study.guards, sent)
    }
}
