//! A WebSocket's life: its limits and its hello. Then `client` or `node` takes over.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use derby_protocol::wire::{self, Hello, Reason, Refusal, Reply, Request, Role, Welcome};
use futures_util::{SinkExt, StreamExt, stream};
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};
use tracing::{debug, warn};

use super::{Agent, client, guard, node};
use crate::hub::Caller;
use crate::state::token::Token;

const LARGEST_MESSAGE: usize = 1 << 20;
const BUFFER_BYTES: usize = 4 << 10;
const MOST_PINGS_AT_ONCE: usize = 256;
const HELLO_WITHIN: Duration = Duration::from_secs(5);

/// A client that takes nothing for this long is dropped. It loses nothing: it can subscribe again.
const SEND_WITHIN: Duration = Duration::from_secs(30);

/// Why a conversation is over.
pub(super) enum Over {
    Gone,
    Refused(Refusal),
}

impl From<Refusal> for Over {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) async fn upgrade(
    State(agent): State<Arc<Agent>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let same_machine = guard::is_same_machine(peer.ip(), &headers);
    let upgrade = upgrade
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES);
    upgrade.on_upgrade(move |socket| async move {
        let mut socket = Socket(socket);
        match converse(&agent, &mut socket, peer.ip(), same_machine).await {
            Err(Over::Refused(refusal)) => {
                warn!(%peer, reason = ?refusal.reason, "refused a connection");
                let _ = socket.send(&Reply::Refused(refusal)).await;
                socket.close().await;
            }
            _ => debug!(%peer, "client left"),
        }
    })
}

async fn converse(agent: &Agent, socket: &mut Socket, peer: IpAddr, same_machine: bool) -> Result<(), Over> {
    let _seat = agent.seats.try_acquire().map_err(|_| Refusal::new(Reason::Busy, agent.capacity.refusal()))?;
    let no_hello = || Refusal::new(Reason::Malformed, "Open with a `hello` that has `version`, `token` and `client`.");
    let Ok(Request::Hello(hello)) = timeout(HELLO_WITHIN, socket.receive()).await.map_err(|_| no_hello())?? else {
        return Err(no_hello().into());
    };
    let mut token = agent.token.subscribe();
    let role = token.borrow_and_update().role_of(&hello.token);
    let may_have_the_code = agent.is_workshop && hello.join.is_none() && !Token::could_be(&hello.token);
    let role = admit(&hello, role.or(may_have_the_code.then_some(Role::Participant)))?;
    if role == Role::Participant {
        let hello = hello.clone();
        agent.hub.call(move |hub| hub.admit_participant(&hello, peer)).await?;
    }

    let mut welcome = Welcome::default();
    (welcome.version, welcome.role, welcome.same_machine) = (wire::VERSION, role, same_machine);
    welcome.takes_stop = true;
    (welcome.name, welcome.host) = (agent.name.clone(), agent.host.clone());
    let conversation = async {
        match hello.join {
            Some(join) => node::converse(&agent.hub, socket, welcome, hello.client, join).await,
            None => client::converse(agent, socket, welcome, Caller::new(&hello.client, role)).await,
        }
    };
    tokio::select! {
        over = conversation => over,
        _ = token.changed(), if role != Role::Participant => Err(Refusal::new(Reason::Token, "The agent's token has changed. Ask its owner for the new link.").into()),
    }
}

fn admit(hello: &Hello, role: Option<Role>) -> Result<Role, Refusal> {
    let (reason, message) = match role {
        _ if hello.version != wire::VERSION => (
            Reason::Version,
            format!(
                "The agent speaks protocol version {}, and this client {}. Upgrade the older one.",
                wire::VERSION,
                hello.version
            ),
        ),
        None => (
            Reason::Token,
            "The agent refused the token. `digit-derby link` on its machine prints the current link.".into(),
        ),
        _ if hello.client.is_empty() => {
            (Reason::Malformed, "Give the hello a `client`: a random text that you keep.".into())
        }
        Some(Role::Guest) if hello.join.is_some() => {
            (Reason::Forbidden, "A guest's link cannot join. Use the owner's.".into())
        }
        Some(role) => return Ok(if hello.join.is_some() { Role::Node } else { role }),
    };
    Err(Refusal::new(reason, message))
}

pub(super) fn heartbeat() -> Interval {
    let mut heartbeat = interval(Duration::from_secs(wire::HEARTBEAT_SECONDS));
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    heartbeat
}

pub(super) struct Socket(WebSocket);

impl Socket {
    /// The next request, or what is wrong with it.
    pub(super) async fn receive(&mut self) -> Result<Result<Request, Refusal>, Over> {
        let malformed = |message: String| Refusal::new(Reason::Malformed, message);
        // Each ping queues a pong, so a flood from a client that never reads would grow memory.
        for _ in 0..MOST_PINGS_AT_ONCE {
            return match self.0.recv().await.ok_or(Over::Gone)? {
                Ok(Message::Text(text)) => Ok(serde_json::from_str(&text)
                    .map_err(|error| malformed(format!("Not a request: {error:.200}.", error = error.to_string())))),
                Ok(Message::Binary(_)) => Ok(Err(malformed("Send JSON in text messages.".into()))),
                Ok(Message::Ping(_) | Message::Pong(_)) => continue,
                Ok(Message::Close(_)) => Err(Over::Gone),
                Err(error) => match error.into_inner().downcast_ref() {
                    Some(tokio_tungstenite::tungstenite::Error::Capacity(_)) => Err(Refusal::new(
                        Reason::Limit,
                        format!("The message is over the limit of {} MiB.", LARGEST_MESSAGE >> 20),
                    )
                    .into()),
                    _ => Err(Over::Gone),
                },
            };
        }
        Err(Over::Gone)
    }

    pub(super) async fn send(&mut self, reply: &Reply) -> Result<(), Over> {
        self.send_json([serde_json::to_string(reply).expect("a reply has only string keys")]).await
    }

    /// Waits for work that may take longer than the other side waits for a heartbeat.
    pub(super) async fn while_beating<T>(
        &mut self,
        heartbeat: &mut Interval,
        work: impl Future<Output = T>,
    ) -> Result<T, Over> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                _ = heartbeat.tick() => {
                    // The work is seen through, so that it is never left half done.
                    if let Err(over) = self.send(&Reply::Heartbeat).await {
                        work.await;
                        return Err(over);
                    }
                }
            }
        }
    }

    /// Several messages go out in one write.
    pub(super) async fn send_json(&mut self, messages: impl IntoIterator<Item = String>) -> Result<(), Over> {
        let mut messages = stream::iter(messages).map(|json| Ok(Message::text(json)));
        timeout(SEND_WITHIN, self.0.send_all(&mut messages)).await.ok().and_then(Result::ok).ok_or(Over::Gone)
    }

    /// Lingers, since closing with unread input resets the connection, and the client might never see the refusal.
    async fn close(mut self) {
        let _ = timeout(Duration::from_millis(200), async {
            let _ = self.0.send(Message::Close(None)).await;
            while let Some(Ok(_)) = self.0.recv().await {}
            std::future::pending::<()>().await;
        })
        .await;
    }
}
