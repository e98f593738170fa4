//! When a run's process takes checkpoints, and where it goes on from.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use derby_protocol::resume::Reported;
use derby_training::{Checkpoint, Occasion, Resume};
use serde::{Deserialize, Serialize};

/// A step or a batch of tests that takes this many seconds may not be over when a scheduler's grace is.
const SLOW_SECONDS: f64 = 5.0;

/// The rule for when a run takes a checkpoint.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Schedule {
    pub every: Duration,
    /// Whether the checkpoint is the user's own file. That is also written at both ends of the run and before slow
    /// work, and the run waits for each write, which would otherwise compete with it on the clock.
    pub is_for_user: bool,
}

impl Schedule {
    pub(super) fn wants(self, occasion: Occasion) -> bool {
        match occasion {
            Occasion::Between { seconds_since, busy_seconds } => {
                seconds_since >= self.every.as_secs_f64() || self.is_for_user && busy_seconds >= SLOW_SECONDS
            }
            Occasion::Pause => true,
            Occasion::Start | Occasion::Stop | Occasion::End => self.is_for_user,
        }
    }
}

/// Where a run goes on from, as [`Resume`] has it. The default starts it afresh.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Resumption {
    /// The bytes of a checkpoint's file. They travel in a frame of their own.
    #[serde(skip)]
    pub checkpoint: Option<Vec<u8>>,
    /// The file that has them instead, which the run's process reads by itself.
    pub checkpoint_file: Option<PathBuf>,
    /// What the run's watchers have had. The run's reports are numbered from its `next_seq`.
    pub reported: Reported,
    pub is_uploaded: bool,
}

impl Resumption {
    /// Reads the checkpoint. A run that can redo all its steps does so, if that is damaged.
    pub(super) fn read(self) -> Result<Resume> {
        let Self { checkpoint, checkpoint_file, reported, is_uploaded } = self;
        let bytes = checkpoint.map(Ok).or_else(|| checkpoint_file.map(std::fs::read));
        let checkpoint = match bytes.map(|bytes| anyhow::Ok(Checkpoint::from_bytes(&bytes?)?)).transpose() {
            Err(_) if reported.trainer.is_some() && reported.moved.is_none() && !is_uploaded => None,
            read => read.context("The run cannot go on from its checkpoint")?,
        };
        Ok(Resume { checkpoint, reported, is_uploaded })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_checkpoint_is_also_written_before_work_that_could_outlast_the_grace() {
        let wants = |is_for_user, seconds_since, busy_seconds| {
            let schedule = Schedule { every: Duration::from_secs(300), is_for_user };
            schedule.wants(Occasion::Between { seconds_since, busy_seconds })
        };
        assert_eq!([wants(true, 1.0, 0.1), wants(true, 1.0, 40.0), wants(true, 300.0, 0.1)], [false, true, true]);
        assert_eq!([wants(false, 1.0, 40.0), wants(false, 300.0, 0.1)], [false, true]);
    }
}
