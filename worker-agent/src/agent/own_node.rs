//! The agent's own machine, as one of the hub's nodes.

use anyhow::Result;
use derby_protocol::wire::{Join, Reply};
use derby_spec::limits::Limits;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::hub::{HubHandle, THIS_MACHINE};
use super::settings::AgentSettings;
use crate::host::devices;
use crate::host::engines::Setup;
use crate::host::runner::{Report, RunOptions, Runner};

/// Offers this machine's devices to the hub. The task ends once the hub has let go of the node, and its runs are gone.
pub(super) async fn start(hub: &HubHandle, settings: &AgentSettings) -> Result<JoinHandle<()>> {
    let mut join = Join::default();
    join.name = THIS_MACHINE.into();
    join.spec_version = Some(Limits::LATEST.version);
    join.takes_amend = true;
    if settings.offers_own_devices {
        join.devices = devices::all(&settings.probe);
    }
    let setup = Setup::new(settings.probe.python.clone());
    let (runner, reports) = Runner::new(join.devices.clone(), setup, settings.library.clone())?;
    let orders = hub.call(|hub| hub.join(String::new(), join)).await?;
    Ok(tokio::spawn(train(hub.clone(), runner, orders, reports)))
}

/// Hands the hub's orders to the runner, and the runner's reports to the hub.
async fn train(
    hub: HubHandle,
    mut runner: Runner,
    mut orders: mpsc::UnboundedReceiver<Reply>,
    mut reports: mpsc::Receiver<Report>,
) {
    loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Reply::Assign { run, device, spec, paused, snapshots, .. }) => {
                    runner.start(run, &device, spec, RunOptions { is_paused: paused, keeps_snapshots: snapshots, ..RunOptions::default() })
                }
                Some(Reply::Control { run, order, .. }) => runner.control(&run, order),
                Some(Reply::Amend { run, amendment }) => runner.amend(&run, amendment),
                Some(Reply::Cue { run, cue }) => runner.cue(&run, cue),
                Some(Reply::Release { run, .. }) => runner.release(&run),
                Some(_) => {}
                None => return runner.shut_down().await,
            },
            Some(report) = reports.recv() => hub.report(THIS_MACHINE, report).await,
        }
    }
}
