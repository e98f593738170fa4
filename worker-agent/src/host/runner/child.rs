//! The process behind one run. It prints events, and ends with its parent.
//!
//! It reads a [`Job`] as one line, the bytes of the job's blobs, and then a line for each `control`.
//! Before a closing event that has weights it prints a line of `WEIGHTS_MARK` and a length, and then that many bytes.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use derby_protocol::EventKind;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::Control;
use derby_spec::Spec;

use super::control::RunControl;
use super::in_process;
use super::job::Job;
use crate::host::devices::Choice;
use crate::host::engines::lab;
use crate::host::inputs::Inputs;
use crate::host::parent::exit_with_parent;
use crate::host::platform;

pub(super) const WEIGHTS_MARK: &str = "weights ";

/// Carries out the job on standard input, and returns its closing event.
pub(crate) fn run() -> Result<EventKind> {
    platform::volunteer_for_memory_killer();
    // Ctrl-C, a hang-up and a service's stop reach the whole group. The parent closes the run, and says why.
    for &signal in platform::STOP_SIGNALS {
        signal_hook::flag::register(signal, Default::default())?;
    }
    let mut job = String::new();
    io::stdin().read_line(&mut job)?;
    let Job { spec, device, setup, library, is_paused, choice, blobs, discards_weights } = serde_json::from_str(&job)?;
    let mut given = Vec::new();
    for (digest, length) in blobs {
        let mut bytes = vec![0; length];
        io::stdin().read_exact(&mut bytes)?;
        given.push((digest, bytes));
    }
    let run_control = Arc::new(RunControl::default());
    if is_paused {
        run_control.apply(Control::Pause);
    }
    let held = Arc::clone(&run_control);
    exit_with_parent(move |line| serde_json::from_str(&line).into_iter().for_each(|control| held.apply(control)));
    if let Some(experiment) = Experiment::from_job(&spec) {
        let closing =
            lab::measure(&experiment, &device, &setup, |event| _ = writeln!(io::stdout(), "{}", event.to_json()));
        return Ok(closing);
    }
    let inputs = Inputs { given, ..Inputs::of(Spec::parse(spec.to_string())?, library)? };
    let choice = choice.unwrap_or_else(|| Choice::only(device));
    let mut out = io::stdout();
    let mut last = String::new();
    let outcome = in_process::run(&inputs, choice, &setup, (&AtomicBool::new(false), &run_control), |event| {
        last = event.to_json();
        if !event.kind.is_closing() {
            let _ = writeln!(out, "{last}");
        }
    });
    if let Some(weights) = outcome.weights.as_ref().filter(|_| !discards_weights) {
        let bytes = derby_files::weights::encode(&inputs.plan, weights);
        writeln!(out, "{WEIGHTS_MARK}{}", bytes.len())?;
        out.write_all(&bytes)?;
    }
    writeln!(out, "{last}")?;
    Ok(outcome.closing)
}
