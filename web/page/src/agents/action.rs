//! What can happen to the list of agents. An agent is always named by its address.

use super::agent::Cause;
use super::stored::StoredAgent;

pub(crate) enum AgentAction {
    /// Adds an agent by the link and name that the user typed. Without a name, it gets its machine's.
    Add { link: String, name: String },
    /// Hangs up on an agent, and removes it from the list.
    Forget { agent: String },
    /// Another tab has changed the stored list of agents to this.
    Listed(Vec<StoredAgent>),
    /// Asks an agent anew for its latest runs.
    ListRuns { agent: String },
    /// Cancels one of those runs.
    CancelRun { agent: String, run: String },
    /// This fraction of a blob has been sent to an agent that lacked it.
    Uploading { agent: String, fraction: f64 },
    /// The page has found out why it cannot reach an agent.
    Diagnosed { agent: String, cause: Cause },
}
