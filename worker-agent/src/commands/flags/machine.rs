//! The flags that name this machine, and its agent's state folder.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::agent::StateDir;
use crate::host::machine;

#[derive(Args)]
pub(crate) struct NameFlag {
    /// What to call this machine [default: its host name, up to the first dot]
    #[arg(long, global = true, env = "DERBY_NAME", value_parser = machine::parse_name)]
    name: Option<String>,
}

impl NameFlag {
    /// Returns the name that was given, or else the machine's own.
    pub(crate) fn get(&self) -> String {
        self.name.clone().unwrap_or_else(machine::name)
    }
}

#[derive(Args)]
pub(crate) struct StateFlags {
    /// Where runs, token and certificate are kept, in a folder for each machine [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    #[command(flatten)]
    pub name: NameFlag,
}

impl StateFlags {
    /// Finds the agent's state folder, which may not exist yet.
    pub(crate) fn locate(&self) -> Result<StateDir> {
        StateDir::locate(self.state_dir.clone(), &self.name.get())
    }
}
