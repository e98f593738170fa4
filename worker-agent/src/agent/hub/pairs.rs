//! The two halves of a split, which must be at work together even on one processor.
//!
//! The half that comes first waits for the processor like any run. The other gets a queue of its own, and works only
//! while the first has its turn.

use derby_protocol::Device;
use derby_protocol::cue::{Cue, Task};
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::wire::{Reason, Refusal, Reply};
use serde_json::Value;

use super::caller::Caller;
use super::open_run::Phase;
use super::queue;
use super::state::Hub;

/// The queue of a second half is named by its host, this, and the first half's ID.
const BESIDE: &str = "/beside-";

impl Hub {
    /// Returns the queue of a new run, which is its processor's unless its other half is in that one.
    pub(super) fn queue_for(&self, client: &str, job: &Value, device: &Device) -> String {
        let own = device.processor();
        let Some(pair) = pair_of(job) else { return own };
        let first = self.open.iter().find(|(_, run)| {
            run.client == client && queue::compete(&run.processor, &own) && pair_of(&run.spec).as_ref() == Some(&pair)
        });
        match first {
            // A group of devices would get in beside a half that holds only one of them.
            Some((first, _)) if !device.hardware.contains('+') => format!("{}{BESIDE}{first}", device.host),
            _ => own,
        }
    }

    /// Says whether a run is a second half whose first half has come, but not to its turn.
    pub(super) fn waits_for_first_half(&self, id: &str) -> bool {
        self.first_half(id)
            .and_then(|first| self.open.get(first))
            .is_some_and(|run| matches!(run.phase, Phase::Queued(_)))
    }

    /// Passes a cue on to a half that has its turn.
    pub(crate) fn cue(&self, caller: &Caller, id: &str, cue: Cue) -> Result<(), Refusal> {
        self.authorise(caller, id)?;
        if !cue.is_valid() {
            let message = format!("Use a side of up to {}, and rows within it in multiples of 4.", Cue::LARGEST_SIDE);
            return Err(Refusal::new(Reason::Limit, message));
        }
        let running = |id: &str| self.open.get(id).filter(|run| matches!(run.phase, Phase::Running { .. }));
        // The last cue asks for no work, and may come just after the first half has ended.
        let has_turn = cue.task == Task::End || self.first_half(id).is_none_or(|first| running(first).is_some());
        if let Some(run) = running(id).filter(|run| has_turn && pair_of(&run.spec).is_some()) {
            self.tell_node(&run.device, Reply::Cue { run: id.into(), cue });
        }
        Ok(())
    }

    fn first_half(&self, id: &str) -> Option<&str> {
        Some(self.open.get(id)?.processor.split_once(BESIDE)?.1)
    }
}

fn pair_of(job: &Value) -> Option<String> {
    Experiment::from_job(job).filter(|experiment| experiment.topic == Topic::Split)?.pair
}
