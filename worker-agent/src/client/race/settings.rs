//! What a race is asked to be.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::weights::WeightStore;
use crate::host::devices::ProbeSettings;

/// A race's lanes, and how they run.
pub(crate) struct RaceSettings {
    /// The agents, each as `NAME=LINK` or `NAME=@FILE`.
    pub agents: Vec<String>,
    /// The lanes, each as a device's ID here or as `NAME/ID`. The ID `all` stands for every single device.
    pub lanes: Vec<String>,
    /// Whether lanes on one processor start together, where they would take turns.
    pub all_at_once: bool,
    /// How long a lane waits for an agent whose connection was lost.
    pub patience: Duration,
    /// How long to wait at the start for an agent that does not answer, or a node that has not joined.
    pub wait: Duration,
    /// Whether the lanes of those are then left out, where they would be an error.
    pub skips_unreachable: bool,
    /// The CPU threads of a lane on this machine.
    pub threads: Option<NonZeroUsize>,
    /// Where lanes on this machine keep their weights, if those are wanted.
    pub weights: Option<WeightStore>,
    pub probe: ProbeSettings,
}

impl RaceSettings {
    /// Makes the settings of lanes that take turns on a processor, keep no weights, and wait for nothing.
    pub(crate) fn new(agents: Vec<String>, lanes: Vec<String>, probe: ProbeSettings) -> Self {
        Self {
            agents,
            lanes,
            all_at_once: false,
            patience: Duration::ZERO,
            wait: Duration::ZERO,
            skips_unreachable: false,
            threads: None,
            weights: None,
            probe,
        }
    }
}
