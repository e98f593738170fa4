//! The sets that agents' libraries and a static site offer. The page fetches one when it first needs its images.

use derby_protocol::OfferedSet;
use derby_protocol::wire::Role;

use super::stored::StoredSet;
use crate::agents::{Agent, AgentsState};
use crate::shell::{Effect, Origin};

pub(super) struct Offer {
    pub set: StoredSet,
    pub origin: Origin,
    /// The name of the agent's machine. It is empty for the site.
    pub machine: String,
    /// Whether the set is shared, if the user is the owner and so may change that.
    pub is_shared: Option<bool>,
}

impl Offer {
    /// Returns `None` for a set that this version cannot read.
    fn new(offered: OfferedSet, agent: Option<&Agent>) -> Option<Self> {
        let OfferedSet { name, source, details, bytes, shared, pieces, .. } = offered;
        let set: StoredSet =
            serde_json::from_value(serde_json::json!({"name": name, "source": source, "details": details})).ok()?;
        let address = agent.map(|agent| agent.link.address.clone());
        Some(Self {
            origin: Origin { digest: set.source.digest.clone(), bytes, agent: address, pieces },
            set,
            machine: agent.map(|agent| agent.welcome.name.clone()).unwrap_or_default(),
            is_shared: agent.is_some_and(|agent| agent.welcome.role == Role::Owner).then_some(shared),
        })
    }
}

#[derive(Default)]
pub(crate) struct Offers {
    pub(super) all: Vec<Offer>,
    /// What `io` was last told.
    located: Vec<Origin>,
    /// The address of the agent that was told to share a set or to stop, until it answers.
    pub sharing: Option<String>,
}

impl Offers {
    pub(super) fn of_site(sets: &[OfferedSet]) -> Self {
        Self { all: sets.iter().filter_map(|set| Offer::new(set.clone(), None)).collect(), ..Self::default() }
    }

    /// Takes an agent's list in place of its last one.
    pub(crate) fn receive(&mut self, agent: &Agent, sets: Vec<OfferedSet>) {
        self.sharing.take_if(|address| *address == agent.link.address);
        self.all.retain(|offer| offer.origin.agent.as_ref() != Some(&agent.link.address));
        self.all.extend(sets.into_iter().filter_map(|set| Offer::new(set, Some(agent))));
        self.all.sort_by(|a, b| a.set.name.cmp(&b.set.name));
    }

    pub(super) fn of(&self, digest: &str) -> impl Iterator<Item = &Offer> {
        self.all.iter().filter(move |offer| offer.origin.digest == digest)
    }

    /// Drops the sets of forgotten agents, and tells `io` where the others are. Returns whether that has changed.
    pub(super) fn locate(&mut self, agents: &AgentsState, effects: &mut Vec<Effect>) -> bool {
        self.all.retain(|offer| offer.origin.agent.as_ref().is_none_or(|address| agents.find(address).is_some()));
        let origins = self.all.iter().map(|offer| &offer.origin);
        let has_changed = !origins.clone().eq(&self.located);
        if has_changed {
            self.located = origins.cloned().collect();
            effects.push(Effect::Locate(self.located.clone()));
        }
        has_changed
    }
}
