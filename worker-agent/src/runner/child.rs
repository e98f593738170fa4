//! The process behind one run. It prints events, and ends with its parent.
//!
//! It reads a [`Job`] as one line, the bytes of the job's blobs, and then a line for each `control`.
//! Before a closing event that has weights it prints a line of `WEIGHTS_MARK` and a length, and then that many bytes.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use derby_protocol::Device;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::Control;
use derby_spec::Spec;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reins;
use crate::devices::Choice;
use crate::engines::Setup;
use crate::exit::Exit;
use crate::input::Inputs;
use crate::state::Library;
use crate::{lab, local};

pub(super) const WEIGHTS_MARK: &str = "weights ";

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub spec: Value,
    pub device: Device,
    pub setup: Setup,
    pub library: Library,
    /// A `control` could come too late for the first step.
    #[serde(default)]
    pub is_paused: bool,
    /// Stands in for `device` where the run may fall back on others.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// The digest and the length of each blob that the library lacks.
    #[serde(default)]
    pub blobs: Vec<(String, usize)>,
    /// Spares the time and the memory that the trained weights take to send.
    #[serde(default)]
    pub discards_weights: bool,
}

/// However the parent ends, the system closes its end of this process's standard input. Until then each line goes to `hear`.
pub(crate) fn exit_with_parent(hear: impl FnMut(String) + Send + 'static) {
    std::thread::spawn(|| {
        io::stdin().lines().map_while(Result::ok).for_each(hear);
        std::process::exit(Exit::Interrupted as i32);
    });
}

pub(crate) fn run() -> Result<Exit> {
    crate::platform::volunteer_for_memory_killer();
    // Ctrl-C, a hang-up and a service's stop reach the whole group. The parent closes the run, and says why.
    for &signal in crate::platform::STOP_SIGNALS {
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
    let reins = Arc::new(Reins::default());
    if is_paused {
        reins.pull(Control::Pause);
    }
    let held = Arc::clone(&reins);
    exit_with_parent(move |line| serde_json::from_str(&line).into_iter().for_each(|control| held.pull(control)));
    if let Some(experiment) = Experiment::from_job(&spec) {
        let closing =
            lab::measure(&experiment, &device, &setup, |event| _ = writeln!(io::stdout(), "{}", event.to_json()));
        return Ok(Exit::of_run(&closing));
    }
    let inputs = Inputs { given, ..Inputs::of(Spec::parse(spec.to_string())?, library)? };
    let choice = choice.unwrap_or_else(|| Choice::only(device));
    let (mut out, mut last) = (io::stdout(), String::new());
    let outcome = local::run(&inputs, choice, &setup, (&AtomicBool::new(false), &reins), |event| {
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
    Ok(Exit::of_run(&outcome.closing))
}
