//! A WebSocket's opening: its limits and its hello. Then `client` or `node` takes over.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use derby_protocol::wire::{self, Hello, Reason, Refusal, Reply, Request, Role, Welcome};
use derby_spec::limits::Limits;
use tokio::time::timeout;
use tracing::{debug, warn};

use super::socket::{Disconnect, LARGEST_MESSAGE, Socket};
use super::state::ServerState;
use super::{client, guard, node};
use crate::agent::hub::Caller;
use crate::agent::token::Token;

const BUFFER_BYTES: usize = 4 << 10;

const HELLO_WITHIN: Duration = Duration::from_secs(5);

pub(super) async fn upgrade(
    State(server): State<Arc<ServerState>>,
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
        match converse(&server, &mut socket, peer.ip(), same_machine).await {
            Err(Disconnect::Refused(refusal)) => {
                warn!(%peer, reason = ?refusal.reason, "refused a connection");
                let _ = socket.send(&Reply::Refused(refusal)).await;
                socket.close().await;
            }
            _ => debug!(%peer, "client left"),
        }
    })
}

async fn converse(
    server: &ServerState,
    socket: &mut Socket,
    peer: IpAddr,
    same_machine: bool,
) -> Result<(), Disconnect> {
    let _permit = server.websockets.try_acquire().map_err(|_| Refusal::new(Reason::Busy, server.capacity.refusal()))?;
    let no_hello = || Refusal::new(Reason::Malformed, "Open with a `hello` that has `version`, `token` and `client`.");
    let Ok(Request::Hello(hello)) = timeout(HELLO_WITHIN, socket.receive()).await.map_err(|_| no_hello())?? else {
        return Err(no_hello().into());
    };
    let mut token = server.token.subscribe();
    let role = token.borrow_and_update().role_of(&hello.token);
    let may_have_the_code = server.is_workshop && hello.join.is_none() && !Token::could_be(&hello.token);
    let role = admit(&hello, role.or(may_have_the_code.then_some(Role::Participant)))?;
    if role == Role::Participant {
        let hello = hello.clone();
        server.hub.call(move |hub| hub.admit_participant(&hello, peer)).await?;
    }

    let mut welcome = Welcome::default();
    welcome.version = wire::VERSION;
    welcome.role = role;
    welcome.same_machine = same_machine;
    welcome.takes_stop = true;
    welcome.lists_sets = true;
    welcome.takes_amend = true;
    welcome.takes_checkpoints = true;
    welcome.spec_version = Some(Limits::LATEST.version);
    welcome.name = server.name.clone();
    welcome.host = server.host.clone();
    let conversation = async {
        match hello.join {
            Some(join) => node::converse(&server.hub, socket, welcome, hello.client, join).await,
            None => client::converse(server, socket, welcome, Caller::new(&hello.client, role)).await,
        }
    };
    tokio::select! {
        disconnect = conversation => disconnect,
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
