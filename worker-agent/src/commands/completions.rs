//! `digit-derby completions`.

use std::io::Write;

use super::exit::Exit;

pub(super) fn run(shell: clap_complete::Shell, mut command: clap::Command) -> anyhow::Result<Exit> {
    // The library panics if a reader such as `head` goes away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "digit-derby", &mut script);
    // Its bash script spells a name with a hyphen in two ways, and so would complete nothing after a command.
    let script = String::from_utf8(script)?.replace("digit__subcmd__derby", "digit__derby");
    std::io::stdout().write_all(script.as_bytes())?;
    Ok(Exit::Finished)
}
