//! `digit-derby bench`: what a host's devices can do.

mod lab;
mod scaling;
mod synthetic;

use anyhow::Result;
use derby_protocol::lab::Topic;

use crate::cli::{BenchCommand, BenchOptions};
use crate::exit::Exit;
use crate::input;
use crate::launch::{self, Leader, Role};

pub(crate) fn bench(command: &BenchCommand) -> Result<Exit> {
    match command {
        BenchCommand::Scaling(options) => on_all_ranks(options, scaling::scaling),
        BenchCommand::Synthetic(options) => on_all_ranks(options, synthetic::synthetic),
        BenchCommand::Matmul(options) => lab::lab(Topic::Matmul, None, options),
        BenchCommand::Transfer(options) => lab::lab(Topic::Transfer, None, options),
        BenchCommand::Batch { spec, options } => {
            lab::lab(Topic::Batch, Some(input::spec_from(spec)?.to_value()), options)
        }
    }
}

fn on_all_ranks(options: &BenchOptions, lead: fn(&BenchOptions, Option<&Leader>) -> Result<Exit>) -> Result<Exit> {
    match launch::role(&options.device, &options.devices, &options.probe)? {
        Role::Follower => Ok(Exit::Finished),
        Role::Leader(leader) => lead(options, Some(&leader)),
        Role::Alone => lead(options, None),
    }
}
