//! The flags of the commands that use agents' devices.

use std::time::Duration;

use clap::Args;

use super::devices::ProbeFlags;
use super::duration::duration;
use crate::client::race::RaceSettings;

#[derive(Args)]
pub(crate) struct AgentFlags {
    /// An agent, as NAME=LINK or NAME=@FILE, whose devices are then NAME/ID; may be repeated
    #[arg(long, value_name = "NAME=LINK")]
    agent: Vec<String>,
    /// How long to wait at the start for an agent that is not up yet, or a node that has not joined yet
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = duration)]
    wait: Duration,
    /// Go on without the devices of an agent or node that is still absent after --wait
    #[arg(long)]
    skip_unreachable: bool,
    /// How long to wait for an agent whose connection was lost
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    patience: Duration,
}

impl AgentFlags {
    /// Returns the settings of these lanes.
    pub(crate) fn settings(&self, lanes: Vec<String>, probe: &ProbeFlags) -> RaceSettings {
        RaceSettings {
            patience: self.patience,
            wait: self.wait,
            skips_unreachable: self.skip_unreachable,
            ..RaceSettings::new(self.agent.clone(), lanes, probe.settings())
        }
    }
}
