//! Where runs can happen: this browser, and the agents that the page knows.

mod action;
mod agent;
mod browser;
mod reducer;
mod run_state;
mod state;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod view;

pub(crate) use action::AgentAction;
pub(crate) use agent::{Agent, Connection, HOME};
pub(crate) use browser::{Browser, GpuLimits, Host, WebGpu};
pub(crate) use reducer::{Context, list_runs, receive_refusal, receive_status, receive_welcome, reduce};
pub(crate) use run_state::RunState;
pub(crate) use state::AgentsState;
pub(crate) use stored::StoredAgent;
