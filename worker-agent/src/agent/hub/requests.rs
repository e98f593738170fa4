//! What clients ask of the hub.

use derby_protocol::cue::Cue;
use derby_protocol::lab::{Experiment, Rounds, Topic};
use derby_protocol::resume::Reported;
use derby_protocol::wire::{Control, Reason, Refusal, Reply, Role, RunSummary};
use derby_protocol::{EventKind, Precision};
use derby_spec::{Plan, Spec};
use serde_json::json;
use tracing::info;

use super::caller::Caller;
use super::deadlines::NO_REMOTE_RUNS;
use super::open_run::Phase;
use super::quota;
use super::state::{Hub, split_device};
use crate::agent::store::{CheckpointDraft, LEAST_BYTES, NewRun, StoredRun};
use crate::host::engines::lab;
use crate::host::{devices, machine, specs};

/// The most unfinished runs of all clients together.
const MOST_UNFINISHED: usize = 256;

/// The most evaluations in a run, since each is an event to store.
const MOST_EVALUATIONS: usize = 100_000;

/// The most rounds of a synthetic benchmark, for the same reason.
const MOST_ROUNDS: u32 = 10_000;

/// About what a `measured` event takes in the store.
const POINT_BYTES: u64 = 256;

/// A training run, as a client asks for it.
#[derive(Clone)]
pub(crate) struct Submission {
    pub id: String,
    pub device: String,
    pub spec: Spec,
    pub keeps_snapshots: bool,
    pub is_paused: bool,
}

/// What a run of either kind is to do.
struct Job<'a> {
    /// Its spec or its experiment.
    json: &'a str,
    /// About how much it will store, without snapshots.
    bytes: u64,
    keeps_snapshots: bool,
    is_paused: bool,
    checkpoint: Option<CheckpointDraft>,
}

impl Hub {
    /// Queues a training run. The same submission a second time is accepted, and starts nothing.
    pub(crate) fn submit(
        &mut self,
        caller: &Caller,
        run: Submission,
        checkpoint: Option<CheckpointDraft>,
    ) -> Result<(), Refusal> {
        let Submission { id, device, spec, keeps_snapshots, is_paused } = run;
        let plan = &self.plan_for(caller, spec)?;
        let bytes = quota::estimate(plan);
        let uploaded = checkpoint.as_ref().map(CheckpointDraft::describe);
        let job = Job { json: &plan.spec().to_json(), bytes, keeps_snapshots, is_paused, checkpoint };
        self.enqueue(caller, &id, &device, job, |hub, device| {
            hub.check_version(plan.spec(), device)?;
            let mut bytes = bytes;
            if let Some(uploaded) = uploaded {
                hub.check_takes_checkpoints(device)?;
                // The run's copy takes the place of an upload that counts already.
                bytes += if hub.store.uploads()?.contains(&uploaded.digest) { 0 } else { uploaded.bytes };
            }
            hub.check_size(plan)?;
            hub.check_run_memory(caller, plan.spec(), plan.batch_size())?;
            hub.check_run_quota(caller, bytes)?;
            hub.check_blobs(plan.spec(), Some(caller))
        })
    }

    /// Refuses what can be refused before an uploaded checkpoint is read, and returns the plan to check it against.
    /// There is none if the same submission has been accepted before, since its checkpoint may be gone by now.
    pub(super) fn plan_upload(&self, caller: &Caller, run: &Submission, digest: &str) -> Result<Option<Plan>, Refusal> {
        let is_same = |known: StoredRun| known.client == caller.client && known.uploaded.as_deref() == Some(digest);
        match self.store.find(&run.id)?.map(is_same) {
            Some(true) => return Ok(None),
            Some(false) => return Err(id_is_taken()),
            None => {}
        }
        let plan = self.plan_for(caller, run.spec.clone())?;
        let device =
            devices::find(&self.devices(), &run.device).map_err(|error| Refusal::new(Reason::Device, error.0))?;
        self.check_takes_checkpoints(&device.id)?;
        self.check_load(caller)?;
        self.check_run_memory(caller, plan.spec(), plan.batch_size())?;
        Ok(Some(plan))
    }

    fn plan_for(&self, caller: &Caller, spec: Spec) -> Result<Plan, Refusal> {
        let sets = self.library.usable_by(caller.is_guest(), spec.dataset());
        specs::plan_among(spec, &sets).map_err(|error| Refusal::new(Reason::Spec, error.0))
    }

    /// Queues an experiment of the device lab.
    pub(crate) fn measure(
        &mut self,
        caller: &Caller,
        id: &str,
        device: &str,
        experiment: &Experiment,
    ) -> Result<(), Refusal> {
        if experiment.topic == Topic::Doctor && caller.role != Role::Owner {
            return Err(Refusal::new(
                Reason::Forbidden,
                "Only the agent's owner may check its machine. Use their link.",
            ));
        }
        let timed = (experiment.topic == Topic::Synthetic).then(|| lab::synthetic_plan(experiment));
        let timed = timed.transpose().map_err(|error| Refusal::new(Reason::Spec, error.0))?;
        let spec = (experiment.topic == Topic::Batch).then(|| Spec::read(json!(experiment.spec).to_string()));
        let spec = spec.transpose().map_err(|error| Refusal::new(Reason::Spec, error.to_string()))?;
        let mut experiment = experiment.clone();
        if let Some(spec) = spec.as_ref().filter(|_| caller.is_guest()) {
            experiment.largest_batch = Some(self.largest_guest_batch(spec));
        }
        let job = experiment.to_job().to_string();
        let points = match &timed {
            Some((_, rounds)) => rounds.count.into(),
            None if experiment.topic == Topic::Split => Cue::MOST as u64,
            None => 0,
        };
        let bytes = LEAST_BYTES + job.len() as u64 + POINT_BYTES * points;
        self.enqueue(
            caller,
            id,
            device,
            Job { json: &job, bytes, keeps_snapshots: false, is_paused: false, checkpoint: None },
            |hub, device| {
                if let Some(spec) = &spec {
                    hub.check_version(spec, device)?;
                    hub.check_run_memory(caller, spec, 1)?;
                }
                if let Some((plan, rounds)) = &timed {
                    hub.check_version(plan.spec(), device)?;
                    hub.check_run_memory(caller, plan.spec(), plan.batch_size())?;
                    hub.check_rounds(rounds)?;
                }
                hub.check_run_quota(caller, bytes)
            },
        )
    }

    /// Queues a run of either kind. `check` applies only to one that is new, and gets the ID of its device.
    fn enqueue(
        &mut self,
        caller: &Caller,
        id: &str,
        device: &str,
        job: Job,
        check: impl FnOnce(&Self, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if !machine::is_identifier(id) {
            return Err(Refusal::new(Reason::Malformed, "Use 1 to 64 letters, digits, `-` or `_` as a run's ID."));
        }
        if let Some(known) = self.store.find(id)? {
            let same_device = known.summary.device == device
                || Precision::split(device) == ("auto", Precision::split(&known.summary.device).1)
                || device == "auto"
                || devices::find(&self.devices(), device).is_ok_and(|found| found.id == known.summary.device);
            let same_job = serde_json::from_str(job.json).ok() == Some(known.summary.spec)
                && known.uploaded == job.checkpoint.as_ref().map(|draft| draft.describe().digest);
            return match known.client == caller.client && same_device && same_job {
                true => Ok(()),
                false => Err(id_is_taken()),
            };
        }
        let device = devices::find(&self.devices(), device).map_err(|error| Refusal::new(Reason::Device, error.0))?;
        self.check_load(caller)?;
        check(self, &device.id)?;
        let run = self.store.insert(NewRun {
            id,
            client: &caller.client,
            is_guest: caller.is_guest(),
            device: &device.id,
            processor: &self.queue_for(&caller.client, &serde_json::from_str(job.json).unwrap_or_default(), &device),
            spec: job.json,
            keeps_snapshots: job.keeps_snapshots,
            is_paused: job.is_paused,
            checkpoint: job.checkpoint,
        })?;
        info!(run = id, device = device.id, client = &caller.client[..8], "run submitted");
        self.admit(run, Reported::default(), job.bytes);
        self.schedule();
        Ok(())
    }

    /// Cancels a run, and does nothing to one that has ended. A cancel is accepted only if a restart cannot undo it.
    pub(crate) fn cancel(&mut self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let by_another = self.authorise(caller, id)?;
        let is_closing = |hub: &Self| hub.open.get(id).and_then(|run| Some(run.phase.closing()?.clone()));
        if is_closing(self).is_none() {
            self.close(id, EventKind::cancelled(if by_another { "Stopped by the agent's owner." } else { "Stopped." }));
            self.schedule();
        }
        match is_closing(self) {
            Some(EventKind::Cancelled(_)) => self.store.set_cancelled(id).map_err(|error| {
                Refusal::new(Reason::Storage, format!("The run has stopped, but a restart would undo that. {error}"))
            }),
            _ => Ok(()),
        }
    }

    /// Pauses, resumes, steps or stops a run. A run that is still queued takes no step, but starts paused.
    pub(crate) fn control(&mut self, caller: &Caller, id: &str, control: Control) -> Result<(), Refusal> {
        self.authorise(caller, id)?;
        let Some(run) = self.open.get_mut(id) else { return Ok(()) };
        let is_paused = control != Control::Resume;
        if control != Control::Stop && run.is_paused != is_paused {
            self.store.set_paused(id, is_paused)?;
            run.is_paused = is_paused;
        }
        run.answer_waiting();
        if control == Control::Stop && matches!(run.phase, Phase::Running { .. }) {
            self.store.set_stopping(id)?;
            run.is_stopping = true;
        }
        let run = &self.open[id];
        match run.phase {
            Phase::Running { .. } => self.tell_node(&run.device, Reply::control(id, control)),
            _ if control == Control::Stop => return self.cancel(caller, id),
            _ => {}
        }
        Ok(())
    }

    /// Hides a run that has ended, even one whose closing event the disk had no room for.
    pub(super) fn remove(&mut self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        self.authorise(caller, id)?;
        if self.open.get(id).is_none_or(|run| run.phase.closing().is_none()) {
            return Ok(self.store.remove(id)?);
        }
        self.store.hide(id)?;
        self.open.remove(id);
        Ok(())
    }

    /// Returns a page of the runs that the caller may see, newest first.
    pub(crate) fn list(&self, caller: &Caller, before: Option<&str>) -> Result<Vec<RunSummary>, Refusal> {
        let runs = self.store.list(caller.is_guest().then_some(&caller.client), before)?;
        Ok(runs.into_iter().map(|run| self.as_it_stands(run)).collect())
    }

    /// Returns one run's summary.
    pub(crate) fn describe(&self, id: &str) -> Result<RunSummary, Refusal> {
        Ok(self.as_it_stands(self.store.get(id)?.summary))
    }

    /// Brings a stored summary up to date. A run is over as soon as it has stopped, whether or not the disk has taken
    /// that.
    fn as_it_stands(&self, mut summary: RunSummary) -> RunSummary {
        if let Some(state) = self.open.get(&summary.run).and_then(|run| run.phase.closing()?.closing_type()) {
            summary.state = state.into();
            summary.paused = false;
        }
        summary
    }

    /// Returns whether the run is another client's.
    pub(super) fn authorise(&self, caller: &Caller, id: &str) -> Result<bool, Refusal> {
        match self.store.get(id)?.client != caller.client {
            true if caller.role != Role::Owner => {
                Err(Refusal::new(Reason::Forbidden, "This run is another client's. Ask them, or the agent's owner."))
            }
            another => Ok(another),
        }
    }

    /// Asks for the first blob that the library lacks. To a guest, it also lacks the sets that the owner keeps private.
    pub(super) fn check_blobs(&self, spec: &Spec, caller: Option<&Caller>) -> Result<(), Refusal> {
        let message = "The agent lacks the spec's data set or first weights. Load them here, so that they can be sent.";
        let hidden = |guest: &Caller| {
            let has_copy = |digest: &str| self.own_copies.contains(&(guest.client.clone(), digest.into()));
            spec.blobs().find(|digest| !has_copy(digest) && self.library.private_name(digest).is_some())
        };
        let lacking = caller.filter(|caller| caller.is_guest()).and_then(hidden).or_else(|| self.library.lacks(spec));
        lacking.map_or(Ok(()), |digest| Err(Refusal::new(Reason::MissingBlob, message).for_blob(digest)))
    }

    /// Refuses a spec that the device's node is too old to read.
    fn check_version(&self, spec: &Spec, device: &str) -> Result<(), Refusal> {
        let name = split_device(device).0;
        match self.nodes.get(name).map(|node| node.spec_version).filter(|&newest| newest < spec.version()) {
            None => Ok(()),
            Some(newest) => Err(Refusal::new(
                Reason::Spec,
                format!(
                    "The spec is of version {}, and the node {name} reads up to {newest}. Upgrade Digit Derby on that node.",
                    spec.version()
                ),
            )),
        }
    }

    fn check_takes_checkpoints(&self, device: &str) -> Result<(), Refusal> {
        let name = split_device(device).0;
        if self.nodes.get(name).is_some_and(|node| node.takes_checkpoints) {
            return Ok(());
        }
        let message = format!("The node {name} cannot go on from a checkpoint. Upgrade Digit Derby on that node.");
        Err(Refusal::new(Reason::Version, message))
    }

    fn check_size(&self, plan: &Plan) -> Result<(), Refusal> {
        let steps = plan.total_steps() as u64;
        let most = self.limits.max_steps;
        let message = if steps > most {
            format!("{steps} steps are over this agent's limit of {most}. Use fewer `epochs` or a larger `batch_size`.")
        } else if plan.most_evaluations() > MOST_EVALUATIONS {
            format!(
                "The run is over an agent's limit of {MOST_EVALUATIONS} evaluations. Use fewer `epochs` or a larger `eval_every`."
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(Reason::Limit, message))
    }

    fn check_rounds(&self, rounds: &Rounds) -> Result<(), Refusal> {
        let steps = u64::from(rounds.warm_up) + u64::from(rounds.count) * u64::from(rounds.batches.unwrap_or(10));
        let most = self.limits.max_steps;
        if steps <= most && rounds.count <= MOST_ROUNDS {
            return Ok(());
        }
        let message = format!("This agent's limits are {MOST_ROUNDS} rounds and {most} batches in all. Ask for fewer.");
        Err(Refusal::new(Reason::Limit, message))
    }

    fn check_load(&self, caller: &Caller) -> Result<(), Refusal> {
        let most = self.limits.max_queued.get();
        let message = if self.cap_of(&caller.client) == Some(0) {
            return Err(Refusal::new(Reason::Forbidden, NO_REMOTE_RUNS));
        } else if self.open.values().filter(|run| run.client == caller.client).count() >= most {
            format!("You have {most} unfinished runs, which is this agent's limit. Wait for one, or cancel one.")
        } else if self.open.len() >= MOST_UNFINISHED {
            format!("The agent has {MOST_UNFINISHED} unfinished runs, which is its limit. Try again later.")
        } else {
            return Ok(());
        };
        Err(Refusal::new(Reason::Busy, message))
    }
}

fn id_is_taken() -> Refusal {
    Refusal::new(Reason::Conflict, "Another run has this ID. Choose a new one.")
}
