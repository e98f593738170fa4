//! `digit-derby join`: a node that accepts no connections dials out, and trains what the agent assigns.
//!
//! It has no database. It holds a run's events until the agent has stored the last, so a run
//! outlives a lost connection, and a restart of the agent too.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use derby_protocol::wire::{self, BlobPart, Control, Hello, Join, Refusal, Reply, Request};
use derby_protocol::{Device, Event, EventKind};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::cli::JoinOptions;
use crate::engines::Setup;
use crate::exit::Exit;
use crate::launch::{self, Role};
use crate::remote::{self, Assignment, BackOff, Connection, Fetcher};
use crate::runner::{Report, Runner};
use crate::state::Library;
use crate::{blob, devices, machine, service, train};

/// Few enough that a report stays within the agent's limit on a message.
const EVENTS_IN_A_REPORT: usize = 8;

/// How long a node that is told to stop tries to say so.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Held {
    events: Vec<Event>,
    weights: Option<Vec<u8>>,
}

impl Held {
    fn has_ended(&self) -> bool {
        self.events.last().is_some_and(|event| event.kind.is_closing())
    }
}

/// By run.
type Holdings = BTreeMap<String, Held>;

pub(crate) fn join(options: JoinOptions) -> Result<Exit> {
    let role = options.device.as_ref().map(|id| launch::role(id, &options.devices, &options.probe));
    let leader = match role.transpose()? {
        Some(Role::Follower) => return Ok(Exit::Finished),
        Some(Role::Leader(leader)) => Some(leader),
        Some(Role::Alone) | None => None,
    };
    remote::read_link(&options.link)?;
    let id = options.device.as_deref().unwrap_or("cpu");
    let (mut choice, setup) = train::prepare(id, false, &options.devices, &options.probe, leader.as_deref())?;
    let devices =
        if options.device.is_some() { vec![choice.candidates.remove(0)] } else { devices::all(&options.probe) };
    service::block_on(offer(options, devices, setup))
}

async fn offer(options: JoinOptions, devices: Vec<Device>, setup: Setup) -> Result<Exit> {
    let (stop, holdings) = (crate::platform::stop_signal()?, watch::Sender::default());
    let is_leaving = Cell::new(false);
    let (runner, reports) = Runner::new(devices.clone(), setup, Library::locate(options.state_dir.clone()))?;
    runner.library.prune(Library::KEEP);
    let mut node = Node {
        options: &options,
        instance: machine::random_hex::<16>(),
        devices,
        runner,
        fetcher: Fetcher::default(),
        holdings: &holdings,
        is_leaving: &is_leaving,
        has_joined: false,
    };
    let leaving = async {
        tokio::select! {
            () = collect(reports, &holdings) => {}
            () = until_idle(&holdings, options.exit_when_idle) => info!("idle; exiting"),
            () = stop => info!("stopping"),
        }
        is_leaving.set(true);
        holdings.send_modify(|holdings| {
            for held in holdings.values_mut().filter(|held| !held.has_ended()) {
                held.events.push(Event::new(
                    held.events.len(),
                    EventKind::failed("The node was stopped during this run. Run it again."),
                ));
            }
        });
        if timeout(FAREWELL, holdings.subscribe().wait_for(Holdings::is_empty)).await.is_ok() {
            return Exit::Finished;
        }
        warn!("the agent is out of reach, so the end of a run is lost");
        Exit::Failed
    };
    let exit = tokio::select! {
        error = node.stay_joined() => Err(error),
        exit = leaving => Ok(exit),
    };
    node.runner.shut_down().await;
    exit
}

/// Apart from the connection, so that a slow network never slows training.
async fn collect(mut reports: mpsc::Receiver<Report>, holdings: &watch::Sender<Holdings>) {
    while let Some(Report { run, events, weights }) = reports.recv().await {
        holdings.send_modify(|holdings| {
            if let Some(held) = holdings.get_mut(&run) {
                held.events.extend(events);
                held.weights = weights;
            }
        });
    }
}

/// Idle means that nothing trains, and that no result has moved toward the agent, for this long.
async fn until_idle(holdings: &watch::Sender<Holdings>, idle: Option<Duration>) {
    let Some(idle) = idle else { return std::future::pending().await };
    let mut holdings = holdings.subscribe();
    loop {
        let _ = holdings.wait_for(|holdings| holdings.values().all(Held::has_ended)).await;
        if timeout(idle, holdings.changed()).await.is_err() {
            return;
        }
    }
}

struct Node<'a> {
    options: &'a JoinOptions,
    instance: String,
    devices: Vec<Device>,
    runner: Runner,
    fetcher: Fetcher,
    holdings: &'a watch::Sender<Holdings>,
    is_leaving: &'a Cell<bool>,
    has_joined: bool,
}

impl Node<'_> {
    /// Returns only an error that dialling again would not mend.
    async fn stay_joined(&mut self) -> anyhow::Error {
        let mut back_off = BackOff::new();
        loop {
            let Err(error) = self.converse(&mut back_off).await;
            // After a rotation the link's file gets the new token, and the next try reads it.
            let may_get_new_link = self.has_joined && self.options.link.starts_with('@');
            if !remote::may_pass(&error) && !may_get_new_link {
                return error;
            }
            warn!("{}; trying again", crate::terminal::printable(format!("{error:#}").trim_end_matches('.')));
            back_off.wait().await;
        }
    }

    async fn converse(&mut self, back_off: &mut BackOff) -> Result<std::convert::Infallible> {
        let link = remote::read_link(&self.options.link)?;
        let (mut hello, mut join) = (Hello::new(&link.token, &self.instance), Join::default());
        (join.name, join.devices, join.runs) =
            (self.options.name.get(), self.devices.clone(), self.holdings.borrow().keys().cloned().collect());
        hello.join = Some(join);
        let (mut connection, _) = Connection::open(&link, hello).await?;
        info!(agent = link.address, name = self.options.name.get(), "joined");
        (*back_off, self.has_joined) = (BackOff::new(), true);

        // For each run that this connection was assigned, how many events the agent has.
        let mut sent = BTreeMap::new();
        let mut changes = self.holdings.subscribe();
        let mut heartbeat = std::pin::pin!(sleep(Duration::ZERO));
        self.fetcher.reconnected();
        loop {
            if let Some(request) = self.fetcher.request(&self.runner.library) {
                connection.send(&request).await?;
            }
            let is_behind = |holdings: &Holdings| next_run(holdings, &sent).is_some();
            tokio::select! {
                biased;
                reply = connection.receive() => match reply.as_ref().err().and_then(anyhow::Error::downcast_ref::<Refusal>) {
                    Some(refusal) if refusal.digest.is_some() => self.give_up(refusal),
                    _ => self.obey(reply?, &mut sent),
                },
                () = &mut heartbeat => {
                    heartbeat.set(sleep(Duration::from_secs(wire::HEARTBEAT_SECONDS)));
                    connection.send(&Request::Heartbeat).await?;
                }
                _ = async { changes.wait_for(is_behind).await.is_ok() } => self.report(&mut connection, &mut sent).await?,
            }
        }
    }

    fn obey(&mut self, order: Reply, sent: &mut BTreeMap<String, usize>) {
        match order {
            Reply::Assign { run, device, spec, from, paused, .. } => {
                if !self.holdings.borrow().contains_key(&run) {
                    info!(run, device, "run started");
                    self.holdings.send_modify(|holdings| drop(holdings.insert(run.clone(), Held::default())));
                    let control = if paused { Control::Pause } else { Control::Resume };
                    self.fetcher.hold(Assignment { run: run.clone(), device, spec, control });
                }
                sent.insert(run, from);
            }
            Reply::Control { run, order, .. } => {
                self.fetcher.note(&run, order);
                self.runner.control(&run, order);
            }
            Reply::Blob(part) => self
                .fetcher
                .receive(&self.runner.library, &part)
                .unwrap_or_else(|refusal| self.give_up(&refusal.for_blob(part.digest))),
            Reply::Release { run, .. } => {
                info!(run, "run ended");
                self.runner.release(&run);
                self.fetcher.release(&run);
                self.holdings.send_modify(|holdings| drop(holdings.remove(&run)));
                sent.remove(&run);
            }
            _ => {}
        }
        for Assignment { run, device, spec, control } in self.fetcher.ready(&self.runner.library) {
            self.runner.start(run.clone(), &device, spec, control != Control::Resume);
            self.runner.control(&run, control);
        }
    }

    /// Fails the runs that wait for the blob that was refused.
    fn give_up(&mut self, refusal: &Refusal) {
        for Assignment { run, .. } in self.fetcher.give_up(refusal.digest.as_deref().unwrap_or_default()) {
            self.runner.fail(run, format!("The node could not fetch the run's data set or first weights. {refusal}"));
        }
    }

    /// Sends some events that the agent lacks. The weights go ahead of `finished`.
    async fn report(&self, connection: &mut Connection, sent: &mut BTreeMap<String, usize>) -> Result<()> {
        let (run, events, weights) = {
            let holdings = self.holdings.borrow();
            let Some((run, held, from)) = next_run(&holdings, sent) else { return Ok(()) };
            let until = held.events.len().min(from + EVENTS_IN_A_REPORT);
            (
                run.clone(),
                held.events[from..until].to_vec(),
                held.weights.as_ref().filter(|_| until == held.events.len()).cloned(),
            )
        };
        // First, or the end of this run would bring the next.
        if self.is_leaving.get() {
            connection.send(&Request::Retire).await?;
        }
        if let Some(weights) = weights {
            let (digest, parts) = (blob::digest(&weights), weights.chunks(BlobPart::BYTES));
            for (index, bytes) in parts.clone().enumerate() {
                connection.send(&Request::Upload(BlobPart::new(&digest, index, parts.len(), bytes))).await?;
                self.holdings.send_modify(|_| {});
            }
        }
        *sent.entry(run.clone()).or_default() += events.len();
        self.holdings.send_modify(|_| {});
        connection.send(&Request::report(run, events)).await
    }
}

/// A run with events that the agent lacks, and the first of those.
fn next_run<'a>(holdings: &'a Holdings, sent: &BTreeMap<String, usize>) -> Option<(&'a String, &'a Held, usize)> {
    holdings
        .iter()
        .find_map(|(run, held)| sent.get(run).filter(|&&from| from < held.events.len()).map(|&from| (run, held, from)))
}
