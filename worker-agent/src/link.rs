//! `digit-derby link`.

use std::io::{self, Write};

use anyhow::Result;

use crate::cli::LinkOptions;
use crate::exit::Exit;
use crate::state::StateDir;

pub(crate) fn link(options: &LinkOptions) -> Result<Exit> {
    let state = StateDir::locate(&options.state)?;
    let address = state.address()?;
    if options.rotate {
        state.rotate_token()?;
    }
    let token = state.token()?;
    let link = address.public_link(if options.guest { token.guest() } else { token.owner() });
    writeln!(io::stdout(), "{}", link.reveal())?;
    Ok(Exit::Finished)
}
