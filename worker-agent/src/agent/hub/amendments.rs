//! Passes a client's change of the learning rate on to its run. The run's `amended` event then changes its stored spec.

use derby_protocol::wire::{Amendment, Reason, Refusal};
use derby_spec::Spec;

use super::caller::Caller;
use super::open_run::Phase;
use super::state::{Hub, split_device};

impl Hub {
    /// Amends a run, and does nothing to one that has ended. A run that is still queued gets the amendment as it starts.
    pub(crate) fn amend(&mut self, caller: &Caller, id: &str, amendment: Amendment) -> Result<(), Refusal> {
        if self.store.get(id)?.client != caller.client {
            return Err(Refusal::new(Reason::Forbidden, "Only the client that submitted a run may change its rate."));
        }
        if self.room.as_ref().is_some_and(|room| room.is_racing(id)) {
            let message = "A room's race has one spec for everyone, so its rate is fixed. Start another race.";
            return Err(Refusal::new(Reason::Forbidden, message));
        }
        if amendment.revision == 0 {
            return Err(Refusal::new(Reason::Malformed, "An amendment's `revision` counts from 1."));
        }
        let Some(run) = self.open.get_mut(id) else { return Ok(()) };
        let name = split_device(&run.device).0;
        if self.nodes.get(name).is_some_and(|node| !node.takes_amend) {
            let message = format!("The node {name} cannot change a run's rate. Upgrade Digit Derby on that node.");
            return Err(Refusal::new(Reason::Version, message));
        }
        Spec::read(run.spec.to_string())
            .and_then(|spec| derby_training::amended(&spec, &amendment, 0))
            .map_err(|error| Refusal::new(Reason::Spec, error.to_string()))?;
        if run.amendment.as_ref().is_none_or(|latest| latest.revision < amendment.revision) {
            self.store.set_amendment(id, &amendment)?;
            run.amendment = Some(amendment);
            if matches!(run.phase, Phase::Running { .. }) {
                self.pass_on_amendment(id);
            }
        }
        Ok(())
    }
}
