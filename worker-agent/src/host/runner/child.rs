//! The process behind one run. It takes a [`Job`], sends back events, and ends with its parent. [`op`] lists the
//! frames.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use derby_process::{Frame, parent};
use derby_protocol::cue::Cue;
use derby_protocol::event::Snapshot;
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::wire::Control;
use derby_protocol::{Event, EventKind};
use derby_spec::{Plan, Spec};
use derby_training::Checkpoint;
use serde_json::json;

use super::control::{Instruction, RunControl};
use super::in_process::{self, BlobSender, CheckpointKeeper, SnapshotKeeper, Supervision};
use super::job::{Job, op};
use crate::host::devices::Choice;
use crate::host::engines::lab;
use crate::host::inputs::{Inputs, LargeSet};
use crate::host::process::exit_with_parent;
use crate::host::{doctor, platform};

/// Carries out the job that the parent sends, and returns its closing event.
pub(crate) fn run() -> Result<EventKind> {
    platform::volunteer_for_memory_killer();
    // Ctrl-C, a hang-up and a service's stop reach the whole group. The parent closes the run, and says why.
    for &signal in platform::STOP_SIGNALS {
        signal_hook::flag::register(signal, Default::default())?;
    }
    let Job {
        spec,
        device,
        setup,
        library,
        is_paused,
        keeps_snapshots,
        choice,
        blobs,
        large_set,
        discards_weights,
        discards_confusions,
        checkpoints,
        mut resumption,
        has_checkpoint,
    } = parent::receive()?.decode()?;
    let mut given = Vec::new();
    for digest in blobs {
        let blob =
            parent::receive().context("the run could not load its files; use smaller ones, or allow it more memory")?;
        given.push((digest, blob.into_payload()));
    }
    if has_checkpoint {
        let frame = parent::receive().context("the run could not load its checkpoint; allow it more memory")?;
        resumption.checkpoint = Some(frame.into_payload());
    }
    let run_control = Arc::new(RunControl::default());
    if is_paused {
        run_control.apply(Control::Pause);
    }
    let held = Arc::clone(&run_control);
    let (cues, cued) = mpsc::sync_channel(Cue::MOST);
    let (writes, written) = mpsc::channel();
    exit_with_parent(move |frame| match frame.decode() {
        Ok(Instruction::Cue(cue)) => _ = cues.try_send(cue),
        Ok(Instruction::Written) => _ = writes.send(()),
        Ok(instruction) => held.obey(instruction),
        Err(_) => {}
    });
    if let Some(experiment) = Experiment::from_job(&spec) {
        let emit = |event| drop(send_event(&event));
        let next_cue = || cued.recv_timeout(Duration::from_secs(Cue::PATIENCE_SECONDS.into())).ok();
        return Ok(match experiment.topic {
            Topic::Doctor => doctor::report(&experiment.kinds, &setup, emit),
            _ => lab::measure(&experiment, &device, &setup, next_cue, emit),
        });
    }
    let large_set = large_set.map(LargeSet::Parents);
    let inputs = Inputs { given, large_set, ..Inputs::of(Spec::read(spec.to_string())?, library)? };
    let choice = choice.unwrap_or_else(|| Choice::only(device));
    let mut closing = None;
    let resume = resumption.read()?;
    // The loop reports a checkpoint that does not fit.
    let mut amended = resume.amended(&inputs.plan).ok().flatten().map(|(_, plan)| plan.spec().to_json());
    let stop = AtomicBool::new(false);
    let send_confusion = (!discards_confusions).then_some(send_blob as BlobSender);
    // Whoever stores the snapshots names them, so this process need not hash them too.
    let send_snapshots = |_: &mut [Snapshot], weights| drop(send_blob(weights));
    let keep_snapshots = keeps_snapshots.then_some(&send_snapshots as SnapshotKeeper);
    let send_checkpoint = |checkpoint: Checkpoint| {
        let frame = Frame::with_payload(json!({"op": op::CHECKPOINT}), checkpoint.to_bytes());
        drop(checkpoint);
        if parent::send(&frame).is_ok() {
            let _ = written.recv();
        }
    };
    let checkpoints = checkpoints.map(|schedule| (schedule, &send_checkpoint as CheckpointKeeper));
    let supervision = Supervision { stop: &stop, control: &run_control, send_confusion, keep_snapshots, checkpoints };
    let outcome = in_process::run_supervised(&inputs, choice, &setup, supervision, resume, |event| {
        if let EventKind::Amended(latest) = &event.kind {
            amended = Some(latest.spec.to_string());
        }
        if event.kind.is_closing() {
            closing = Some(event);
        } else {
            let _ = send_event(&event);
        }
    });
    if let Some(weights) = outcome.weights.as_ref().filter(|_| !discards_weights) {
        let amended = amended.map(|spec| Plan::new(Spec::read(spec)?, inputs.plan.data())).transpose()?;
        let plan = amended.as_ref().unwrap_or(&inputs.plan);
        let details = inputs.library.details_for(plan.spec());
        send_blob(derby_files::weights::encode_with(plan, weights, details.as_ref()))?;
    }
    closing.iter().try_for_each(send_event)?;
    Ok(outcome.closing)
}

fn send_event(event: &Event) -> io::Result<()> {
    parent::send(&Frame::encode(op::EVENT, event)?)
}

/// Sends the blob of the event that comes next.
fn send_blob(bytes: Vec<u8>) -> io::Result<()> {
    parent::send(&Frame::with_payload(json!({"op": op::EVENT_BLOB}), bytes))
}
