//! The process behind one run. It reads the spec as one line, prints events, and ends with its parent.
//!
//! Before a `finished` event it prints a line of `WEIGHTS_MARK` and a length, and then that many bytes.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;

use anyhow::Result;

use crate::exit::Exit;
use crate::{devices, input, local, weights_file};

pub(super) const WEIGHTS_MARK: &str = "weights ";

pub(crate) fn run(device: &str) -> Result<Exit> {
    // When memory runs out, Linux is to pick this process and not the agent.
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // Ctrl-C and a service's stop reach the whole group. The parent closes the run, and says why.
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, Default::default())?;
    }
    let mut spec = String::new();
    io::stdin().read_line(&mut spec)?;
    // However the parent ends, the system closes its end of this pipe.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(Exit::Interrupted as i32);
    });
    let (plan, device) = (input::plan(spec)?, devices::find(&devices::all(), device)?);
    let (mut out, mut last) = (io::stdout(), String::new());
    let outcome = local::run(&plan, device, devices::cores(), &AtomicBool::new(false), |event| {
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
