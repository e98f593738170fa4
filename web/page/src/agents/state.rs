//! The agents that the page knows, and its connections to them.

use derby_protocol::AgentLink;
use derby_protocol::wire::{Role, RunSummary};

use super::agent::{Agent, Cause, Connection, HOME};
use super::browser::Browser;
use super::stored::StoredAgent;
use crate::shell::Effect;

pub(crate) struct AgentsState {
    pub browser: Browser,
    /// The agents, with the page's own first.
    pub known: Vec<Agent>,
    /// Why the latest link or name for an agent was not taken.
    pub add_problem: Option<String>,
    /// The addresses of the agents whose connections the present action has ended.
    lost: Vec<String>,
}

impl AgentsState {
    pub(crate) fn new(browser: Browser) -> Self {
        Self { browser, known: Vec::new(), add_problem: None, lost: Vec::new() }
    }

    /// Returns whether the browser and every agent have answered or failed to, so that all devices are known.
    pub(crate) fn is_settled(&self) -> bool {
        self.browser.webgpu.is_some() && self.known.iter().all(|agent| agent.connection != Connection::Connecting)
    }

    pub(crate) fn find(&self, address: &str) -> Option<&Agent> {
        self.known.iter().find(|agent| agent.link.address == address)
    }

    pub(super) fn find_mut(&mut self, address: &str) -> Option<&mut Agent> {
        self.known.iter_mut().find(|agent| agent.link.address == address)
    }

    /// Returns the agent that served the page, once the page has a token or a join code for it.
    pub(crate) fn home(&self) -> Option<&Agent> {
        self.known.iter().find(|agent| agent.name == HOME)
    }

    /// Returns whether the user has joined a workshop's room.
    pub(crate) fn is_participant(&self) -> bool {
        self.home().is_some_and(|agent| agent.welcome.role == Role::Participant)
    }

    /// Connects to the agents of the stored list, when the page has just loaded.
    pub(crate) fn restore(&mut self, stored: Option<&str>, effects: &mut Vec<Effect>) {
        self.known = StoredAgent::list(stored).into_iter().filter_map(StoredAgent::into_agent).collect();
        effects.extend(self.known.iter().map(|agent| Effect::Connect(agent.link.clone())));
    }

    /// Connects to an agent, and stores it. A new link to a known address replaces its token.
    pub(crate) fn connect(&mut self, link: AgentLink, name: String, effects: &mut Vec<Effect>) {
        let address = link.address.clone();
        self.dial(link, name, effects);
        effects.extend(self.find(&address).map(Agent::store));
    }

    /// Connects to the agent that served the page.
    pub(crate) fn connect_home(&mut self, token: &str, effects: &mut Vec<Effect>) {
        self.connect(AgentLink::new(&self.browser.address, token, None), HOME.into(), effects);
    }

    /// Hangs up on an agent, and removes it from the storage.
    pub(crate) fn forget(&mut self, address: String, effects: &mut Vec<Effect>) {
        self.hang_up(address.clone(), effects);
        effects.push(Effect::DeleteAgent(address));
    }

    /// Notes that an agent's socket has closed. An agent that is out of reach already keeps the cause that was found.
    pub(crate) fn socket_closed(&mut self, address: &str) {
        if self
            .find(address)
            .is_some_and(|agent| matches!(agent.connection, Connection::Connected | Connection::Connecting))
        {
            self.lose(address, Connection::Failed(Cause::Unreachable));
        }
    }

    /// Returns the agents that were lost since the last call, so that their lanes can be told.
    pub(crate) fn take_lost(&mut self) -> Vec<String> {
        std::mem::take(&mut self.lost)
    }

    pub(crate) fn set_runs(&mut self, address: &str, runs: Vec<RunSummary>) {
        if let Some(agent) = self.find_mut(address) {
            agent.runs = runs;
        }
    }

    /// Cancels a run when its agent is back.
    pub(crate) fn abandon(&mut self, address: &str, run: String) {
        if let Some(agent) = self.find_mut(address) {
            agent.abandoned.push(run);
        }
    }

    /// Sends an agent a blob, unless another is on its way there.
    pub(crate) fn begin_upload(&mut self, address: &str, digest: String, effects: &mut Vec<Effect>) {
        if let Some(agent) = self.find_mut(address).filter(|agent| agent.upload.is_none()) {
            agent.upload = Some(0.0);
            effects.push(Effect::Upload { agent: address.into(), digest });
        }
    }

    pub(crate) fn end_upload(&mut self, address: &str) {
        if let Some(agent) = self.find_mut(address) {
            agent.upload = None;
        }
    }

    pub(super) fn dial(&mut self, link: AgentLink, name: String, effects: &mut Vec<Effect>) {
        self.lose(&link.address, Connection::Connecting);
        match self.find_mut(&link.address) {
            Some(known) => {
                known.link = link.clone();
                if !name.is_empty() {
                    known.name = name;
                }
            }
            None if name == HOME => self.known.insert(0, Agent::new(link.clone(), name)),
            None => self.known.push(Agent::new(link.clone(), name)),
        }
        effects.push(Effect::Connect(link));
    }

    pub(super) fn hang_up(&mut self, address: String, effects: &mut Vec<Effect>) {
        self.lose(&address, Connection::Connecting);
        self.known.retain(|known| known.link.address != address);
        effects.push(Effect::Disconnect(address));
    }

    pub(super) fn lose(&mut self, address: &str, connection: Connection) {
        if let Some(agent) = self.find_mut(address) {
            agent.connection = connection;
            self.lost.push(address.into());
        }
    }
}
