//! The reducer's part that concerns agents: adding them, hearing from them, and losing them.

use derby_protocol::wire::{Reason, Reply, Request, Role, Welcome};
use derby_protocol::{AgentLink, EventKind};

use super::action::{AgentAction, Effect};
use super::agent::{Agent, Cause, Contact, HOME};
use super::lane::{Lane, Launch};
use super::memory::KeptAgent;
use super::notice::Undo;
use super::sets;
use super::state::State;

const LONGEST_NAME: usize = 64;

impl State {
    pub(super) fn apply_to_agents(&mut self, action: AgentAction, effects: &mut Vec<Effect>) {
        match action {
            AgentAction::Add { link, name } => self.add_problem = self.add(&link, name.trim(), effects).err(),
            AgentAction::Forget { agent } => {
                let Some(known) = self.hardware.agent(&agent) else { return };
                let undo = Undo::Agent(known.link.clone(), known.name.clone());
                self.tell_with_undo(format!("Forgot the agent {}.", known.label()), Some(undo));
                self.add_problem = None;
                self.forget(agent, effects);
            }
            AgentAction::Listed(stored) => self.follow_other_tab(stored, effects),
            AgentAction::ListRuns { agent } => effects.push(Effect::Send(agent, Request::list(None))),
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
                self.uploaded(&agent, &digest, outcome, effects)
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
                    self.lose(&agent, Contact::Failed(Cause::Unreachable));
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
        let address = link.address.clone();
        self.dial(link, name, effects);
        effects.extend(self.hardware.agent(&address).map(KeptAgent::remember));
    }

    pub(super) fn forget(&mut self, address: String, effects: &mut Vec<Effect>) {
        self.hang_up(address.clone(), effects);
        effects.push(Effect::RememberAgent(address, None));
    }

    /// Takes over what another tab has added or forgotten, but never gives up a connection that is in use here.
    fn follow_other_tab(&mut self, stored: Vec<KeptAgent>, effects: &mut Vec<Effect>) {
        let stored: Vec<_> = stored.into_iter().filter_map(KeptAgent::into_agent).collect();
        let is_in_use = |agent: &Agent| {
            agent.name == HOME
                || self.lanes().any(|lane| lane.agent() == Some(&agent.link.address) && !lane.has_ended())
        };
        let is_gone = |agent: &&Agent| stored.iter().all(|other| other.link.address != agent.link.address);
        let gone = self.hardware.agents.iter().filter(is_gone).filter(|agent| !is_in_use(agent));
        for address in gone.map(|agent| agent.link.address.clone()).collect::<Vec<_>>() {
            self.hang_up(address, effects);
        }
        // A join code may be wrong, and the room counts each try.
        let is_workshop = self.catalogue.workshop;
        for Agent { link, name, .. } in stored.into_iter().filter(|agent| !(is_workshop && agent.name == HOME)) {
            match self.hardware.agent_mut(&link.address) {
                Some(known) if known.link == link || known.contact == Contact::Connected => {
                    if !name.is_empty() {
                        known.name = name;
                    }
                }
                _ => self.dial(link, name, effects),
            }
        }
    }

    fn hang_up(&mut self, address: String, effects: &mut Vec<Effect>) {
        self.lose(&address, Contact::Connecting);
        self.hardware.agents.retain(|known| known.link.address != address);
        effects.push(Effect::Disconnect(address));
    }

    fn dial(&mut self, link: AgentLink, name: String, effects: &mut Vec<Effect>) {
        self.lose(&link.address, Contact::Connecting);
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
        effects.push(Effect::Connect(link));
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
                self.inside.retry_failures();
                if is_home {
                    self.notice.take_if(|notice| notice.is_about_contact);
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
                runs_changed = event.kind.is_closing() || matches!(event.kind, EventKind::Paused | EventKind::Resumed);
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
                    self.lose(&address, Contact::Refused(refusal.message));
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
    fn uploaded(&mut self, address: &str, digest: &str, outcome: Result<(), String>, effects: &mut Vec<Effect>) {
        self.hardware.agent_mut(address).into_iter().for_each(|agent| agent.upload = None);
        let Some(race) = &mut self.race else { return };
        let blob = sets::blob_in_words(race.plan.spec(), digest);
        for index in 0..race.lanes.len() {
            let lane = &mut race.lanes[index];
            if lane.launch == Launch::Uploading && lane.agent() == Some(address) && lane.is_live() {
                lane.launch = Launch::Sent;
                match &outcome {
                    Ok(()) => race.set_off(&race.lanes[index], effects),
                    Err(problem) => lane.close(EventKind::failed(format!("The agent did not get {blob}: {problem}."))),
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
            effects.push(KeptAgent::remember(agent));
        }
        for race in self.races_mut() {
            open_lanes(&mut race.lanes, address).for_each(|lane| lane.disconnected = false);
            race.lanes
                .iter()
                .filter(|lane| lane.agent() == Some(address) && lane.is_at_work())
                .for_each(|lane| race.set_off(lane, effects));
        }
    }

    fn lose(&mut self, address: &str, contact: Contact) {
        let Some(agent) = self.hardware.agent_mut(address) else { return };
        agent.contact = contact;
        self.races_mut()
            .flat_map(|race| open_lanes(&mut race.lanes, address))
            .for_each(|lane| lane.disconnected = true);
        self.abandon_stopping_lanes();
    }
}

fn open_lanes<'a>(lanes: &'a mut [Lane], agent: &'a str) -> impl Iterator<Item = &'a mut Lane> {
    lanes.iter_mut().filter(move |lane| lane.agent() == Some(agent) && !lane.has_ended())
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}
