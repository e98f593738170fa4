//! Checks a checkpoint that a client has uploaded, beside the hub's thread, and submits the run that goes on from it.

use std::fmt::Display;
use std::io::ErrorKind;

use derby_protocol::wire::{Reason, Refusal};
use derby_spec::{Plan, Spec, is_digest};
use derby_training::{Checkpoint, Resume};

use super::caller::Caller;
use super::handle::{HubHandle, unblock};
use super::requests::Submission;
use crate::agent::store::{BlobFolder, CheckpointDraft};
use crate::host::files;

impl HubHandle {
    /// Queues a run that goes on from the checkpoint of this digest, which is an upload or another run's.
    pub(crate) async fn submit_from(&self, caller: Caller, mut run: Submission, digest: String) -> Result<(), Refusal> {
        if !is_digest(&digest) {
            return Err(Refusal::new(Reason::Malformed, "As `checkpoint`, give a SHA-256 digest in lower-case hex."));
        }
        let plan = {
            let (caller, run, digest) = (caller.clone(), run.clone(), digest.clone());
            self.call(move |hub| hub.plan_upload(&caller, &run, &digest)).await?
        };
        let Some(plan) = plan else { return Ok(()) };
        // Each check holds a whole checkpoint in memory, twice.
        let _turn = self.checkpoint_check.lock().await;
        let is_hidden = self.is_hidden(&caller, &digest).await;
        let kept = self.checkpoints.path_of(&digest);
        let library = self.library.clone();
        let folder = self.checkpoints.clone();
        let wanted = digest.clone();
        let (spec, draft) = unblock(move || {
            let path = library.path_of(&wanted).filter(|_| !is_hidden).unwrap_or(kept);
            let missing =
                || Refusal::new(Reason::MissingBlob, "The agent lacks the checkpoint. Upload it.").for_blob(&wanted);
            let bytes =
                files::read_within(&path, Checkpoint::most_bytes(plan.spec())).map_err(|error| match error.kind() {
                    ErrorKind::NotFound => missing(),
                    ErrorKind::Other => {
                        unfit(&"it is too large for a checkpoint of this spec; use the spec that it was made with")
                    }
                    _ => Refusal::new(
                        Reason::Storage,
                        format!("The checkpoint cannot be read: {error}; {}.", files::cure(&error)),
                    ),
                })?;
            check(&plan, &bytes, &folder)
        })
        .await?;
        run.spec = spec;
        self.call(move |hub| hub.submit(&caller, run, Some(draft))).await?;
        // The run has its own copy, which goes when the run ends.
        let library = self.library.clone();
        let upload = digest.clone();
        unblock(move || library.discard(&upload)).await;
        let _ = self.forget_if_gone(vec![digest]).await;
        Ok(())
    }
}

/// Returns the spec in force at the checkpoint, which may have been amended, and the run's copy of the checkpoint.
fn check(plan: &Plan, bytes: &[u8], folder: &BlobFolder) -> Result<(Spec, CheckpointDraft), Refusal> {
    let checkpoint = Checkpoint::from_bytes(bytes).map_err(|error| unfit(&error))?;
    let amended =
        Resume { checkpoint: Some(checkpoint), ..Resume::default() }.amended(plan).map_err(|error| unfit(&error))?;
    let spec = amended.as_ref().map_or(plan, |(_, amended)| amended).spec().clone();
    Ok((spec, CheckpointDraft::write(folder, bytes)?))
}

fn unfit(problem: &dyn Display) -> Refusal {
    Refusal::new(Reason::Spec, format!("The run cannot go on from the checkpoint: {problem}."))
}
