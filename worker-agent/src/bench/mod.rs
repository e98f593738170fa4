//! `digit-derby bench`: what a host's devices can do.

mod scaling;
mod synthetic;

use anyhow::Result;

use crate::cli::{BenchCommand, BenchOptions};
use crate::exit::Exit;
use crate::launch::{self, Role};

pub(crate) fn bench(command: &BenchCommand) -> Result<Exit> {
    let (BenchCommand::Scaling(options) | BenchCommand::Synthetic(options)) = command;
    let BenchOptions { device, devices, probe, .. } = options;
    let leader = match launch::role(device, devices, probe)? {
        Role::Follower => return Ok(Exit::Finished),
        Role::Leader(leader) => Some(leader),
        Role::Alone => None,
    };
    match command {
        BenchCommand::Scaling(_) => scaling::scaling(options, leader.as_deref()),
        BenchCommand::Synthetic(_) => synthetic::synthetic(options, leader.as_deref()),
    }
}
