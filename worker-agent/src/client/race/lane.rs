//! A race's lanes, here and on agents, and how each one runs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use derby_protocol::race::LaneLog;
use derby_protocol::wire::{Hello, Reason, Refusal, Reply, Request, Status, Transfer, Welcome};
use derby_protocol::{AgentLink, Device, Event, EventKind};
use derby_spec::Plan;
use tokio::sync::watch;
use tokio::time::timeout;

use super::job::{Job, Work};
use super::settings::RaceSettings;
use crate::client::connection::Connection;
use crate::client::retry::{BackOff, may_pass};
use crate::host::blob::Assembly;
use crate::host::engines::Setup;
use crate::host::error::BadInput;
use crate::host::library::Library;
use crate::host::runner::Runner;

/// How long an interrupted race tries to cancel a remote run.
const CANCEL_WITHIN: Duration = Duration::from_secs(3);

/// An agent's link, with this user's identity toward it.
#[derive(Clone)]
pub(super) struct AgentAccess {
    pub link: AgentLink,
    pub identity: String,
}

impl AgentAccess {
    pub(super) async fn connect(&self) -> Result<(Connection, Welcome)> {
        Connection::open(&self.link, Hello::new(&self.link.token, &self.identity)).await
    }
}

/// One device in a race.
#[derive(Clone)]
pub(crate) struct Lane {
    pub name: String,
    pub device: Device,
    /// The ID of the lane's run.
    pub(super) run: String,
    /// Which of a repeated race's rounds it runs in, from 0.
    pub(super) round: usize,
    /// The lane's agent, or `None` for a lane on this machine.
    pub(super) agent: Option<AgentAccess>,
    /// Why the race goes on without the lane, if it does.
    pub absence: Option<String>,
}

impl Lane {
    /// Says whether the lane runs on this machine, and not on an agent.
    pub(crate) fn is_here(&self) -> bool {
        self.agent.is_none() && self.absence.is_none()
    }

    /// Says whether the lane's agent answers, and still offers its device.
    pub(super) async fn is_reachable(&self) -> bool {
        let Some(agent) = &self.agent else { return true };
        agent.connect().await.is_ok_and(|(_, welcome)| Device::select(&welcome.status.devices, &self.device.id).is_ok())
    }

    /// Returns the weights that a closing event of the lane names, as safetensors.
    pub(crate) async fn weights(&self, digest: &str, settings: &RaceSettings) -> Result<Vec<u8>> {
        let Some(agent) = &self.agent else {
            return Ok(settings.weights.as_ref().context("they were not kept")?.read(digest)?);
        };
        let mut assembly = Assembly::default();
        let mut part = 0;
        let mut reached = Instant::now();
        let mut back_off = BackOff::new();
        loop {
            let attempt = async {
                let (mut connection, _) = agent.connect().await?;
                loop {
                    if let Some(weights) = assembly.add(&connection.fetch(digest, part).await?)? {
                        return anyhow::Ok(weights);
                    }
                    part += 1;
                    reached = Instant::now();
                    back_off = BackOff::new();
                }
            };
            match attempt.await {
                Err(error) if may_pass(&error) && reached.elapsed() <= settings.patience => back_off.wait().await,
                outcome => return outcome,
            }
        }
    }

    /// Carries out a job, hands each event to `on_event`, and returns them all.
    pub(crate) async fn log(
        &self,
        job: Job<'_>,
        settings: &RaceSettings,
        stop: watch::Receiver<bool>,
        mut on_event: impl FnMut(&Event),
        on_transfer: &dyn Fn(Transfer),
    ) -> LaneLog {
        let mut events = Vec::new();
        let emit = |kind| {
            let event = Event::new(events.len(), kind);
            on_event(&event);
            events.push(event);
        };
        self.carry_out(job, settings, stop, emit, on_transfer).await;
        LaneLog::new(&self.name, false, events)
    }

    /// Says whether two lanes would share a processor if both started at once. One agent never runs two on a processor.
    pub(super) fn would_share_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|lane| lane.agent.as_ref().map(|agent| &agent.link.address));
        self.run != other.run && self.device.competes_with(&other.device) && (ours.is_none() || ours != theirs)
    }

    /// Emits the run's events, which end with a closing one whatever happens. `on_transfer` hears how far its blobs
    /// have come on their way to an agent, and on to a node.
    pub(super) async fn run(
        &self,
        plan: &Plan,
        library: &Library,
        settings: &RaceSettings,
        stop: watch::Receiver<bool>,
        emit: impl FnMut(EventKind),
        on_transfer: &dyn Fn(Transfer),
    ) {
        self.carry_out(Job::new(Work::Training(plan), library), settings, stop, emit, on_transfer).await;
    }

    async fn carry_out(
        &self,
        job: Job<'_>,
        settings: &RaceSettings,
        mut stop: watch::Receiver<bool>,
        mut emit: impl FnMut(EventKind),
        on_transfer: &dyn Fn(Transfer),
    ) {
        if let Some(absence) = &self.absence {
            return emit(EventKind::failed(format!("Left out: {absence}")));
        }
        let mut launched = false;
        let work = async {
            launched = true;
            match &self.agent {
                Some(agent) => self.run_on(agent, job, settings.patience, &mut emit, on_transfer).await,
                None => self.run_here(job, settings, &mut emit).await,
            }
        };
        let closing = tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => None,
            closing = work => Some(closing.unwrap_or_else(|error| EventKind::failed(format!("{error:#}")))),
        };
        emit(match (closing, &self.agent) {
            (Some(closing), _) => closing,
            (None, Some(agent)) if launched => {
                let cancel = async { agent.connect().await?.0.demand(&Request::cancel(&self.run)).await };
                match timeout(CANCEL_WITHIN, cancel).await {
                    Ok(Ok(())) => EventKind::cancelled("Stopped."),
                    _ => EventKind::cancelled(format!(
                        "Stopped here, but the agent did not confirm it. Its run is {}.",
                        self.run
                    )),
                }
            }
            (None, _) => EventKind::cancelled("Stopped."),
        });
    }

    /// Returns how far the lane's node has come in fetching a blob.
    fn fetching(&self, status: &Status) -> Option<Transfer> {
        let node = |device: &Device| device.id.split_once('/').map(|(node, _)| node.to_owned());
        let mut queues = status.devices.iter().zip(&status.queues);
        queues.find(|(device, _)| node(device) == node(&self.device))?.1.fetching
    }

    /// Emits all but the closing event, which it returns.
    async fn run_here(
        &self,
        mut job: Job<'_>,
        settings: &RaceSettings,
        emit: &mut impl FnMut(EventKind),
    ) -> Result<EventKind> {
        let setup = Setup { threads: settings.threads, ..Setup::new(settings.probe.python.clone()) };
        let (mut runner, mut reports) = Runner::new(vec![self.device.clone()], setup, job.library.clone())?;
        if settings.weights.is_none() {
            runner.discard_blobs();
        }
        runner.start(self.run.clone(), &self.device.id, job.to_value(), Default::default());
        loop {
            let report = tokio::select! {
                report = reports.recv() => report.context("the run vanished")?,
                cue = job.next_cue() => {
                    runner.cue(&self.run, cue);
                    continue;
                }
            };
            for mut event in report.events {
                if event.kind.is_closing() {
                    runner.shut_down().await;
                    let kept = settings.weights.as_ref().zip(report.blob);
                    event.kind.set_weights(kept.and_then(|(store, weights)| store.keep(&weights).ok()));
                    return Ok(event.kind);
                }
                emit(event.kind);
            }
        }
    }

    /// Emits an agent's events but for the closing one, which it returns. After a lost connection it goes on from the
    /// next event.
    async fn run_on(
        &self,
        agent: &AgentAccess,
        mut job: Job<'_>,
        patience: Duration,
        emit: &mut impl FnMut(EventKind),
        on_transfer: &dyn Fn(Transfer),
    ) -> Result<EventKind> {
        let mut seq = 0;
        let mut reached = Instant::now();
        let mut back_off = BackOff::new();
        loop {
            let mut connected = false;
            let attempt = async {
                let (mut connection, welcome) = agent.connect().await?;
                connected = true;
                if let Work::Training(plan) = job.work {
                    check_version(plan, &welcome)?;
                }
                if seq == 0 {
                    let request = job.request(&self.run, &self.device.id);
                    connection.submit(&request, job.library, on_transfer).await.map_err(advise_upgrade)?;
                }
                connection.send(&Request::subscribe(&self.run, seq)).await?;
                job.repeat_cue();
                loop {
                    let reply = tokio::select! {
                        reply = connection.receive() => reply?,
                        cue = job.next_cue() => {
                            connection.send(&Request::Cue { run: self.run.clone(), cue }).await?;
                            continue;
                        }
                    };
                    match reply {
                        Reply::Event { event, .. } if event.kind.is_closing() => return anyhow::Ok(event.kind),
                        Reply::Event { event, .. } => emit(event.kind),
                        Reply::Status(status) => {
                            self.fetching(&status).map(on_transfer);
                            continue;
                        }
                        _ => continue,
                    }
                    seq += 1;
                }
            };
            let error = match attempt.await {
                Err(error) if may_pass(&error) && !(connected && error.is::<Refusal>()) => error,
                outcome => return outcome,
            };
            if connected {
                reached = Instant::now();
                back_off = BackOff::new();
            }
            if reached.elapsed() > patience {
                return Err(error.context(format!(
                    "Gave up on the agent; `digit-derby runs show {}` there has the rest of this run",
                    self.run
                )));
            }
            back_off.wait().await;
        }
    }
}

/// This client's requests are well formed, so an agent that cannot read one is older than it.
fn advise_upgrade(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Refusal>() {
        Some(refusal) if refusal.reason == Reason::Malformed => {
            BadInput("The agent does not know this kind of run. Upgrade Digit Derby on that agent.".into()).into()
        }
        _ => error,
    }
}

/// An older agent would refuse the spec too, but in words that do not say which side is to upgrade.
fn check_version(plan: &Plan, welcome: &Welcome) -> Result<(), BadInput> {
    match (plan.spec().version(), welcome.spec_version.unwrap_or(1)) {
        (needed, newest) if needed > newest => Err(BadInput(format!(
            "The spec is of version {needed}, and the agent {:.64} reads up to {newest}. Upgrade Digit Derby on that agent.",
            welcome.name
        ))),
        _ => Ok(()),
    }
}
