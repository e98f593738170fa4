//! `digit-derby serve`: starts the agent, and prints how to reach it.

mod flags;

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use derby_protocol::room::Desk;
use qrcode::render::unicode::Dense1x2;

pub(super) use self::flags::ServeFlags;
use crate::agent::Agent;
use crate::agent::room::invitation;
use crate::commands::exit::Exit;
use crate::host::platform;

pub(super) async fn run(flags: ServeFlags) -> Result<Exit> {
    let stop = platform::stop_signal()?;
    let settings = flags.into_settings()?;
    let has_link_file = settings.link_file.is_some();
    let agent = Agent::start(settings).await?;
    let mut out = io::stdout();
    if !has_link_file {
        writeln!(out, "{}", agent.owner_link().reveal())?;
    }
    if let Some(desk) = agent.desk() {
        let place = if has_link_file { "in its file" } else { "above" };
        let banner = banner(&desk, out.is_terminal());
        // A script may have read the link and gone.
        let _ =
            writeln!(out, "The teacher's link is {place}. Open it on this machine, and show it to nobody.\n{banner}");
    }
    agent.serve_until(stop).await?;
    Ok(Exit::Finished)
}

/// Returns the text that tells participants how to join. With `colour`, the QR code is black on white whatever the
/// terminal's own colours are.
fn banner(desk: &Desk, colour: bool) -> String {
    let (on, off) = if colour { ("\x1B[30;107m", "\x1B[0m") } else { ("", "") };
    let picture = invitation::qr_code(desk).map(|code| code.render::<Dense1x2>().build()).unwrap_or_default();
    let picture: String = picture.lines().map(|line| format!("    {on}{line}{off}\n")).collect();
    let others = desk.addresses.iter().filter(|(address, _)| *address != desk.address);
    let others: String = others.map(|(address, name)| format!("    Or, on {name}: {address}\n")).collect();
    format!(
        "Participants open this address, or scan:\n\n    Address:   {}\n    Join code: {}\n{others}\n{picture}",
        desk.address, desk.code
    )
}
