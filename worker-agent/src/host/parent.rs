//! Ties a child process's life to its parent's.

use std::io;

use super::signals::INTERRUPTED_STATUS;

/// Hands each line of standard input to `on_line`, and exits at its end. However the parent ends, the system closes
/// that pipe.
pub(crate) fn exit_with_parent(on_line: impl FnMut(String) + Send + 'static) {
    std::thread::spawn(|| {
        io::stdin().lines().map_while(Result::ok).for_each(on_line);
        std::process::exit(INTERRUPTED_STATUS.into());
    });
}
