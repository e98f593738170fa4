//! The process behind one of the agent's runs. It reads the spec as one line, prints events, and ends with its parent.

use std::io;
use std::sync::atomic::AtomicBool;

use anyhow::Result;

use crate::exit::Exit;
use crate::{devices, input, local};

pub(crate) fn run(device: &str) -> Result<Exit> {
    let mut spec = String::new();
    io::stdin().read_line(&mut spec)?;
    // However the agent ends, the system closes its end of this pipe.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(Exit::Interrupted as i32);
    });
    let (plan, device) = (input::plan(spec)?, devices::find(&devices::all(), device)?);
    let outcome =
        local::run(&plan, device, devices::cores(), &AtomicBool::new(false), |event| println!("{}", event.to_json()));
    Ok(Exit::of_run(&outcome.closing))
}
