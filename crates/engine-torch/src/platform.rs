//! Ending an interpreter together with what its wrapper script has started.

use std::process::{Child, Command};

#[cfg(unix)]
pub(crate) fn set_apart(command: &mut Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

/// `CREATE_NEW_PROCESS_GROUP`, which keeps the console's Ctrl-C from it.
#[cfg(windows)]
pub(crate) fn set_apart(command: &mut Command) {
    std::os::windows::process::CommandExt::creation_flags(command, 0x200);
}

/// Windows ends only the process itself. What that has started ends when its standard input closes.
pub(crate) fn kill_group(child: &mut Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    let _ = child.kill();
}
