//! The reducer's part that concerns agents: adding them, hearing from them, losing them, and their stored runs.

use derby_protocol::wire::{Reason, Reply, Request, Role, Welcome};
use derby_protocol::{AgentLink, Device, EventKind};

use super::action::{AgentAction, Effect};
use super::agent::{Agent, Cause, Contact, HOME};
use super::lane::{Lane, Launch};
use super::offer::Venue;
use super::race::{REPLAYED, Race};
use super::state::State;
use super::{choice, memory};

const LONGEST_NAME: usize = 64;

impl State {
    pub(super) fn apply_to_agents(&mut self, action: AgentAction, effects: &mut Vec<Effect>) {
        match action {
            AgentAction::Add { link, name } => self.add_problem = self.add(&link, name.trim(), effects).err(),
            AgentAction::Forget { agent } => {
                self.lose(&agent, Contact::Connecting, effects);
                self.hardware.agents.retain(|known| known.link.address != agent);
                effects.extend([Effect::Disconnect(agent), memory::keep_agents(&self.hardware.agents)]);
            }
            AgentAction::OpenRun { agent, run, again } => {
                if !self.is_racing() && self.open_run(&agent, &run, again, effects).is_some() && again {
                    self.run_again(&run);
                }
            }
            AgentAction::CancelRun { agent, run } => effects.push(Effect::Send(agent, Request::cancel(run))),
            AgentAction::Replied { agent, reply } => self.hear(agent, *reply, effects),
            AgentAction::Uploading { agent, fraction } => {
                self.hardware.agent_mut(&agent).into_iter().for_each(|agent| agent.upload = Some(fraction))
            }
            AgentAction::Uploaded { agent, digest, outcome } => {
                if agent == self.hardware.address && self.is_for_errand(&digest) {
                    self.resume_errand(&outcome, effects);
                }
                self.uploaded(&agent, outcome, effects)
            }
            // An agent that is out of reach keeps the cause that was found, until a new one is.
            AgentAction::Lost { agent } => {
                if agent == self.hardware.address {
                    self.lose_room(effects);
                }
                if self
                    .hardware
                    .agent_mut(&agent)
                    .is_some_and(|known| matches!(known.contact, Contact::Connected | Contact::Connecting))
                {
                    self.lose(&agent, Contact::Failed(Cause::Unreachable), effects);
                }
            }
            AgentAction::Diagnosed { agent, cause } => {
                if let Some(known) = self.hardware.agent_mut(&agent).filter(|known| known.contact != Contact::Connected)
                {
                    known.contact = Contact::Failed(cause);
                }
            }
        }
    }

    fn add(&mut self, link: &str, name: &str, effects: &mut Vec<Effect>) -> Result<(), String> {
        let link: AgentLink = link.parse().map_err(|error| format!("That is not an agent's link: {error}."))?;
        if name.len() > LONGEST_NAME || !name.chars().all(is_name_character) {
            return Err(format!("Use at most {LONGEST_NAME} letters, digits, - or _ in the name."));
        }
        if self.is_taken(name, &link.address) {
            return Err(format!("The name {name} is taken. Choose another."));
        }
        let name = if link.address == self.hardware.address { HOME } else { name };
        self.connect(link, name.to_owned(), effects);
        Ok(())
    }

    /// A new link to a known address replaces its token.
    pub(super) fn connect(&mut self, link: AgentLink, name: String, effects: &mut Vec<Effect>) {
        self.lose(&link.address, Contact::Connecting, effects);
        match self.hardware.agent_mut(&link.address) {
            Some(known) => {
                known.link = link.clone();
                if !name.is_empty() {
                    known.name = name;
                }
            }
            None if name == HOME => self.hardware.agents.insert(0, Agent::new(link.clone(), name)),
            None => self.hardware.agents.push(Agent::new(link.clone(), name)),
        }
        effects.extend([Effect::Connect(link), memory::keep_agents(&self.hardware.agents)]);
    }

    fn is_taken(&self, name: &str, by_other_than: &str) -> bool {
        let has_node = |agent: &Agent| {
            agent.name == HOME && agent.devices().iter().any(|device| device.id.starts_with(&format!("{name}/")))
        };
        let mut others = self.hardware.agents.iter().filter(|agent| agent.link.address != by_other_than);
        !name.is_empty()
            && (["browser", HOME].contains(&name) || others.any(|agent| agent.name == name || has_node(agent)))
    }

    fn hear(&mut self, address: String, reply: Reply, effects: &mut Vec<Effect>) {
        let is_home = address == self.hardware.address;
        if let Reply::Refused(refusal) = &reply
            && is_home
            && refusal.run.is_none()
            && self.turned_away(refusal, effects)
        {
            return;
        }
        let Some(agent) = self.hardware.agent_mut(&address) else { return };
        // In a room the queues are always changing, and a participant's runs are few.
        let (mut runs_changed, is_watching) = (false, agent.welcome.role != Role::Participant);
        match reply {
            Reply::Welcome(welcome) => {
                runs_changed = true;
                self.welcome(&address, welcome, effects);
                if is_home {
                    self.welcome_to_room(effects);
                }
            }
            Reply::Room(view) if is_home => self.workshop.view = Some(*view),
            Reply::RoomAnswer(answer) if is_home => self.hear_answer(answer, effects),
            Reply::Status(status) => {
                runs_changed = std::mem::replace(&mut agent.welcome.status, status).queues
                    != agent.welcome.status.queues
                    && is_watching
            }
            Reply::Runs { runs, .. } => agent.runs = runs,
            Reply::Accepted { run, .. } => {
                self.lane_mut(Some(&address), &run).into_iter().for_each(|lane| lane.launch = Launch::Accepted)
            }
            Reply::Event { run, event, .. } => {
                runs_changed = event.kind.is_closing();
                self.record(Some(&address), &run, event);
            }
            Reply::Refused(refusal) => match refusal.run {
                Some(run) if refusal.reason == Reason::MissingBlob => {
                    self.supply(&address, &run, refusal.digest, effects)
                }
                // The requests that followed a submission which lacked a blob are refused too.
                Some(run) => self
                    .lane_mut(Some(&address), &run)
                    .filter(|lane| lane.launch != Launch::Uploading)
                    .into_iter()
                    .for_each(|lane| lane.close(EventKind::failed(&refusal.message))),
                // The agent closes the socket after refusing a hello or withdrawing a token, but not after a failed `list`.
                None if agent.contact != Contact::Connected || refusal.reason == Reason::Token => {
                    self.lose(&address, Contact::Refused(refusal.message), effects);
                }
                None => {}
            },
            _ => {}
        }
        if runs_changed {
            effects.push(Effect::Send(address, Request::list(None)));
        }
    }

    /// Sends an agent a blob of the race's spec, one at a time.
    fn supply(&mut self, address: &str, run: &str, digest: Option<String>, effects: &mut Vec<Effect>) {
        let is_ours =
            |digest: &String| self.race.iter().flat_map(|race| race.plan.spec().blobs()).any(|named| named == digest);
        let Some((digest, lane)) = digest.filter(is_ours).zip(self.lane_mut(Some(address), run)) else { return };
        lane.launch = Launch::Uploading;
        if let Some(agent) = self.hardware.agent_mut(address).filter(|agent| agent.upload.is_none()) {
            agent.upload = Some(0.0);
            effects.push(Effect::Upload { agent: address.into(), digest });
        }
    }

    /// After a lost connection the next welcome submits the lanes again.
    fn uploaded(&mut self, address: &str, outcome: Result<(), String>, effects: &mut Vec<Effect>) {
        self.hardware.agent_mut(address).into_iter().for_each(|agent| agent.upload = None);
        let Some(race) = &mut self.race else { return };
        for index in 0..race.lanes.len() {
            let lane = &mut race.lanes[index];
            if lane.launch == Launch::Uploading && lane.agent() == Some(address) && lane.is_live() {
                lane.launch = Launch::Sent;
                match &outcome {
                    Ok(()) => race.set_off(&race.lanes[index], effects),
                    Err(problem) => lane
                        .close(EventKind::failed(format!("Its data or first weights could not be sent: {problem}."))),
                }
            }
        }
    }

    fn welcome(&mut self, address: &str, welcome: Welcome, effects: &mut Vec<Effect>) {
        let machine: String = welcome.name.chars().filter(|&c| is_name_character(c)).take(LONGEST_NAME - 4).collect();
        let mut names = [machine.clone()].into_iter().chain((2..).map(|number| format!("{machine}-{number}")));
        let free_name = names.find(|name| !name.is_empty() && !self.is_taken(name, address)).unwrap_or_default();
        let Some(agent) = self.hardware.agent_mut(address) else { return };
        (agent.contact, agent.welcome) = (Contact::Connected, welcome);
        effects.extend(agent.abandoned.drain(..).map(|run| Effect::Send(address.to_owned(), Request::cancel(run))));
        if agent.name.is_empty() {
            agent.name = free_name;
            effects.push(memory::keep_agents(&self.hardware.agents));
        }
        for race in self.races_mut() {
            open_lanes(&mut race.lanes, address).for_each(|lane| lane.disconnected = false);
            race.lanes
                .iter()
                .filter(|lane| lane.agent() == Some(address) && lane.is_at_work())
                .for_each(|lane| race.set_off(lane, effects));
        }
    }

    fn lose(&mut self, address: &str, contact: Contact, effects: &mut Vec<Effect>) {
        let Some(agent) = self.hardware.agent_mut(address) else { return };
        agent.contact = contact;
        self.races_mut()
            .flat_map(|race| open_lanes(&mut race.lanes, address))
            .for_each(|lane| lane.disconnected = true);
        if self.races_mut().any(|race| race.stopping && !race.lanes.iter().all(Lane::has_ended)) {
            self.stop(effects);
        }
    }

    /// Replaces the race with a stored run and, unless it is to be `alone`, the others of its race that any agent lists.
    fn open_run(&mut self, address: &str, run: &str, alone: bool, effects: &mut Vec<Effect>) -> Option<()> {
        let chosen = self.hardware.agent_mut(address)?.runs.iter().find(|summary| summary.run == run)?.clone();
        let race_of = |run: &str| run.rsplit_once('-').map_or(run, |(race, _)| race).to_owned();
        let (offers, mut lanes) = (self.offers(), Vec::<Lane>::new());
        for agent in self.hardware.agents.iter().filter(|agent| agent.contact == Contact::Connected) {
            for summary in
                agent.runs.iter().filter(|other| other.spec == chosen.spec && race_of(&other.run) == race_of(run))
            {
                let name = agent.lane_name(&summary.device);
                let is_chosen = summary.run == run && agent.link.address == address;
                let is_rival = !alone && (summary.device != chosen.device || agent.link.address != address);
                if is_chosen || is_rival && lanes.iter().all(|lane| lane.name != name) {
                    let index =
                        offers.iter().position(|offer| offer.lane == name).unwrap_or(offers.len() + lanes.len());
                    let offered = agent.devices().iter().find(|device| device.id == summary.device).cloned();
                    let venue = Venue::on(agent, offered.unwrap_or_else(|| Device::new(&summary.device, "", "")));
                    lanes.push(Lane {
                        launch: Launch::Accepted,
                        ..Lane::new(name, index, summary.run.clone(), Some(venue))
                    });
                }
            }
        }
        lanes.sort_by_key(|lane| lane.index);
        let race = Race::new(REPLAYED, choice::plan_of(&chosen.spec)?, lanes);
        race.lanes.iter().filter(|_| !alone).for_each(|lane| race.set_off(lane, effects));
        self.race = Some(race);
        Some(())
    }
}

fn open_lanes<'a>(lanes: &'a mut [Lane], agent: &'a str) -> impl Iterator<Item = &'a mut Lane> {
    lanes.iter_mut().filter(move |lane| lane.agent() == Some(agent) && !lane.has_ended())
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}
