//! The runs of `scaling` and `synthetic` on an agent's devices.

use anyhow::{Result, bail};
use derby_protocol::race::LaneLog;
use derby_protocol::{Event, EventKind};

use super::flags::BenchFlags;
use crate::client::race::{self, Job, Lane};
use crate::commands::{runtime, terminal};
use crate::host::error::BadInput;

pub(super) fn is_remote(flags: &BenchFlags) -> bool {
    flags.device.contains('/')
}

/// Finds the lanes that a name such as `far/cuda:0+1` or `far/all` stands for. There is at least one.
pub(super) fn find(flags: &BenchFlags, name: &str) -> Result<Vec<Lane>> {
    if flags.devices.threads.is_some() {
        bail!(BadInput("--threads is for this machine; give it to the agent's `serve` or `join`".into()));
    }
    runtime::block_on(race::resolve(&flags.agents.settings(vec![name.into()], &flags.probe), terminal::note))
}

/// Carries out a job on an agent's lane. A signal cancels it there.
pub(super) fn run(flags: &BenchFlags, lane: &Lane, job: Job, mut on_event: impl FnMut(&Event)) -> Result<LaneLog> {
    let settings = flags.agents.settings(Vec::new(), &flags.probe);
    let follow = |event: &Event| {
        note_queue(&lane.name, &event.kind);
        on_event(event);
    };
    let logged = race::until_signal(async |stop| lane.log(job, &settings, stop.subscribe(), follow, &drop).await);
    Ok(runtime::block_on(logged)?.0)
}

/// Says why nothing is happening, if a run waits for its device.
pub(super) fn note_queue(lane: &str, event: &EventKind) {
    if let EventKind::Queued(queued) = event {
        terminal::note(&format!("{lane}: waiting at place {} in the queue", queued.position));
    }
}
