//! All that differs between Linux, macOS and Windows. Process groups are in `derby_process`.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::PathBuf;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
    use std::process::Command;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    use tokio::signal::unix::{SignalKind, signal};

    use super::*;

    /// A folder that can hold no file.
    pub(crate) const NOWHERE: &str = "/dev/null";

    /// Makes a new folder readable by its owner alone.
    pub(crate) fn keep_private(folder: &mut DirBuilder) {
        folder.mode(0o700);
    }

    /// Fills `bytes` from a place in a file. Several threads may do so at once.
    pub(crate) fn read_at(file: &File, bytes: &mut [u8], place: u64) -> io::Result<()> {
        file.read_exact_at(bytes, place)
    }

    /// Limits this process's memory. Linux then refuses allocations beyond this. macOS accepts the limit, and applies
    /// it to few of them.
    pub(crate) fn limit_own_memory(bytes: u64) {
        let _ = rlimit::Resource::DATA.set(bytes, bytes);
    }

    /// Makes a write past `ulimit -f` fail, where it would end the process.
    pub(crate) fn survive_file_size_limit() -> io::Result<()> {
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).map(drop)
    }

    /// Says whether an error comes from the limit on open files.
    pub(crate) fn is_out_of_files(error: &io::Error) -> bool {
        const ENFILE: i32 = 23;
        const EMFILE: i32 = 24;
        matches!(error.raw_os_error(), Some(ENFILE | EMFILE))
    }

    /// Makes a new file readable by anyone, as far as the umask allows.
    pub(crate) fn let_anyone_read(file: &mut tempfile::Builder) {
        file.permissions(PermissionsExt::from_mode(0o666));
    }

    /// The signals that ask a process to stop. Schedulers send SIGUSR1 ahead of a job's time limit.
    pub(crate) const STOP_SIGNALS: &[i32] = &[SIGINT, SIGTERM, SIGHUP, SIGUSR1];

    /// Listens from now on, and resolves at the first of those. Under `nohup` it leaves SIGHUP ignored.
    pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut warning = signal(SignalKind::user_defined1())?;
        let hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = warning.recv() => {}
                Some(()) = async { hangup?.recv().await } => {}
            }
        })
    }

    /// Says whether SIGHUP is ignored. Safe Rust cannot call `sigaction`. Without `/proc`, a shell tells, since it
    /// inherits what is ignored.
    fn ignores_hangup() -> bool {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        match status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok()) {
            Some(ignored) => ignored & (1 << (SIGHUP - 1)) != 0,
            None => Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).status().is_ok_and(|end| end.success()),
        }
    }
}

/// A file takes its rights from its folder here, and the user's data folder is private.
#[cfg(windows)]
mod windows {
    use std::os::windows::fs::FileExt;

    use signal_hook::consts::{SIGINT, SIGTERM};
    use tokio::signal::windows::{ctrl_c, ctrl_close};

    use super::*;

    pub(crate) const NOWHERE: &str = r"\\.\NUL";

    pub(crate) fn keep_private(_: &mut DirBuilder) {}

    pub(crate) fn let_anyone_read(_: &mut tempfile::Builder) {}

    pub(crate) fn read_at(file: &File, bytes: &mut [u8], place: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match file.seek_read(&mut bytes[done..], place + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }

    pub(crate) fn limit_own_memory(_: u64) {}

    pub(crate) fn survive_file_size_limit() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn is_out_of_files(error: &io::Error) -> bool {
        const ERROR_TOO_MANY_OPEN_FILES: i32 = 4;
        error.raw_os_error() == Some(ERROR_TOO_MANY_OPEN_FILES)
    }

    pub(crate) const STOP_SIGNALS: &[i32] = &[SIGINT, SIGTERM];

    /// Listens from now on, and resolves at Ctrl-C or when the console closes.
    pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = ctrl_c()?;
        let mut close = ctrl_close()?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = close.recv() => {}
            }
        })
    }
}

/// Asks Linux to pick this process, and not the agent, when memory runs out. The other systems pick nobody.
pub(crate) fn volunteer_for_memory_killer() {
    if cfg!(target_os = "linux") {
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
}

/// Returns the folder that has `sys` and `dev`. `DERBY_SYSTEM_ROOT` is for a container that has its host's `/sys` and
/// `/dev` elsewhere.
pub(crate) fn system_root() -> PathBuf {
    std::env::var_os("DERBY_SYSTEM_ROOT").map_or("/".into(), PathBuf::from)
}

/// Returns the system's ID. It is empty on macOS and Windows, where the host name alone tells machines apart.
pub(crate) fn machine_id() -> Vec<u8> {
    std::fs::read("/etc/machine-id").unwrap_or_default()
}
