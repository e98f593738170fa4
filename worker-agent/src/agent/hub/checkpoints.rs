//! Keeps the checkpoints that runs write, and hands one to a client that wants to move its run.

use derby_protocol::wire::{Reason, Refusal};
use tokio::sync::oneshot;
use tracing::warn;

use super::caller::Caller;
use super::open_run::CheckpointAnswer;
use super::state::Hub;
use crate::agent::store::{CheckpointDraft, StoredCheckpoint};

/// The most requests that may wait for one run's checkpoint.
const MOST_WAITING: usize = 16;

impl Hub {
    /// Keeps a checkpoint in place of the run's last. A run never fails for its sake: it would only have more to redo.
    pub(super) fn keep_checkpoint(&mut self, id: &str, draft: Result<CheckpointDraft, Refusal>) {
        let kept = draft.and_then(|draft| self.store_checkpoint(id, draft));
        let Some(run) = self.open.get_mut(id) else { return };
        match kept {
            Ok(kept) => {
                run.checkpoint = Some(kept);
                run.checkpoint_refusal = None;
                run.crashes.clear();
            }
            Err(refusal) => {
                if run.checkpoint_refusal.is_none() {
                    warn!(run = id, "a checkpoint was not kept: {refusal}");
                }
                run.checkpoint_refusal = Some(refusal);
            }
        }
        run.answer_waiting();
    }

    fn store_checkpoint(&mut self, id: &str, draft: CheckpointDraft) -> Result<StoredCheckpoint, Refusal> {
        let run = &self.open[id];
        let kept = draft.describe();
        if run.usage.is_some() {
            let replaced = run.checkpoint.as_ref().map_or(0, |last| last.bytes);
            self.check_checkpoint_quota(&run.client, kept.bytes.saturating_sub(replaced))?;
        }
        self.store.keep_checkpoint(id, draft, &run.reported)?;
        Ok(kept)
    }

    /// Asks for the checkpoint at which a paused run comes to rest. The sender is dropped if the run ends first.
    pub(crate) fn ask_for_checkpoint(
        &mut self,
        caller: &Caller,
        id: &str,
    ) -> Result<oneshot::Receiver<CheckpointAnswer>, Refusal> {
        self.authorise(caller, id)?;
        let run = self.open.get_mut(id).filter(|run| run.phase.closing().is_none() && run.is_training());
        let run =
            run.ok_or_else(|| Refusal::new(Reason::Conflict, "Only a run that is still training has a checkpoint."))?;
        run.waiting.retain(|waiting| !waiting.is_closed());
        if run.waiting.len() >= MOST_WAITING {
            return Err(Refusal::new(Reason::Busy, "The run's checkpoint has been asked for already. Wait for it."));
        }
        let (answer, answered) = oneshot::channel();
        run.waiting.push(answer);
        run.answer_waiting();
        Ok(answered)
    }
}
