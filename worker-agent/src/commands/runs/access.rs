//! Reaches an agent's runs: through the agent if it is running, and otherwise straight from its database.

use anyhow::{Result, anyhow};
use derby_protocol::wire::{Hello, Refusal, Request, RunSummary};
use derby_protocol::{AgentLink, Event, EventKind};

use crate::agent::StateDir;
use crate::agent::store::{self, Store};
use crate::client::{self, Connection};
use crate::host::blob::Assembly;
use crate::host::error::BadInput;

/// No agent has ever run with this state folder.
#[derive(Debug, thiserror::Error)]
#[error("there is no database")]
pub(super) struct NoDatabase;

/// A way to an agent's runs.
pub(super) enum RunAccess {
    Agent(Box<Connection>),
    Database(Box<Store>),
}

impl RunAccess {
    /// Opens the runs of the agent at `link`.
    pub(super) async fn connect(link: &AgentLink) -> Result<Self> {
        let (connection, _) = Connection::open(link, Hello::new(&link.token, client::identity())).await?;
        Ok(Self::Agent(Box::new(connection)))
    }

    /// Opens the runs in a state folder of this machine.
    pub(super) async fn open(state: &StateDir) -> Result<Self> {
        if !state.database().exists() {
            let message = format!("no agent has kept runs in {:?}; check --state-dir", state.path());
            return Err(anyhow!(NoDatabase).context(BadInput(message)));
        }
        match state.try_lock()? {
            Some(lock) => Ok(Self::Database(Box::new(Store::open(state, lock)?))),
            None => Self::connect(&state.local_link()?).await,
        }
    }

    /// Returns all runs, newest first.
    pub(super) async fn list(&mut self) -> Result<Vec<RunSummary>> {
        let mut runs: Vec<RunSummary> = Vec::new();
        loop {
            let before = runs.last().map(|last| last.run.clone());
            let page = match self {
                Self::Agent(agent) => agent.list_runs(before).await?,
                Self::Database(store) => store.list(None, before.as_deref())?,
            };
            if page.is_empty() {
                return Ok(runs);
            }
            runs.extend(page);
        }
    }

    /// Returns the events that a run has now.
    pub(super) async fn events(&mut self, run: &str) -> Result<Vec<Event>> {
        let store = match self {
            Self::Agent(agent) => return agent.events(run).await,
            Self::Database(store) => store,
        };
        let mut events = Vec::new();
        while let page @ [_, ..] = &store.events(run, events.len()).map_err(Refusal::from)?[..] {
            for json in page {
                events.push(serde_json::from_str(json)?);
            }
        }
        Ok(events)
    }

    /// Returns a run's blob, once it has been checked against its digest.
    pub(super) async fn blob(&mut self, digest: &str) -> Result<Vec<u8>> {
        let mut assembly = Assembly::default();
        let mut index = 0;
        loop {
            let part = match self {
                Self::Agent(agent) => agent.fetch(digest, index).await?,
                Self::Database(store) => store::read_blob_part(&store.blob_path(digest)?, digest, index)?,
            };
            if let Some(bytes) = assembly.add(&part)? {
                return Ok(bytes);
            }
            index += 1;
        }
    }

    pub(super) async fn cancel(&mut self, run: &str) -> Result<()> {
        match self {
            Self::Agent(agent) => agent.demand(&Request::cancel(run)).await,
            Self::Database(store) => match store.get(run).map_err(Refusal::from)?.summary {
                summary if summary.has_ended() => Ok(()),
                summary => {
                    let closing = Event::new(summary.events, EventKind::cancelled("Stopped by the agent's owner."));
                    Ok(store.append(&[(summary.run, closing)]).or_else(|_| store.set_cancelled(run))?)
                }
            },
        }
    }

    pub(super) async fn remove(&mut self, run: &str) -> Result<()> {
        match self {
            Self::Agent(agent) => agent.demand(&Request::remove(run)).await,
            Self::Database(store) => {
                store.remove(run).map_err(Refusal::from)?;
                while store.sweep()? {}
                Ok(())
            }
        }
    }
}
