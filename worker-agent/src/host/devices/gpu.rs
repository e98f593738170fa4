//! Lists the GPUs from a child process, because a graphics driver can crash or hang while it loads.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use derby_engine_torch::{Check, Status};
use derby_protocol::Device;

use crate::host::parent::exit_with_parent;

/// Prints the GPUs for the parent process. A driver may print too, so the list has a line of its own.
pub(crate) fn print_adapters() -> Result<()> {
    exit_with_parent(drop);
    writeln!(io::stdout(), "\n{}", serde_json::to_string(&pollster::block_on(derby_engine_gpu::adapters()))?)?;
    Ok(())
}

pub(super) fn probe(limit: Duration) -> Result<Vec<Device>, Check> {
    let failed = |finding: &str| {
        let cure = "Install or update the card's graphics driver: under Linux, its Vulkan driver and libvulkan.";
        Check::new("driver", Status::Failed, finding, cure)
    };
    let spawn = |program| {
        Command::new(program).arg("adapters").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
    };
    let mut child = std::env::current_exe()
        .and_then(spawn)
        .map_err(|error| failed(&format!("The probe did not start: {error}.")))?;
    let (answer, answered) = mpsc::channel();
    if let Some(output) = child.stdout.take() {
        let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        std::thread::spawn(move || {
            answer.send(lines.find_map(|line| serde_json::from_slice::<Vec<Device>>(&line).ok()))
        });
    }
    let found = answered.recv_timeout(limit);
    let _ = child.kill();
    std::thread::spawn(move || child.wait());
    match found {
        Ok(Some(adapters)) if adapters.is_empty() => Err(failed("No Vulkan, Metal or DX12 adapter was found.")),
        Ok(Some(adapters)) => Ok(adapters),
        Ok(None) => Err(failed("The graphics driver crashed while it listed its adapters.")),
        Err(_) => Err(failed(&format!("The graphics driver hung for {} s.", limit.as_secs()))),
    }
}
