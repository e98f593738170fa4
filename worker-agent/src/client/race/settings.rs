//! What a race is asked to be.

use std::time::Duration;

use crate::host::devices::ProbeSettings;

/// A race's lanes, and how they run.
pub(crate) struct RaceSettings {
    /// The agents, each as `NAME=LINK` or `NAME=@FILE`.
    pub agents: Vec<String>,
    /// The lanes, each as a device's ID here or as `NAME/ID`.
    pub lanes: Vec<String>,
    /// Whether lanes on one processor start together, where they would take turns.
    pub all_at_once: bool,
    /// How long a lane waits for an agent whose connection was lost.
    pub patience: Duration,
    pub probe: ProbeSettings,
}
