//! `digit-derby join`: offers this machine's devices to an agent.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::MultiProgress;

use super::exit::Exit;
use super::flags::{DeviceFlags, NameFlag, ProbeFlags, duration};
use super::runtime;
use super::terminal::{self, TransferDisplay};
use crate::client;
use crate::client::node::{self, Departure, NodeSettings, Outbox};
use crate::host::devices;
use crate::host::launch::{self, Role};
use crate::host::library::Library;

#[derive(Args)]
pub(super) struct JoinFlags {
    /// The agent's link with the owner's token, or @FILE to read it from a file
    link: String,
    #[command(flatten)]
    name: NameFlag,
    /// Exit after this long without a run [default when given: 5m]
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "5m", value_parser = duration)]
    exit_when_idle: Option<Duration>,
    /// Where data sets are kept, and results until the agent has them [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Offer only this device. Under mpirun, srun or torchrun, all ranks are then offered as one
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    probe: ProbeFlags,
}

pub(super) fn run(flags: JoinFlags) -> Result<Exit> {
    let hardware = flags.devices.settings(&flags.probe);
    let role = flags.device.as_ref().map(|id| launch::role(id, &hardware, terminal::note));
    let leader = match role.transpose()? {
        Some(Role::Follower) => return Ok(Exit::Finished),
        Some(Role::Leader(leader)) => Some(leader),
        Some(Role::Alone) | None => None,
    };
    client::read_link(&flags.link)?;
    let id = flags.device.as_deref().unwrap_or("cpu");
    let (mut choice, setup) = launch::prepare(id, false, &hardware, leader.as_deref())?;
    let devices =
        if flags.device.is_some() { vec![choice.candidates.remove(0)] } else { devices::all(&hardware.probe) };
    let display = TransferDisplay::new(&MultiProgress::new(), "Data for a run");
    let settings = NodeSettings {
        link: flags.link,
        name: flags.name.get(),
        exit_when_idle: flags.exit_when_idle,
        outbox: Outbox::locate(flags.state_dir.clone(), &flags.name.get()),
        library: Library::locate(flags.state_dir),
        on_transfer: Box::new(move |transfer| display.show(transfer)),
    };
    runtime::block_on(async {
        Ok(match node::offer(settings, devices, setup).await? {
            Departure::Complete => Exit::Finished,
            Departure::Incomplete => Exit::Failed,
        })
    })
}
