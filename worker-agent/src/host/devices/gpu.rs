//! Lists the GPUs from a child process, because a graphics driver can crash or hang while it loads.

use std::time::Duration;

use anyhow::Result;
use derby_engine_torch::{Check, Status};
use derby_process::{AskError, Command, Frame, parent};
use derby_protocol::Device;
use serde_json::json;

use crate::host::process::exit_with_parent;

/// In the child, sends the list of GPUs to the parent.
pub(crate) fn send_adapters() -> Result<()> {
    exit_with_parent(drop);
    Ok(parent::send(&Frame::encode("adapters", &pollster::block_on(derby_engine_gpu::adapters()))?)?)
}

pub(super) fn probe(limit: Duration) -> Result<Vec<Device>, Check> {
    let reply = std::env::current_exe()
        .map_err(AskError::NotStarted)
        .and_then(|program| Command::new(program, &["adapters"]).ask(json!({"op": "list"}).into(), limit));
    let finding = match reply.map(|reply| reply.decode::<Vec<Device>>()) {
        Ok(Ok(adapters)) if !adapters.is_empty() => return Ok(adapters),
        Ok(Ok(_)) => "No Vulkan, Metal or DX12 adapter was found.".into(),
        Ok(Err(_)) | Err(AskError::Terminated(_)) => "The graphics driver crashed while it listed its adapters.".into(),
        Err(AskError::TimedOut(_)) => format!("The graphics driver hung for {} s.", limit.as_secs()),
        Err(AskError::NotStarted(error)) => format!("The probe did not start: {error}."),
    };
    let cure = "Install or update the card's graphics driver: under Linux, its Vulkan driver and libvulkan.";
    Err(Check::new("driver", Status::Failed, finding, cure))
}
