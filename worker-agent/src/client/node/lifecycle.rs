//! A node's life, from its first try to join until it leaves.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use derby_protocol::Device;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use super::held::Held;
use super::holdings::{Holdings, collect, recover, until_idle};
use super::session::{Node, NodeSettings};
use crate::host::engines::Setup;
use crate::host::library::Library;
use crate::host::platform;
use crate::host::runner::{Runner, SUSPEND_WITHIN};

/// How long a node that is told to stop waits for an agent that it cannot reach.
const FAREWELL: Duration = Duration::from_secs(2);

/// How long it waits for one that is connected. With the time for the checkpoints, that is within Slurm's 30 s of grace.
const LONGEST_FAREWELL: Duration = Duration::from_secs(10);

/// How a node left.
pub(crate) enum Departure {
    /// The agent has all that the runs have produced.
    Complete,
    /// The agent was out of reach, so some of that waits in the outbox.
    Incomplete,
}

/// Offers `devices` to the agent until the node is told to stop, or has been idle for long enough.
pub(crate) async fn offer(settings: NodeSettings, devices: Vec<Device>, setup: Setup) -> Result<Departure> {
    let stop = platform::stop_signal()?;
    let holdings = watch::Sender::new(recover(&settings.outbox));
    let [is_leaving, is_connected] = [Cell::new(false), Cell::new(false)];
    let (runner, reports) = Runner::new(devices.clone(), setup, settings.library.clone())?;
    runner.library.prune(Library::KEEP);
    let is_suspended = runner.is_suspended.clone();
    let mut node = Node::new(&settings, devices, runner, &holdings, &is_leaving, &is_connected);
    let leaving = async {
        tokio::select! {
            () = until_idle(&holdings, settings.exit_when_idle) => info!("idle; exiting"),
            () = stop => info!("stopping"),
        }
        is_leaving.set(true);
        is_suspended.send_replace(true);
        let is_awaited = |held: &Held| held.is_started && held.header.attempt.is_some() && !held.is_over();
        let _ =
            timeout(SUSPEND_WITHIN, holdings.subscribe().wait_for(|holdings| !holdings.values().any(is_awaited))).await;
        holdings.send_modify(|holdings| {
            holdings.values_mut().for_each(|held| held.cut_off("The node was stopped during this run. Run it again."));
        });
        let _ = timeout(LONGEST_FAREWELL, while_delivering(&holdings, &is_connected)).await;
        if holdings.borrow().is_empty() {
            return Departure::Complete;
        }
        warn!("the agent is out of reach; join it again with the same --name and --state-dir to deliver the results");
        Departure::Incomplete
    };
    let departure = tokio::select! {
        error = node.stay_joined() => Err(error),
        () = collect(reports, &holdings) => unreachable!("the runner holds the reports' sender"),
        departure = leaving => Ok(departure),
    };
    node.shut_down().await;
    settings.outbox.tidy();
    departure
}

/// Returns once the agent has everything, or has been out of reach for a while.
async fn while_delivering(holdings: &watch::Sender<Holdings>, is_connected: &Cell<bool>) {
    let mut changes = holdings.subscribe();
    while !holdings.borrow().is_empty() && (timeout(FAREWELL, changes.changed()).await.is_ok() || is_connected.get()) {}
}
