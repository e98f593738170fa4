//! The flags that keep a run's checkpoint, and go on from one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use derby_spec::Plan;

use super::duration::duration;
use crate::commands::terminal::note;
use crate::host::checkpoint_file::{self, CheckpointFile};
use crate::host::error::BadInput;
use crate::host::files;
use crate::host::runner::Checkpoints;

#[derive(Args)]
pub(crate) struct CheckpointFlags {
    /// Keep the run's whole state in this file: on a timer, at the end, and on SIGTERM, SIGUSR1 and Ctrl-C
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5m", requires = "checkpoint")]
    checkpoint_every: Duration,
    /// Go on from this checkpoint, or from the start if the file is not there yet
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
}

impl CheckpointFlags {
    pub(crate) fn keeps_checkpoints(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Reads the checkpoint to go on from, and readies the one to write. `save` is the file for the trained weights.
    pub(crate) fn open(&self, plan: &Plan, save: Option<&Path>) -> Result<Checkpoints, BadInput> {
        let mut own = self.checkpoint.iter().chain(&self.resume);
        if let Some(path) = own.find(|path| save.is_some_and(|save| files::is_same(path, save))) {
            return Err(BadInput(format!("--save would replace the checkpoint {path:?}; give each a file of its own")));
        }
        let resume = self.resume.as_deref();
        let resumed = resume.map(|path| checkpoint_file::read(path, plan)).transpose()?.flatten();
        let open = |path| CheckpointFile::open(path, resume.zip(resumed.as_deref()), note);
        let file = self.checkpoint.as_deref().map(open).transpose()?;
        if let (Some(path), None) = (resume, &resumed) {
            note(&format!("There is no checkpoint {path:?} yet, so the run starts from its first step."));
        }
        Ok(Checkpoints { resumed, file, every: self.checkpoint_every })
    }
}
