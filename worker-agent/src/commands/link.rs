//! `digit-derby link`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use super::flags::StateFlags;

#[derive(Args)]
pub(super) struct LinkFlags {
    #[command(flatten)]
    state: StateFlags,
    /// The link for guests, who can cancel and remove only their own runs
    #[arg(long)]
    guest: bool,
    /// Replace the owner's and the guests' tokens first. A running agent drops every client within seconds
    #[arg(long)]
    rotate: bool,
}

pub(super) fn run(flags: &LinkFlags) -> Result<Exit> {
    let state = flags.state.locate()?;
    let address = state.address()?;
    if flags.rotate {
        state.rotate_token()?;
    }
    let token = state.token()?;
    let link = address.public_link(if flags.guest { token.guest() } else { token.owner() });
    writeln!(io::stdout(), "{}", link.reveal())?;
    Ok(Exit::Finished)
}
