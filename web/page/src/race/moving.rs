//! What a race and its lanes remember of moves to another device. `moves` acts on it.

use super::lane::Lane;

/// A paused lane on its way to another device. Until the run there has started, the lane stays what it was.
pub(crate) struct Move {
    /// The run that the lane has so far.
    pub source: String,
    /// The run that is to take its place, under the name of its device's lane. It waits for its checkpoint.
    pub target: Lane,
    /// Whether the source has been cancelled, because the target needs its processor.
    pub is_released: bool,
    /// Whether the target is the source's own device, since a move has failed after the release.
    pub is_return: bool,
}
