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
use super::holdings::{Held, Holdings, next_run};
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
    has_joined: bool,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        settings: &'a NodeSettings,
        devices: Vec<Device>,
        runner: Runner,
        holdings: &'a watch::Sender<Holdings>,
        is_leaving: &'a Cell<bool>,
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
            has_joined: false,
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
        hello.join = Some(join);
        let (mut connection, _) = Connection::open(&link, hello).await?;
        info!(agent = link.address, name = self.settings.name, "joined");
        *back_off = BackOff::new();
        self.has_joined = true;

        // For each run that this connection was assigned, how many events the agent has.
        let mut sent = BTreeMap::new();
        let mut changes = self.holdings.subscribe();
        let mut heartbeat = std::pin::pin!(sleep(Duration::ZERO));
        self.fetcher.reconnected();
        loop {
            while let Some(request) = self.fetcher.request(&self.runner.library) {
                connection.send(&request).await?;
            }
            (self.settings.on_transfer)(self.fetcher.transfer());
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
                    // Another machine that shares the library may have brought a blob.
                    self.start_ready();
                }
                stored = self.fetcher.store(&self.runner.library) => match stored {
                    Ok(()) => self.start_ready(),
                    Err(refusal) => self.give_up(&refusal),
                },
                _ = async { changes.wait_for(is_behind).await.is_ok() } => self.report(&mut connection, &mut sent).await?,
            }
        }
    }

    fn obey(&mut self, order: Reply, sent: &mut BTreeMap<String, usize>) {
        match order {
            Reply::Assign { run, device, spec, from, paused, snapshots, .. } => {
                if !self.holdings.borrow().contains_key(&run) {
                    info!(run, device, "run started");
                    self.holdings.send_modify(|holdings| drop(holdings.insert(run.clone(), Held::default())));
                    let control = if paused { Control::Pause } else { Control::Resume };
                    self.fetcher.hold(Assignment {
                        run: run.clone(),
                        device,
                        spec,
                        keeps_snapshots: snapshots,
                        control,
                        amendment: None,
                    });
                }
                sent.insert(run, from);
            }
            Reply::Control { run, order, .. } => match self.fetcher.held(&run) {
                Some(held) => held.control = order,
                None => self.runner.control(&run, order),
            },
            Reply::Amend { run, amendment } => match self.fetcher.held(&run) {
                Some(held) => held.amendment = Some(amendment),
                None => self.runner.amend(&run, amendment),
            },
            Reply::Cue { run, cue } => self.runner.cue(&run, cue),
            Reply::Blob(part) => return self.fetcher.receive(part),
            Reply::Release { run, .. } => {
                info!(run, "run ended");
                self.runner.release(&run);
                self.fetcher.release(&run);
                self.holdings.send_modify(|holdings| drop(holdings.remove(&run)));
                sent.remove(&run);
            }
            _ => {}
        }
        self.start_ready();
    }

    /// Starts the runs whose blobs are all here.
    fn start_ready(&mut self) {
        for Assignment { run, device, spec, keeps_snapshots, control, amendment } in
            self.fetcher.ready(&self.runner.library)
        {
            self.runner.start(
                run.clone(),
                &device,
                spec,
                RunOptions { is_paused: control != Control::Resume, keeps_snapshots, ..RunOptions::default() },
            );
            amendment.into_iter().for_each(|amendment| self.runner.amend(&run, amendment));
            self.runner.control(&run, control);
        }
    }

    /// Fails the runs that wait for the blob that was refused.
    fn give_up(&mut self, refusal: &Refusal) {
        for Assignment { run, .. } in self.fetcher.give_up(refusal.digest.as_deref().unwrap_or_default()) {
            self.runner.fail(run, format!("The node could not fetch the run's data set or first weights. {refusal}"));
        }
    }

    /// Sends some events that the agent lacks. A blob goes ahead of the event that it belongs to.
    async fn report(&self, connection: &mut Connection, sent: &mut BTreeMap<String, usize>) -> Result<()> {
        let (run, events, blob) = {
            let holdings = self.holdings.borrow();
            let Some((run, held, from)) = next_run(&holdings, sent) else { return Ok(()) };
            let (events, blob) = held.report_from(from);
            (run.clone(), events.to_vec(), blob.map(<[u8]>::to_vec))
        };
        // First, or the end of this run would bring the next.
        if self.is_leaving.get() {
            connection.send(&Request::Retire).await?;
        }
        if let Some(whole) = blob {
            let digest = blob::digest(&whole);
            let parts = whole.chunks(BlobPart::BYTES);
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
