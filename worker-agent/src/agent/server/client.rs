//! A client's conversation: its requests, and the runs that it follows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use derby_protocol::OfferedSet;
use derby_protocol::room::Order;
use derby_protocol::wire::{Reason, Refusal, Reply, Request, Role, Welcome};
use derby_spec::Spec;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::socket::{self, Disconnect, Socket};
use super::state::ServerState;
use super::workshop::{self, RoomFeed};
use crate::agent::hub::{Caller, Feed, HubHandle, Submission, Upload};

/// The most runs that a connection may follow, of those that have not been sent to their end.
const MOST_SUBSCRIPTIONS: usize = 64;

/// How long a request waits for a run's checkpoint. A run whose weights are no longer finite writes none.
const CHECKPOINT_WITHIN: Duration = Duration::from_mins(5);

/// What a client's tasks hand to its socket.
enum Outgoing {
    /// A run's ID, and a page of its events as they were stored.
    Events(Arc<str>, Vec<Arc<str>>),
    Reply(Box<Reply>),
}

pub(super) async fn converse(
    server: &ServerState,
    socket: &mut Socket,
    mut welcome: Welcome,
    caller: Caller,
) -> Result<(), Disconnect> {
    let hub = &server.hub;
    let mut status = hub.status.clone();
    welcome.status = status.borrow_and_update().clone();
    let machine = welcome.name.clone();
    let mut room_feed = RoomFeed::new(hub, caller.clone());
    socket.send(&Reply::Welcome(welcome)).await?;
    // One page waits while another is written. So if the client takes nothing, its subscriptions stand still with
    // empty hands, and catch up later.
    let (outbox, mut outgoing) = mpsc::channel(1);
    let mut client = Client {
        hub,
        caller,
        machine,
        outbox,
        server,
        tasks: JoinSet::new(),
        following: HashMap::new(),
        following_sets: None,
        upload: Upload::default(),
    };
    let mut heartbeat = socket::heartbeat();
    loop {
        tokio::select! {
            request = socket.receive() => {
                let answer = match request? {
                    Ok(request) => socket.with_heartbeats(&mut heartbeat, client.handle(request)).await?,
                    Err(refusal) => Err(refusal),
                };
                if let Some(reply) = answer.unwrap_or_else(|refusal| Some(Reply::Refused(refusal))) {
                    socket.send(&reply).await?;
                }
            }
            Some(next) = outgoing.recv() => match next {
                Outgoing::Events(run, events) => socket.send_json(events.into_iter().map(|event| event_json(&run, &event))).await?,
                Outgoing::Reply(reply) => socket.send(&reply).await?,
            },
            Ok(()) = status.changed() => {
                let latest = status.borrow_and_update().clone();
                socket.send(&Reply::Status(latest)).await?;
            }
            view = room_feed.next() => socket.send(&view?).await?,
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
    outbox: mpsc::Sender<Outgoing>,
    server: &'a ServerState,
    /// The task of each subscription. They end with the client.
    tasks: JoinSet<()>,
    following: HashMap<String, AbortHandle>,
    following_sets: Option<AbortHandle>,
    upload: Upload,
}

impl Client<'_> {
    async fn handle(&mut self, request: Request) -> Result<Option<Reply>, Refusal> {
        let hub = self.hub;
        let caller = self.caller.clone();
        if caller.role == Role::Participant {
            let caller = caller.clone();
            hub.call(move |hub| hub.note_participant(&caller)).await;
        }
        if let Request::Submit { run, .. } | Request::Measure { run, .. } = &request {
            hub.free_id(run).await.map_err(|error| error.0.about(run))?;
        }
        let (run, outcome) = match request {
            Request::Measure { run, device, experiment, .. } => {
                (run.clone(), hub.call(move |hub| hub.measure(&caller, &run, &device, &experiment)).await)
            }
            Request::Room(order) => return Ok(self.order(order).await),
            Request::Submit { run, device, spec, snapshots, paused, checkpoint, .. } => {
                match Spec::read(spec.to_string()) {
                    Ok(spec) => {
                        let submission =
                            Submission { id: run.clone(), device, spec, keeps_snapshots: snapshots, is_paused: paused };
                        match checkpoint {
                            Some(digest) => (run, hub.submit_from(caller, submission, digest).await),
                            None => (run, hub.call(move |hub| hub.submit(&caller, submission, None)).await),
                        }
                    }
                    Err(error) => (run, Err(Refusal::new(Reason::Spec, error.to_string()))),
                }
            }
            Request::Cancel { run, .. } => (run.clone(), hub.call(move |hub| hub.cancel(&caller, &run)).await),
            Request::Control { run, order, .. } => {
                (run.clone(), hub.call(move |hub| hub.control(&caller, &run, order)).await)
            }
            Request::Cue { run, cue } => (run.clone(), hub.call(move |hub| hub.cue(&caller, &run, cue)).await),
            Request::Amend { run, amendment } => {
                (run.clone(), hub.call(move |hub| hub.amend(&caller, &run, amendment)).await)
            }
            Request::Upload(part) => {
                let digest = part.digest.clone();
                let index = part.part;
                return match hub.upload(&caller, &mut self.upload, part).await {
                    Ok(next) => Ok(Some(Reply::received_before(digest, index, next))),
                    Err(refusal) => Err(refusal.for_blob(digest)),
                };
            }
            Request::Remove { run, .. } => (run.clone(), hub.remove(caller, run).await),
            Request::Subscribe { run, from, .. } => {
                return self.subscribe(&run, from).await.map(|()| None).map_err(|refusal| refusal.about(run));
            }
            Request::Checkpoint { run } => {
                return self.ask_for_checkpoint(&run).await.map(|()| None).map_err(|refusal| refusal.about(run));
            }
            Request::List { before, .. } => {
                return Ok(Some(Reply::runs(hub.call(move |hub| hub.list(&caller, before.as_deref())).await?)));
            }
            Request::Describe { run, .. } => {
                let summary = hub.call(move |hub| hub.describe(&run).map_err(|refusal| refusal.about(run))).await?;
                return Ok(Some(Reply::runs(vec![summary])));
            }
            Request::Fetch { digest, part, .. } => {
                return Ok(Some(Reply::Blob(hub.fetch_for(&caller, digest, part).await?)));
            }
            Request::Sets => return Ok(Some(self.follow_sets().await)),
            Request::Share { name, shared } => {
                hub.share(&caller, name, shared).await?;
                return Ok(Some(self.follow_sets().await));
            }
            Request::Heartbeat => return Ok(None),
            _ => {
                return Err(Refusal::new(
                    Reason::Malformed,
                    "After the hello, send `submit`, `measure`, `room`, `subscribe`, `cancel`, `control`, `amend`, `checkpoint`, `remove`, `list`, `describe`, `sets`, `share`, `fetch` or `upload`.",
                ));
            }
        };
        match outcome {
            Ok(()) => Ok(Some(Reply::accepted(run))),
            Err(refusal) => Err(refusal.about(run)),
        }
    }

    /// Carries out an order for the room. An entry is answered later, since judging it takes longer than a client waits
    /// for a heartbeat.
    async fn order(&mut self, order: Order) -> Option<Reply> {
        let caller = self.caller.clone();
        let machine = self.machine.clone();
        if !matches!(order, Order::EnterRun { .. } | Order::EnterWeights { .. }) {
            // The hub does nothing slow, so the lessons' folder is read here.
            let lessons = match (caller.role, &order) {
                (Role::Owner, Order::Send(_)) => self.server.read_lessons().await.catalogue.lessons,
                _ => Vec::new(),
            };
            return self
                .hub
                .call(move |hub| hub.obey(&caller, order, &machine, &lessons))
                .await
                .transpose()
                .map(workshop::answer);
        }
        let ticket = match self.server.judge.ticket(&caller.client) {
            Ok(ticket) => ticket,
            Err(refusal) => return Some(workshop::answer(Err(refusal))),
        };
        let entered = workshop::enter(self.hub.clone(), ticket, caller, order);
        let outbox = self.outbox.clone();
        // It is none of the client's tasks, so the entry counts even if the connection is lost meanwhile.
        tokio::spawn(async move {
            let _ = outbox.send(Outgoing::Reply(Box::new(workshop::answer(entered.await)))).await;
        });
        None
    }

    /// Asks for a run's checkpoint. That is answered later, since the run may be far from the end of its step.
    async fn ask_for_checkpoint(&mut self, run: &str) -> Result<(), Refusal> {
        let caller = self.caller.clone();
        let id = run.to_owned();
        let answered = self.hub.call(move |hub| hub.ask_for_checkpoint(&caller, &id)).await?;
        let run = run.to_owned();
        let outbox = self.outbox.clone();
        self.tasks.spawn(async move {
            let ended = |_| Err(Refusal::new(Reason::Conflict, "The run has ended, so it has no checkpoint."));
            let late = |_| Err(Refusal::new(Reason::Busy, "The run has written no checkpoint yet. Ask again later."));
            let answer = timeout(CHECKPOINT_WITHIN, answered).await;
            let reply = match answer.map_or_else(late, |answer| answer.unwrap_or_else(ended)) {
                Ok(kept) => Reply::Checkpoint { run, digest: kept.digest, step: kept.step },
                Err(refusal) => Reply::Refused(refusal.about(run)),
            };
            let _ = outbox.send(Outgoing::Reply(Box::new(reply))).await;
        });
        Ok(())
    }

    /// Lists the library's sets, and sends them again whenever they change.
    async fn follow_sets(&mut self) -> Reply {
        self.following_sets.take().inspect(AbortHandle::abort);
        let sets = self.hub.sets(&self.caller).await;
        let follow = forward_sets(self.hub.clone(), self.caller.clone(), sets.clone(), self.outbox.clone());
        self.following_sets = Some(self.tasks.spawn(follow));
        Reply::Sets { sets }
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
        self.following.insert(run.to_owned(), self.tasks.spawn(forward(run.into(), feed, self.outbox.clone())));
        Ok(())
    }
}

async fn forward(run: Arc<str>, mut feed: Feed, outbox: mpsc::Sender<Outgoing>) {
    loop {
        feed.ready().await;
        let Ok(place) = outbox.reserve().await else { return };
        match feed.next().await {
            Ok(events) if events.is_empty() => return,
            Ok(events) => place.send(Outgoing::Events(Arc::clone(&run), events)),
            Err(refusal) => return place.send(Outgoing::Reply(Box::new(Reply::Refused(refusal.about(&*run))))),
        }
    }
}

async fn forward_sets(hub: HubHandle, caller: Caller, mut sets: Vec<OfferedSet>, outbox: mpsc::Sender<Outgoing>) {
    loop {
        sets = hub.other_sets(&caller, &sets).await;
        if outbox.send(Outgoing::Reply(Box::new(Reply::Sets { sets: sets.clone() }))).await.is_err() {
            return;
        }
    }
}

/// Wraps an event in a reply. The event goes out as it was stored. A stored run's ID has no character that JSON
/// escapes.
fn event_json(run: &str, event: &str) -> String {
    format!(r#"{{"type":"event","run":"{run}","event":{event}}}"#)
}
