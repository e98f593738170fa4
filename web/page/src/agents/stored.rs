//! The list of agents in the browser's local storage, which all tabs share.

use derby_protocol::AgentLink;
use serde::{Deserialize, Serialize};

use super::agent::{Agent, HOME};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredAgent {
    name: String,
    link: String,
}

impl StoredAgent {
    /// Reads the stored list. A damaged one counts as empty.
    pub(crate) fn list(stored: Option<&str>) -> Vec<Self> {
        stored.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Returns the stored list with this agent in it, in place of any other at its address.
    pub(crate) fn insert(stored: Option<&str>, link: &AgentLink, name: String) -> String {
        Self::replace(stored, &link.address, Some(Self { name, link: link.reveal() }))
    }

    /// Returns the stored list without the agent at this address.
    pub(crate) fn remove(stored: Option<&str>, address: &str) -> String {
        Self::replace(stored, address, None)
    }

    fn replace(stored: Option<&str>, address: &str, agent: Option<Self>) -> String {
        let mut list = Self::list(stored);
        let is_it = |other: &Self| other.link.parse().is_ok_and(|link: AgentLink| link.address == address);
        let place = list.iter().position(is_it).map_or(list.len()..list.len(), |place| place..place + 1);
        list.splice(place, agent);
        list.sort_by_key(|agent| agent.name != HOME);
        serde_json::to_string(&list).unwrap_or_default()
    }

    pub(super) fn into_agent(self) -> Option<Agent> {
        Some(Agent::new(self.link.parse().ok()?, self.name))
    }
}
