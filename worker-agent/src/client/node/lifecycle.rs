//! A node's life, from its first try to join until it leaves.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use derby_protocol::{Device, Event, EventKind};
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use super::holdings::{Holdings, collect, until_idle};
use super::session::{Node, NodeSettings};
use crate::host::engines::Setup;
use crate::host::library::Library;
use crate::host::platform;
use crate::host::runner::Runner;

/// How long a node that is told to stop tries to say so.
const FAREWELL: Duration = Duration::from_secs(2);

/// How a node left.
pub(crate) enum Departure {
    /// The agent has the end of every run.
    Complete,
    /// The agent was out of reach, so the end of some run is lost.
    Incomplete,
}

/// Offers `devices` to the agent until the node is told to stop, or has been idle for long enough.
pub(crate) async fn offer(settings: NodeSettings, devices: Vec<Device>, setup: Setup) -> Result<Departure> {
    let stop = platform::stop_signal()?;
    let holdings = watch::Sender::default();
    let is_leaving = Cell::new(false);
    let (runner, reports) = Runner::new(devices.clone(), setup, settings.library.clone())?;
    runner.library.prune(Library::KEEP);
    let mut node = Node::new(&settings, devices, runner, &holdings, &is_leaving);
    let leaving = async {
        tokio::select! {
            () = collect(reports, &holdings) => {}
            () = until_idle(&holdings, settings.exit_when_idle) => info!("idle; exiting"),
            () = stop => info!("stopping"),
        }
        is_leaving.set(true);
        holdings.send_modify(|holdings| {
            for held in holdings.values_mut().filter(|held| !held.has_ended()) {
                held.events.push(Event::new(
                    held.events.len(),
                    EventKind::failed("The node was stopped during this run. Run it again."),
                ));
            }
        });
        if timeout(FAREWELL, holdings.subscribe().wait_for(Holdings::is_empty)).await.is_ok() {
            return Departure::Complete;
        }
        warn!("the agent is out of reach, so the end of a run is lost");
        Departure::Incomplete
    };
    let departure = tokio::select! {
        error = node.stay_joined() => Err(error),
        departure = leaving => Ok(departure),
    };
    node.shut_down().await;
    departure
}
