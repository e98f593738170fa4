//! A client's conversation: its requests, and the runs that it follows.

use std::collections::HashMap;

use derby_protocol::room::Order;
use derby_protocol::wire::{Reason, Refusal, Reply, Request, Role, Welcome};
use derby_spec::Spec;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::socket::{self, Over, Socket};
use super::workshop::{self, Window};
use crate::blob::Assembly;
use crate::hub::{Caller, Feed, HubHandle};

/// To runs that have not been sent to their end.
const MOST_SUBSCRIPTIONS: usize = 64;

/// Events that wait to be written.
const BACKLOG: usize = 16;

pub(super) async fn converse(
    hub: &HubHandle,
    socket: &mut Socket,
    mut welcome: Welcome,
    caller: Caller,
) -> Result<(), Over> {
    let mut status = hub.status.clone();
    welcome.status = status.borrow_and_update().clone();
    let (machine, mut window) = (welcome.name.clone(), Window::new(hub, caller.clone()));
    socket.send(&Reply::Welcome(welcome)).await?;
    // While the client takes nothing, its subscriptions stand still, and catch up later.
    let (outbox, mut outgoing) = mpsc::channel(BACKLOG);
    let mut client = Client {
        hub,
        caller,
        machine,
        outbox,
        entry: None,
        tasks: JoinSet::new(),
        following: HashMap::new(),
        upload: Assembly::default(),
    };
    let (mut heartbeat, mut ready) = (socket::heartbeat(), Vec::new());
    loop {
        tokio::select! {
            request = socket.receive() => {
                let answer = match request? {
                    Ok(request) => client.handle(request).await,
                    Err(refusal) => Err(refusal),
                };
                if let Some(reply) = answer.unwrap_or_else(|refusal| Some(Reply::Refused(refusal))) {
                    socket.send(&reply).await?;
                }
            }
            1.. = outgoing.recv_many(&mut ready, BACKLOG) => socket.send_json(ready.drain(..)).await?,
            Ok(()) = status.changed() => {
                let latest = status.borrow_and_update().clone();
                socket.send(&Reply::Status(latest)).await?;
            }
            view = window.next() => socket.send(&view?).await?,
            Some(_) = client.tasks.join_next() => {}
            _ = heartbeat.tick() => socket.send(&Reply::Heartbeat).await?,
        }
    }
}

struct Client<'a> {
    hub: &'a HubHandle,
    caller: Caller,
    /// The agent's name.
    machine: String,
    outbox: mpsc::Sender<String>,
    /// The latest for the leaderboard.
    entry: Option<AbortHandle>,
    /// One for each subscription. They end with the client.
    tasks: JoinSet<()>,
    following: HashMap<String, AbortHandle>,
    upload: Assembly<NamedTempFile>,
}

impl Client<'_> {
    async fn handle(&mut self, request: Request) -> Result<Option<Reply>, Refusal> {
        let (hub, caller) = (self.hub, self.caller.clone());
        if caller.role == Role::Participant {
            let caller = caller.clone();
            hub.call(move |hub| hub.hear_participant(&caller)).await;
        }
        let (run, outcome) = match request {
            Request::Measure { run, device, experiment, .. } => {
                (run.clone(), hub.call(move |hub| hub.measure(&caller, &run, &device, &experiment)).await)
            }
            Request::Room(order) => return Ok(self.order(order).await),
            Request::Submit { run, device, spec, .. } => match Spec::parse(spec.to_string()) {
                Ok(spec) => (run.clone(), hub.call(move |hub| hub.submit(&caller, &run, &device, spec)).await),
                Err(error) => (run, Err(Refusal::new(Reason::Spec, error.to_string()))),
            },
            Request::Cancel { run, .. } => (run.clone(), hub.call(move |hub| hub.cancel(&caller, &run)).await),
            Request::Control { run, order, .. } => {
                (run.clone(), hub.call(move |hub| hub.control(&caller, &run, order)).await)
            }
            Request::Upload(part) => {
                let (mut upload, received) =
                    (std::mem::take(&mut self.upload), Reply::received(&part.digest, part.part));
                let outcome;
                (outcome, self.upload) = hub.call(move |hub| (hub.upload(&mut upload, &part), upload)).await;
                return outcome.map(|_| Some(received));
            }
            Request::Remove { run, .. } => (run.clone(), hub.call(move |hub| hub.remove(&caller, &run)).await),
            Request::Subscribe { run, from, .. } => {
                return self.subscribe(&run, from).await.map(|()| None).map_err(|refusal| refusal.about(run));
            }
            Request::List { before, .. } => {
                return Ok(Some(Reply::runs(hub.call(move |hub| hub.list(&caller, before.as_deref())).await?)));
            }
            Request::Describe { run, .. } => {
                let summary = hub.call(move |hub| hub.describe(&run).map_err(|refusal| refusal.about(run))).await?;
                return Ok(Some(Reply::runs(vec![summary])));
            }
            Request::Fetch { digest, part, .. } => {
                return Ok(Some(Reply::Blob(hub.call(move |hub| hub.fetch(&digest, part)).await?)));
            }
            Request::Heartbeat => return Ok(None),
            _ => {
                return Err(Refusal::new(
                    Reason::Malformed,
                    "After the hello, send `submit`, `measure`, `room`, `subscribe`, `cancel`, `control`, `remove`, `list`, `describe`, `fetch` or `upload`.",
                ));
            }
        };
        match outcome {
            Ok(()) => Ok(Some(Reply::accepted(run))),
            Err(refusal) => Err(refusal.about(run)),
        }
    }

    /// An entry is answered later, since judging it takes longer than a client waits for a heartbeat.
    async fn order(&mut self, order: Order) -> Option<Reply> {
        let (caller, machine) = (self.caller.clone(), self.machine.clone());
        if !matches!(order, Order::EnterRun { .. } | Order::EnterWeights { .. }) {
            return self
                .hub
                .call(move |hub| hub.obey(&caller, order, &machine))
                .await
                .transpose()
                .map(workshop::answer);
        }
        if self.entry.as_ref().is_some_and(|entry| !entry.is_finished()) {
            return Some(workshop::answer(Err(Refusal::new(
                Reason::Busy,
                "Your last entry is being checked. Wait for it.",
            ))));
        }
        let (entered, outbox) = (workshop::enter(self.hub.clone(), caller, order), self.outbox.clone());
        self.entry = Some(self.tasks.spawn(async move {
            let _ = outbox.send(serde_json::to_string(&workshop::answer(entered.await)).unwrap_or_default()).await;
        }));
        None
    }

    /// Replaces an earlier subscription to the same run.
    async fn subscribe(&mut self, run: &str, from: usize) -> Result<(), Refusal> {
        self.following.remove(run).inspect(AbortHandle::abort);
        self.following.retain(|_, task| !task.is_finished());
        if self.following.len() >= MOST_SUBSCRIPTIONS {
            return Err(Refusal::new(
                Reason::Busy,
                format!("A connection may follow {MOST_SUBSCRIPTIONS} runs at once. Wait for one to end."),
            ));
        }
        let feed = Feed::open(self.hub, run, from).await?;
        self.following.insert(run.to_owned(), self.tasks.spawn(forward(run.to_owned(), feed, self.outbox.clone())));
        Ok(())
    }
}

async fn forward(run: String, mut feed: Feed, outbox: mpsc::Sender<String>) {
    loop {
        let events = match feed.next().await {
            Ok(events) if events.is_empty() => return,
            Ok(events) => events,
            Err(refusal) => {
                let _ =
                    outbox.send(serde_json::to_string(&Reply::Refused(refusal.about(run))).unwrap_or_default()).await;
                return;
            }
        };
        for event in events {
            // The event goes out as it was stored. A stored run's ID has no character that JSON escapes.
            if outbox.send(format!(r#"{{"type":"event","run":"{run}","event":{event}}}"#)).await.is_err() {
                return;
            }
        }
    }
}
