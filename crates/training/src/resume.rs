//! Where a run goes on from after an interruption.

use derby_protocol::resume::{Reported, Trainer};
use derby_spec::{Plan, Spec};

use crate::checkpoint::{Checkpoint, CheckpointError};

/// A `Resume` says where a run goes on from. The default starts it afresh.
///
/// | `checkpoint` | `reported` | The run |
/// | --- | --- | --- |
/// | yes | nothing | sends `started` and `restored`, and then the steps after the checkpoint |
/// | yes | `started` and more | redoes silently what was reported after the checkpoint, and goes on with the same stream |
/// | no | `started` and more | does the same from its first step |
///
/// In the last two cases it sends `restored` only if it has moved.
#[derive(Default)]
pub struct Resume {
    /// One that is ahead of the reported steps is passed over, since nobody would get the steps between.
    pub checkpoint: Option<Checkpoint>,
    pub reported: Reported,
    /// The checkpoint comes from elsewhere, so nobody here vouches for its clocks, and the run is never ranked.
    pub is_uploaded: bool,
}

impl Resume {
    /// Checks that the run can go on under this plan, which may or may not have the run's amendments.
    ///
    /// Returns the latest amendment's revision and plan, if the run has taken any.
    pub fn amended(&self, plan: &Plan) -> Result<Option<(usize, Plan)>, CheckpointError> {
        let saved = self.usable_checkpoint();
        let saved_revision = saved.map_or(0, |checkpoint| checkpoint.header.revision);
        let later = self.reported.amended.as_ref().filter(|amended| amended.revision > saved_revision);
        if let Some(checkpoint) = saved {
            checkpoint.check_with(plan, saved_revision > 0 || later.is_some())?;
        }
        let unfit = |_| CheckpointError::Damaged("its changes of the learning rate do not fit its spec");
        let (revision, changes) = match (later, saved) {
            (Some(later), _) => {
                (later.revision, Spec::read(later.spec.to_string()).map_err(unfit)?.rate_changes().to_vec())
            }
            (None, Some(checkpoint)) if saved_revision > 0 => (saved_revision, checkpoint.spec.rate_changes().to_vec()),
            _ => return Ok(None),
        };
        let spec = plan.spec().with_rate_changes(serde_json::json!(changes)).map_err(unfit)?;
        Ok(Some((revision, Plan::new(spec, plan.data()).map_err(unfit)?)))
    }

    /// Says whether the run's watchers have had its `started`.
    pub(crate) fn has_started(&self) -> bool {
        self.reported.trainer.is_some()
    }

    /// Says whether they also know where it began. An uploaded run has said that once it has said that it has moved.
    pub(crate) fn is_silent(&self) -> bool {
        self.has_started() && (!self.is_uploaded || self.reported.moved.is_some())
    }

    pub(crate) fn usable_checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref().filter(|checkpoint| !self.is_silent() || checkpoint.step() <= self.reported.steps)
    }

    /// Says why a run that goes on with this trainer at this step is no longer ranked, if it has just moved.
    pub(crate) fn new_move(&self, trainer: &Trainer, step: usize, total_steps: usize) -> Option<String> {
        // A checkpoint from before the first step may be another device's, which has then trained nothing.
        let saved = self.usable_checkpoint().filter(|checkpoint| checkpoint.step() > 0);
        let saved = saved.map(|checkpoint| &checkpoint.header.trainer);
        let mut earlier =
            saved.into_iter().chain(self.reported.trainer.as_ref().filter(|_| self.reported.moved.is_none()));
        match earlier.find(|&earlier| earlier != trainer).filter(|_| (1..total_steps).contains(&step)) {
            Some(earlier) => Some(format!("It moved from {earlier} to {trainer} at step {step}, so it is not ranked.")),
            None if self.is_uploaded && self.reported.moved.is_none() => {
                Some(format!("It went on from an uploaded checkpoint at step {step}, so it is not ranked."))
            }
            None => None,
        }
    }
}
