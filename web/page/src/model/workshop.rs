//! A place in a workshop's room: joining, moving to https, and the orders of teacher and participants.

use derby_protocol::AgentLink;
use derby_protocol::room::{Answer, Order, Room};
use derby_protocol::wire::{Reason, Refusal, Request, Role};

use super::action::Effect;
use super::agent::{Agent, Contact, HOME};
use super::following::Following;
use super::fragment;
use super::offer::WebGpu;
use super::state::State;

/// An agent's token is longer than any join code.
const LONGEST_CODE: usize = 16;

pub(crate) enum RoomAction {
    /// As the user typed them.
    Join {
        code: String,
        nickname: String,
    },
    Order(Order),
    /// Whether to explain the certificate warning.
    AskForGpu(bool),
    /// Between http and https.
    Move,
    /// For a participant who was not there when it was called.
    JoinRace,
    /// Whether the teacher sees the room, or the playground.
    Project(bool),
}

#[derive(Default)]
pub(crate) struct Workshop {
    /// From the link, or as it was last typed.
    pub code: String,
    /// Until the agent has welcomed it.
    pub nickname: Option<String>,
    /// Why the user is not in the room.
    pub problem: Option<String>,
    pub view: Option<Room>,
    pub asks_for_gpu: bool,
    pub shows_playground: bool,
    /// The order that has no answer yet.
    pub errand: Option<Order>,
    pub following: Following,
    /// The page has just moved to https, and goes back unless its socket opens.
    pub(super) is_on_trial: bool,
    pub(super) came_for_gpu: bool,
}

impl State {
    pub(crate) fn home(&self) -> Option<&Agent> {
        self.hardware.agents.iter().find(|agent| agent.name == HOME)
    }

    pub(crate) fn is_participant(&self) -> bool {
        self.home().is_some_and(|agent| agent.welcome.role == Role::Participant)
    }

    pub(crate) fn is_teacher(&self) -> bool {
        self.workshop.view.as_ref().is_some_and(|view| view.desk.is_some())
    }

    pub(crate) fn may_join(&self) -> bool {
        self.catalogue.workshop
            && self
                .home()
                .is_none_or(|agent| matches!(agent.contact, Contact::Refused(_)) || self.workshop.nickname.is_some())
    }

    pub(super) fn apply_to_room(&mut self, action: RoomAction, effects: &mut Vec<Effect>) {
        match action {
            RoomAction::Join { code, nickname } => {
                (self.workshop.code, self.workshop.nickname, self.workshop.problem) = (code, Some(nickname), None);
                self.knock(effects);
            }
            RoomAction::Order(order) => self.order(order, effects),
            RoomAction::AskForGpu(asks) => self.workshop.asks_for_gpu = asks,
            RoomAction::Move => effects.push(self.move_to_other_scheme("")),
            RoomAction::JoinRace => self.join_room_race(effects),
            RoomAction::Project(projects) => self.workshop.shows_playground = !projects,
        }
    }

    /// People type a code with spaces and dashes, and in either case.
    pub(super) fn knock(&mut self, effects: &mut Vec<Effect>) {
        let code: String = self.workshop.code.chars().filter(char::is_ascii_alphanumeric).take(LONGEST_CODE).collect();
        self.connect(
            AgentLink::new(&self.hardware.address, if code.is_empty() { "0" } else { &code }, None),
            HOME.into(),
            effects,
        );
    }

    fn order(&mut self, order: Order, effects: &mut Vec<Effect>) {
        if self.home().is_none_or(|agent| agent.contact != Contact::Connected) {
            return self.tell_until_connected("The room is out of reach. Try again once this page has found it.");
        }
        if let Order::Send(assignment) = &order {
            assignment.lesson.iter().for_each(|id| self.take_up_lesson(id));
        }
        (self.workshop.errand, self.notice) = (Some(order.clone()), None);
        effects.push(Effect::Send(self.hardware.address.clone(), Request::Room(order)));
    }

    pub(super) fn hear_answer(&mut self, answer: Answer, effects: &mut Vec<Effect>) {
        match answer.refusal {
            Some(Refusal { reason: Reason::MissingBlob, digest: Some(digest), .. }) if self.is_for_errand(&digest) => {
                return effects.push(Effect::Upload { agent: self.hardware.address.clone(), digest });
            }
            Some(refusal) => self.tell(Err(refusal.message)),
            None => answer.message.into_iter().for_each(|message| self.tell(Ok(message))),
        }
        effects.extend(answer.csv.map(|text| Effect::SaveText { name: "room.csv".into(), text }));
        self.workshop.errand = None;
    }

    /// An agent gets no blob but those that the user's own order names.
    pub(super) fn is_for_errand(&self, digest: &str) -> bool {
        self.workshop
            .errand
            .as_ref()
            .and_then(|order| serde_json::to_string(order).ok())
            .is_some_and(|json| json.contains(digest))
    }

    pub(super) fn resume_errand(&mut self, uploaded: &Result<(), String>, effects: &mut Vec<Effect>) {
        match (self.workshop.errand.take(), uploaded) {
            (Some(order), Ok(())) => self.order(order, effects),
            (Some(_), Err(problem)) => self.tell(Err(format!("The weights or data could not be sent: {problem}."))),
            (None, _) => {}
        }
    }

    pub(super) fn welcome_to_room(&mut self, effects: &mut Vec<Effect>) {
        let workshop = &mut self.workshop;
        (workshop.nickname, workshop.problem, workshop.errand, workshop.is_on_trial) = (None, None, None, false);
        workshop.following.forget_reports();
        if !self.is_participant() {
            self.workshop.view = None;
        }
        self.greet_gpu(effects);
    }

    /// Once the page knows both that it is in the room and what GPU it has.
    pub(super) fn greet_gpu(&mut self, effects: &mut Vec<Effect>) {
        let Some(webgpu) = self.hardware.webgpu.clone().filter(|_| self.is_participant()) else { return };
        let gpu = if let WebGpu::Adapter { name, software, .. } = &webgpu {
            format!(", {name}{}", if *software { " (software GPU)" } else { "" })
        } else {
            String::new()
        };
        let order = Order::Hardware { hardware: format!("{}{gpu}", self.hardware.computer) };
        effects.push(Effect::Send(self.hardware.address.clone(), Request::Room(order)));
        match webgpu {
            _ if !std::mem::take(&mut self.workshop.came_for_gpu) => {}
            WebGpu::Missing { problem } => {
                self.tell(Err(format!("You kept your place, but there is no GPU lane. {problem}")))
            }
            WebGpu::Adapter { software: true, .. } => {
                self.tell(Ok("You kept your place. This browser has only a software GPU, which is very slow.".into()))
            }
            WebGpu::Adapter { name, .. } => {
                self.ticked.iter_mut().for_each(|lanes| lanes.push("browser/gpu".into()));
                self.tell(Ok(format!("You kept your place, and {name} is now the lane browser/gpu.")));
            }
        }
    }

    /// Returns whether the refusal was the room's, in which case the page stops knocking: each try counts as a guess.
    pub(super) fn turned_away(&mut self, refusal: &Refusal, effects: &mut Vec<Effect>) -> bool {
        let has_typed = self.workshop.nickname.is_some();
        let is_final = matches!(refusal.reason, Reason::Token | Reason::Nickname | Reason::Forbidden) || has_typed;
        if !self.catalogue.workshop
            || !is_final
            || self.home().is_none_or(|agent| agent.link.token.len() > LONGEST_CODE)
        {
            return false;
        }
        let workshop = &mut self.workshop;
        workshop.problem = (has_typed || refusal.reason == Reason::Forbidden).then(|| refusal.message.clone());
        (workshop.nickname, workshop.view, workshop.is_on_trial) = (None, None, false);
        self.forget(self.hardware.address.clone(), effects);
        true
    }

    pub(super) fn lose_room(&mut self, effects: &mut Vec<Effect>) {
        if std::mem::take(&mut self.workshop.is_on_trial) {
            effects.push(self.move_to_other_scheme("&gpu=failed"));
        }
    }

    /// One port speaks both. The two are different origins, so the link carries all that the other needs.
    fn move_to_other_scheme(&self, news: &str) -> Effect {
        let (scheme, rest) = self.hardware.address.split_once("://").unwrap_or_default();
        let (host, path) = rest.split_once('/').unwrap_or_default();
        let (other, own_port) = if scheme == "http" { ("https", ":80") } else { ("http", ":443") };
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let code = self.home().map_or("", |agent| &agent.link.token);
        let fragment = format!("{}&{}", self.own_fragment(), fragment::work(&self.portable_work()));
        Effect::Move(format!(
            "{other}://{host}{}/{path}#{fragment}&code={code}{news}",
            if has_port { "" } else { own_port }
        ))
    }
}
