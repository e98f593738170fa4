//! What arrives from a rank, whether it is a child process or on another host.

use derby_process::Frame;

pub(crate) enum RankMessage {
    Frame(Frame),
    /// The rank is gone, for the cause that is given in words. This is always the last message.
    Gone(String),
}
