//! One client's WebSocket: the hello, its requests, and the runs that it follows.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use derby_protocol::Event;
use derby_protocol::wire::{self, Reason, Refusal, Reply, Request, Welcome};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{Agent, guard, runs};
use crate::{devices, input};

const LARGEST_MESSAGE: usize = 1 << 20;
const HELLO_WITHIN: Duration = Duration::from_secs(10);

/// Replies that wait for a slow client. Beyond them its subscriptions pause, and catch up later.
const BACKLOG: usize = 16;

pub(super) async fn upgrade(
    State(agent): State<Arc<Agent>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let peer = peer.ip().to_canonical();
    let same_machine = peer.is_loopback() || guard::addressed_ip(&headers) == Some(peer);
    upgrade.max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE).on_upgrade(move |mut socket| async move {
        let greeting = greet(&agent, &mut socket, same_machine).await;
        let admitted = greeting.is_ok();
        if send(&mut socket, &greeting.map_or_else(Reply::Refused, Reply::Welcome)).await && admitted {
            converse(agent, &mut socket).await;
        }
        let _ = socket.send(Message::Close(None)).await;
    })
}

async fn greet(agent: &Agent, socket: &mut WebSocket, same_machine: bool) -> Result<Welcome, Refusal> {
    let Ok(Some(Ok(Request::Hello { version, token, .. }))) = timeout(HELLO_WITHIN, receive(socket)).await else {
        return Err(Refusal::new(Reason::Malformed, "Open with a `hello` that has `version`, `token` and `client`."));
    };
    if !agent.token.admits(&token) {
        return Err(Refusal::new(
            Reason::Token,
            "The agent refused the token. Open the link that `digit-derby serve` printed.",
        ));
    }
    if version != wire::VERSION {
        let message =
            format!("The agent speaks protocol {}, and the client {version}. Upgrade the older one.", wire::VERSION);
        return Err(Refusal::new(Reason::Version, message));
    }
    let mut welcome = Welcome::default();
    (welcome.version, welcome.role) = (wire::VERSION, "owner".into());
    (welcome.devices, welcome.same_machine) = (agent.devices.clone(), same_machine);
    Ok(welcome)
}

async fn converse(agent: Arc<Agent>, socket: &mut WebSocket) {
    let (events, mut backlog) = mpsc::channel(BACKLOG);
    let mut client = Client { agent, events, tasks: JoinSet::new(), following: HashMap::new() };
    let mut heartbeat = interval(Duration::from_secs(wire::HEARTBEAT_SECONDS));
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let reply = tokio::select! {
            request = receive(socket) => match request.map(|request| client.handle(request?)) {
                None => return,
                Some(Ok(())) => continue,
                Some(Err(refusal)) => Reply::Refused(refusal),
            },
            Some(reply) = backlog.recv() => reply,
            Some(_) = client.tasks.join_next() => continue,
            _ = heartbeat.tick() => Reply::Heartbeat,
        };
        if !send(socket, &reply).await {
            return;
        }
    }
}

struct Client {
    agent: Arc<Agent>,
    events: mpsc::Sender<Reply>,
    /// One for each subscription. They end with the client.
    tasks: JoinSet<()>,
    following: HashMap<String, AbortHandle>,
}

impl Client {
    fn handle(&mut self, request: Request) -> Result<(), Refusal> {
        let (outcome, run) = match request {
            Request::Submit { run, device, spec, .. } => (self.submit(&run, &device, &spec), run),
            Request::Subscribe { run, from, .. } => (self.subscribe(&run, from), run),
            Request::Cancel { run, .. } => (self.agent.runs.find(&run).map(|run| run.cancelled.notify_one()), run),
            _ => {
                return Err(Refusal::new(
                    Reason::Malformed,
                    "After the hello, send `submit`, `subscribe` or `cancel`.",
                ));
            }
        };
        outcome.map_err(|mut refusal| {
            refusal.run = Some(run);
            refusal
        })
    }

    fn submit(&self, run: &str, device: &str, spec: &serde_json::Value) -> Result<(), Refusal> {
        let plan = input::plan(spec.to_string()).map_err(|error| Refusal::new(Reason::Spec, error.to_string()))?;
        let device =
            devices::find(&self.agent.devices, device).map_err(|error| Refusal::new(Reason::Device, error.0))?;
        self.agent.runs.submit(run, &plan, &device)
    }

    /// Replaces an earlier subscription to the same run.
    fn subscribe(&mut self, run: &str, from: usize) -> Result<(), Refusal> {
        let events = self.agent.runs.find(run)?.watch();
        let task = self.tasks.spawn(forward(run.to_owned(), events, from, self.events.clone()));
        self.following.retain(|_, task| !task.is_finished());
        if let Some(earlier) = self.following.insert(run.to_owned(), task) {
            earlier.abort();
        }
        Ok(())
    }
}

async fn forward(run: String, mut events: watch::Receiver<Vec<Event>>, from: usize, to: mpsc::Sender<Reply>) {
    for seq in from..usize::MAX {
        let next = events.wait_for(|events| seq < events.len() || runs::has_ended(events)).await;
        let Some(event) = next.ok().and_then(|events| events.get(seq).cloned()) else { return };
        if to.send(Reply::event(&run, event)).await.is_err() {
            return;
        }
    }
}

/// The next request, or `None` once the client has gone.
async fn receive(socket: &mut WebSocket) -> Option<Result<Request, Refusal>> {
    let malformed = |message: String| Refusal::new(Reason::Malformed, message);
    loop {
        return Some(match socket.recv().await? {
            Ok(Message::Text(text)) => {
                serde_json::from_str(&text).map_err(|error| malformed(format!("Not a request: {error}.")))
            }
            Ok(Message::Binary(_)) => Err(malformed("Send JSON in text messages.".into())),
            Ok(Message::Ping(_) | Message::Pong(_)) => continue,
            Ok(Message::Close(_)) => return None,
            // The stream ends after an error, so this is the client's last reply.
            Err(error) => Err(malformed(format!("{error}. A message may have {LARGEST_MESSAGE} bytes at most."))),
        });
    }
}

/// Returns whether the client is still there.
async fn send(socket: &mut WebSocket, reply: &Reply) -> bool {
    let json = serde_json::to_string(reply).expect("a reply has only string keys");
    socket.send(Message::text(json)).await.is_ok()
}
