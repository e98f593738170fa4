//! What the user can do in the lab.

use derby_protocol::lab::Topic;

pub(crate) enum LabAction {
    /// Runs an experiment on the ticked lanes.
    Measure(Topic),
    Stop,
}
