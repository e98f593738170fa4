//! The process behind one run. It reads a [`Job`] as one line, prints events, and ends with its parent.
//!
//! Before a `finished` event it prints a line of `WEIGHTS_MARK` and a length, and then that many bytes.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use derby_protocol::Device;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::devices::Choice;
use crate::engines::Setup;
use crate::exit::Exit;
use crate::{input, local, weights_file};

pub(super) const WEIGHTS_MARK: &str = "weights ";

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub spec: Value,
    pub device: Device,
    pub setup: Setup,
}

/// However the parent ends, the system closes its end of this process's standard input.
pub(crate) fn exit_with_parent() {
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(Exit::Interrupted as i32);
    });
}

pub(crate) fn run() -> Result<Exit> {
    // When memory runs out, Linux is to pick this process and not the agent.
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // Ctrl-C and a service's stop reach the whole group. The parent closes the run, and says why.
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, Default::default())?;
    }
    let mut job = String::new();
    io::stdin().read_line(&mut job)?;
    exit_with_parent();
    let Job { spec, device, setup } = serde_json::from_str(&job)?;
    let plan = input::plan(spec.to_string())?;
    let (mut out, mut last) = (io::stdout(), String::new());
    let outcome = local::run(&plan, Choice::only(device), &setup, &AtomicBool::new(false), |event| {
        last = event.to_json();
        if !event.kind.is_closing() {
            let _ = writeln!(out, "{last}");
        }
    });
    if let Some(weights) = &outcome.weights {
        let bytes = weights_file::encode(&plan, weights)?;
        writeln!(out, "{WEIGHTS_MARK}{}", bytes.len())?;
        out.write_all(&bytes)?;
    }
    writeln!(out, "{last}")?;
    Ok(Exit::of_run(&outcome.closing))
}
