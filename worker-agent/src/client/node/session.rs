//! A node's conversation with its agent: orders come in, and reports go out.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use derby_protocol::Device;
use derby_protocol::wire::{self, BlobPart, Control, Hello, Join, Refusal, Reply, Request, Transfer};
use derby_spec::limits::Limits;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::fetcher::{Assignment, Fetcher};
use super::held::{Delivery, Held, Sent};
use super::holdings::{Holdings, warn_of_no_journal};
use super::outbox::{Header, Outbox};
use crate::client::connection::Connection;
use crate::client::link::read_link;
use crate::client::retry::{BackOff, may_pass};
use crate::host::library::Library;
use crate::host::runner::{RunOptions, Runner};
use crate::host::text::printable;
use crate::host::{blob, machine};

/// Which agent a node joins, and as what.
pub(crate) struct NodeSettings {
    /// The agent's link, or `@FILE`. A file is read again at each try, since the token may have been rotated.
    pub link: String,
    pub name: String,
    /// How long the node stays without a run. With `None` it stays for good.
    pub exit_when_idle: Option<Duration>,
    /// Where the data sets that runs bring are kept.
    pub library: Library,
    /// Where results are kept until the agent has them.
    pub outbox: Outbox,
    /// It hears how far a blob has come, and `None` while none is on its way.
    pub on_transfer: Box<dyn Fn(Option<Transfer>)>,
}

/// What a node keeps from one connection to the next.
pub(super) struct Node<'a> {
    settings: &'a NodeSettings,
    instance: String,
    devices: Vec<Device>,
    runner: Runner,
    fetcher: Fetcher,
    holdings: &'a watch::Sender<Holdings>,
    is_leaving: &'a Cell<bool>,
    is_connected: &'a Cell<bool>,
    has_joined: bool,
    /// The name of the agent that it has last joined.
    agent: String,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        settings: &'a NodeSettings,
        devices: Vec<Device>,
        runner: Runner,
        holdings: &'a watch::Sender<Holdings>,
        is_leaving: &'a Cell<bool>,
        is_connected: &'a Cell<bool>,
    ) -> Self {
        let instance = machine::random_hex::<16>();
        Self {
            settings,
            instance,
            devices,
            runner,
            fetcher: Fetcher::default(),
            holdings,
            is_leaving,
            is_connected,
            has_joined: false,
            agent: String::new(),
        }
    }

    /// Stops all runs, and returns once their processes are gone.
    pub(super) async fn shut_down(self) {
        self.runner.shut_down().await;
    }

    /// Returns only an error that dialling again would not mend.
    pub(super) async fn stay_joined(&mut self) -> anyhow::Error {
        let mut back_off = BackOff::new();
        loop {
            let Err(error) = self.converse(&mut back_off).await;
            self.is_connected.set(false);
            // After a rotation the link's file gets the new token, and the next try reads it.
            let may_get_new_link = self.has_joined && self.settings.link.starts_with('@');
            if !may_pass(&error) && !may_get_new_link {
                return error;
            }
            warn!("{}; trying again", printable(format!("{error:#}").trim_end_matches('.')));
            back_off.wait().await;
        }
    }

    async fn converse(&mut self, back_off: &mut BackOff) -> Result<std::convert::Infallible> {
        let link = read_link(&self.settings.link)?;
        let mut hello = Hello::new(&link.token, &self.instance);
        let mut join = Join::default();
        join.name = self.settings.name.clone();
        join.devices = self.devices.clone();
        join.runs = self.holdings.borrow().keys().cloned().collect();
        join.spec_version = Some(Limits::LATEST.version);
        join.takes_amend = true;
        join.takes_checkpoints = true;
        join.attempts = self.holdings.borrow().values().filter_map(|held| held.header.attempt.clone()).collect();
        hello.join = Some(join);
        let (mut connection, welcome) = Connection::open(&link, hello).await?;
        self.agent = welcome.name;
        info!(agent = link.address, name = self.settings.name, "joined");
        *back_off = BackOff::new();
        self.has_joined = true;
        self.is_connected.set(true);

        // For each run that this connection was assigned, how much of it the agent has.
        let mut sent = BTreeMap::new();
        let mut changes = self.holdings.subscribe();
        let mut heartbeat = std::pin::pin!(sleep(Duration::ZERO));
        self.fetcher.reconnected();
        loop {
            while let Some(request) = self.fetcher.request(&self.runner.library) {
                connection.send(&request).await?;
            }
            (self.settings.on_transfer)(self.fetcher.transfer());
            let is_behind = |holdings: &Holdings| next_delivery(holdings, &sent).is_some();
            tokio::select! {
                biased;
                reply = connection.receive() => match reply.as_ref().err().and_then(anyhow::Error::downcast_ref::<Refusal>) {
                    Some(refusal) if refusal.digest.is_some() => self.give_up(refusal),
                    _ => self.obey(reply?, &mut sent),
                },
                () = &mut heartbeat => {
                    heartbeat.set(sleep(Duration::from_secs(wire::HEARTBEAT_SECONDS)));
                    connection.send(&Request::Heartbeat).await?;
                    // Another machine that shares the library may have brought a blob.
                    self.start_ready();
                }
                stored = self.fetcher.store(&self.runner.library) => match stored {
                    Ok(()) => self.start_ready(),
                    Err(refusal) => self.give_up(&refusal),
                },
                _ = async { changes.wait_for(is_behind).await.is_ok() } => self.deliver(&mut connection, &mut sent).await?,
            }
        }
    }

    fn obey(&mut self, order: Reply, sent: &mut BTreeMap<String, Sent>) {
        match order {
            Reply::Assign { run, device, spec, from, paused, snapshots, attempt, .. } => {
                let attempt = attempt.map(|attempt| *attempt);
                let header = Header {
                    agent: self.agent.clone(),
                    run: run.clone(),
                    attempt: attempt.as_ref().map(|attempt| attempt.id.clone()),
                    first_seq: from,
                    fetched: attempt.as_ref().and_then(|attempt| attempt.checkpoint.clone()),
                };
                if self.holdings.borrow().get(&run).is_none_or(|held| held.header.attempt != header.attempt) {
                    info!(run, device, "run started");
                    self.hold(header);
                    self.fetcher.hold(Assignment {
                        run: self.name_of(&run),
                        attempt,
                        device,
                        spec,
                        keeps_snapshots: snapshots,
                        single_steps: paused.then_some(0),
                        is_stopped: false,
                        amendment: None,
                    });
                }
                self.holdings.send_modify(|holdings| {
                    sent.extend(holdings.get_mut(&run).map(|held| (run.clone(), held.assigned_from(from))));
                });
            }
            Reply::Control { run, order, .. } => match self.fetcher.held(&self.name_of(&run)) {
                Some(held) => held.obey(order),
                None => self.runner.control(&self.name_of(&run), order),
            },
            Reply::Amend { run, amendment } => match self.fetcher.held(&self.name_of(&run)) {
                Some(held) => held.amendment = Some(amendment),
                None => self.runner.amend(&self.name_of(&run), amendment),
            },
            Reply::Cue { run, cue } => self.runner.cue(&self.name_of(&run), cue),
            Reply::Blob(part) => return self.fetcher.receive(part),
            Reply::Release { run, .. } => {
                info!(run, "run ended");
                self.release(&run);
                sent.remove(&run);
            }
            _ => {}
        }
        self.start_ready();
    }

    /// Returns what the runner and the fetcher call a run.
    fn name_of(&self, run: &str) -> String {
        self.holdings.borrow().get(run).map(|held| held.name().to_owned()).unwrap_or_default()
    }

    /// Starts to hold a run, in place of any earlier attempt.
    fn hold(&mut self, header: Header) {
        self.release(&header.run);
        let journal = self.settings.outbox.create(header.clone()).inspect_err(warn_of_no_journal).ok();
        self.holdings.send_modify(|holdings| drop(holdings.insert(header.run.clone(), Held::new(header, journal))));
    }

    /// Stops a run, and deletes what the node has of it.
    fn release(&mut self, run: &str) {
        let mut released = None;
        self.holdings.send_modify(|holdings| released = holdings.remove(run));
        let Some(held) = released else { return };
        self.runner.release(held.name());
        self.fetcher.release(held.name());
        let fetched = &held.header.fetched;
        if !self.holdings.borrow().values().any(|other| other.header.fetched == *fetched) {
            fetched.iter().for_each(|digest| self.runner.library.discard(digest));
        }
        // An agent releases every run that it does not know, but another agent's results are still wanted there.
        if let Some(journal) = held.take_journal().filter(|_| held.is_started || held.header.agent == self.agent) {
            journal.delete();
        }
    }

    /// Starts the runs whose blobs are all here.
    fn start_ready(&mut self) {
        for Assignment { run, attempt, device, spec, keeps_snapshots, single_steps, is_stopped, amendment } in
            self.fetcher.ready(&self.runner.library)
        {
            let mut options =
                RunOptions { is_paused: single_steps.is_some(), keeps_snapshots, ..RunOptions::default() };
            if let Some(attempt) = attempt {
                // The holdings number the events.
                options =
                    options.for_attempt(attempt, 0, |digest| self.runner.library.path_of(digest).unwrap_or_default());
            }
            self.runner.start(run.clone(), &device, spec, options);
            amendment.into_iter().for_each(|amendment| self.runner.amend(&run, amendment));
            if is_stopped {
                self.runner.control(&run, Control::Stop);
            }
            (0..single_steps.unwrap_or_default()).for_each(|_| self.runner.control(&run, Control::Step));
            self.holdings.send_modify(|holdings| {
                holdings.values_mut().for_each(|held| held.is_started |= held.name() == run);
            });
        }
    }

    /// Fails the runs that wait for the blob that was refused, except those that can redo what their checkpoint had.
    fn give_up(&mut self, refusal: &Refusal) {
        for mut assignment in self.fetcher.give_up(refusal.digest.as_deref().unwrap_or_default()) {
            let attempt = assignment.attempt.as_mut().filter(|attempt| attempt.checkpoint == refusal.digest);
            let what = match attempt {
                Some(attempt) if !attempt.is_uploaded => {
                    warn!("a run redoes all its steps, since its checkpoint could not be fetched: {refusal}");
                    attempt.checkpoint = None;
                    self.fetcher.hold(assignment);
                    continue;
                }
                Some(_) => "checkpoint",
                None => "data set or first weights",
            };
            self.runner.fail_at(assignment.run, 0, format!("The node could not fetch the run's {what}. {refusal}"));
        }
    }

    /// Sends something that the agent lacks. A blob goes ahead of the message that it belongs to.
    async fn deliver(&self, connection: &mut Connection, sent: &mut BTreeMap<String, Sent>) -> Result<()> {
        let Some((run, delivery)) = next_delivery(&self.holdings.borrow(), sent) else { return Ok(()) };
        // First, or the end of this run would bring the next.
        if self.is_leaving.get() {
            connection.send(&Request::Retire).await?;
        }
        if let Some(whole) = delivery.blob {
            let digest = blob::digest(&whole);
            let parts = whole.chunks(BlobPart::BYTES);
            for (index, bytes) in parts.clone().enumerate() {
                connection.send(&Request::Upload(BlobPart::new(&digest, index, parts.len(), bytes))).await?;
                self.holdings.send_modify(|_| {});
            }
        }
        sent.insert(run, delivery.sent);
        self.holdings.send_modify(|_| {});
        connection.send(&delivery.request).await
    }
}

/// Returns something that the agent lacks, with its run.
fn next_delivery(holdings: &Holdings, sent: &BTreeMap<String, Sent>) -> Option<(String, Delivery)> {
    holdings.iter().find_map(|(run, held)| Some((run.clone(), held.next_delivery(*sent.get(run)?)?)))
}
