//! What clients ask of the hub.

use derby_protocol::EventKind;
use derby_protocol::wire::{BlobPart, Control, Reason, Refusal, Reply, Role, RunSummary};
use derby_spec::{Plan, Spec};
use tracing::info;

use tempfile::NamedTempFile;

use super::{Hub, Phase};
use crate::blob::Assembly;
use crate::{blob, devices, input, machine};

/// For all clients together.
const MOST_UNFINISHED: usize = 256;

/// Each is an event to store, so this bounds what one run takes on disk.
const MOST_EVALUATIONS: usize = 100_000;

#[derive(Clone)]
pub(crate) struct Caller {
    /// A digest, since the identity itself is the client's secret.
    client: String,
    role: Role,
}

impl Caller {
    pub(crate) fn new(identity: &str, role: Role) -> Self {
        Self { client: blob::digest(identity.as_bytes()), role }
    }
}

impl Hub {
    pub(crate) fn submit(&mut self, caller: &Caller, id: &str, device: &str, spec: Spec) -> Result<(), Refusal> {
        let plan = &input::plan(spec, &self.library).map_err(|error| Refusal::new(Reason::Spec, error.0))?;
        if !machine::is_identifier(id) {
            return Err(Refusal::new(Reason::Malformed, "Use 1 to 64 letters, digits, `-` or `_` as a run's ID."));
        }
        if let Some(known) = self.store.find(id)? {
            let same_device = known.summary.device == device || device == "auto";
            return match known.client == caller.client && same_device && known.summary.spec == plan.spec().to_value() {
                true => Ok(()),
                false => Err(Refusal::new(Reason::Conflict, "Another run has this ID. Choose a new one.")),
            };
        }
        let device = devices::find(&self.devices(), device).map_err(|error| Refusal::new(Reason::Device, error.0))?;
        self.check_limits(caller, plan)?;
        if let Some(digest) = self.library.lacks(plan.spec()) {
            let message =
                "The agent lacks the spec's data set or first weights. Load them here, so that they can be sent.";
            return Err(Refusal::new(Reason::MissingBlob, message).for_blob(digest));
        }
        let run = self.store.insert(id, &caller.client, &device.id, &device.processor(), &plan.spec().to_json())?;
        info!(run = id, device = device.id, client = &caller.client[..8], steps = plan.total_steps(), "run submitted");
        self.admit(run);
        self.schedule();
        Ok(())
    }

    /// Cancelling a run that has ended does nothing.
    pub(crate) fn cancel(&mut self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let by_another = self.authorise(caller, id)?;
        self.close(id, EventKind::cancelled(if by_another { "Stopped by the agent's owner." } else { "Stopped." }));
        self.schedule();
        Ok(())
    }

    /// A run that is still queued takes no step, but starts paused.
    pub(crate) fn control(&mut self, caller: &Caller, id: &str, control: Control) -> Result<(), Refusal> {
        self.authorise(caller, id)?;
        self.open.get_mut(id).into_iter().for_each(|run| run.is_paused = control != Control::Resume);
        if let Some(run) = self.open.get(id).filter(|run| matches!(run.phase, Phase::Running { .. })) {
            self.order(&run.device, Reply::control(id, control));
        }
        Ok(())
    }

    pub(crate) fn upload(&self, upload: &mut Assembly<NamedTempFile>, part: &BlobPart) -> Result<bool, Refusal> {
        let most_bytes = 1_000_000 * u64::from(self.limits.max_library);
        self.library.receive(upload, part, most_bytes).map_err(|refusal| refusal.for_blob(&part.digest))
    }

    pub(crate) fn remove(&mut self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        self.authorise(caller, id)?;
        Ok(self.store.remove(id)?)
    }

    pub(crate) fn list(&self, caller: &Caller, before: Option<&str>) -> Result<Vec<RunSummary>, Refusal> {
        Ok(self.store.list((caller.role != Role::Owner).then_some(&caller.client), before)?)
    }

    pub(crate) fn describe(&self, id: &str) -> Result<RunSummary, Refusal> {
        Ok(self.store.get(id)?.summary)
    }

    pub(crate) fn fetch(&self, digest: &str, part: usize) -> Result<BlobPart, Refusal> {
        let weights = || self.store.weights_part(digest, part).map_err(|error| error.0.for_blob(digest));
        self.library.part(digest, part).map_or_else(weights, Ok)
    }

    /// Returns whether the run is another client's.
    fn authorise(&self, caller: &Caller, id: &str) -> Result<bool, Refusal> {
        match self.store.get(id)?.client != caller.client {
            true if caller.role != Role::Owner => {
                Err(Refusal::new(Reason::Forbidden, "This run is another client's. Ask them, or the agent's owner."))
            }
            another => Ok(another),
        }
    }

    fn check_limits(&self, caller: &Caller, plan: &Plan) -> Result<(), Refusal> {
        let (steps, most_steps, most_queued) =
            (plan.total_steps() as u64, self.limits.max_steps, self.limits.max_queued.get());
        let (reason, message) = if steps > most_steps {
            (
                Reason::Limit,
                format!(
                    "{steps} steps are over this agent's limit of {most_steps}. Use fewer `epochs` or a larger `batch_size`."
                ),
            )
        } else if plan.most_evaluations() > MOST_EVALUATIONS {
            (
                Reason::Limit,
                format!(
                    "The run is over an agent's limit of {MOST_EVALUATIONS} evaluations. Use fewer `epochs` or a larger `eval_every`."
                ),
            )
        } else if self.open.values().filter(|run| run.client == caller.client).count() >= most_queued {
            (
                Reason::Busy,
                format!(
                    "You have {most_queued} unfinished runs, which is this agent's limit. Wait for one, or cancel one."
                ),
            )
        } else if self.open.len() >= MOST_UNFINISHED {
            (
                Reason::Busy,
                format!("The agent has {MOST_UNFINISHED} unfinished runs, which is its limit. Try again later."),
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(reason, message))
    }
}
