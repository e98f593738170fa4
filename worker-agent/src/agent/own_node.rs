//! The agent's own machine, as one of the hub's nodes.

use std::collections::HashMap;

use anyhow::Result;
use derby_protocol::wire::{Join, Reply};
use derby_spec::limits::Limits;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::hub::{HubHandle, THIS_MACHINE};
use super::settings::AgentSettings;
use crate::host::devices;
use crate::host::engines::Setup;
use crate::host::runner::{Report, RunOptions, Runner, SUSPEND_WITHIN};

/// Offers this machine's devices to the hub. The task ends once the hub has let go of the node, and its runs have
/// written their checkpoints and are gone.
pub(super) async fn start(hub: &HubHandle, settings: &AgentSettings) -> Result<JoinHandle<()>> {
    let mut join = Join::default();
    join.name = THIS_MACHINE.into();
    join.spec_version = Some(Limits::LATEST.version);
    join.takes_amend = true;
    join.takes_checkpoints = true;
    if settings.offers_own_devices {
        join.devices = devices::all(&settings.probe);
    }
    let setup = Setup::new(settings.probe.python.clone());
    let (runner, reports) = Runner::new(join.devices.clone(), setup, settings.library.clone())?;
    let orders = hub.call(|hub| hub.join(String::new(), join)).await?;
    Ok(tokio::spawn(OwnNode { hub: hub.clone(), runner, attempts: HashMap::new() }.train(orders, reports)))
}

struct OwnNode {
    hub: HubHandle,
    runner: Runner,
    /// The ID of each run's attempt, while that is under way.
    attempts: HashMap<String, String>,
}

impl OwnNode {
    /// Hands the hub's orders to the runner, and the runner's reports to the hub.
    async fn train(mut self, mut orders: mpsc::UnboundedReceiver<Reply>, mut reports: mpsc::Receiver<Report>) {
        loop {
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(order) => self.obey(order),
                    None => break,
                },
                Some(report) = reports.recv() => self.pass_on(report).await,
            }
        }
        self.runner.is_suspended.send_replace(true);
        let last_reports = async {
            while !self.attempts.is_empty()
                && let Some(report) = reports.recv().await
            {
                self.pass_on(report).await;
            }
        };
        // A run that takes longer goes on from its checkpoint before.
        let _ = timeout(SUSPEND_WITHIN, last_reports).await;
        self.runner.shut_down().await;
    }

    fn obey(&mut self, order: Reply) {
        match order {
            Reply::Assign { run, device, spec, from, paused, snapshots, attempt, .. } => {
                let mut options = RunOptions { is_paused: paused, keeps_snapshots: snapshots, ..RunOptions::default() };
                if let Some(attempt) = attempt {
                    self.attempts.insert(run.clone(), attempt.id.clone());
                    options = options.for_attempt(*attempt, from, |digest| self.hub.checkpoints.path_of(digest));
                }
                self.runner.start(run, &device, spec, options);
            }
            Reply::Control { run, order, .. } => self.runner.control(&run, order),
            Reply::Amend { run, amendment } => self.runner.amend(&run, amendment),
            Reply::Cue { run, cue } => self.runner.cue(&run, cue),
            Reply::Release { run, .. } => {
                self.runner.release(&run);
                self.attempts.remove(&run);
            }
            _ => {}
        }
    }

    async fn pass_on(&mut self, report: Report) {
        let attempt = self.attempts.get(&report.run).cloned().unwrap_or_default();
        if report.is_last() {
            self.attempts.remove(&report.run);
        }
        self.hub.report(THIS_MACHINE, &attempt, report).await;
    }
}
