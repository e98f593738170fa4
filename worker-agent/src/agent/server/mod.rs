//! The agent's port: connections, TLS, the Host and Origin checks, the page, and a conversation for each WebSocket.

mod assets;
mod capacity;
mod client;
mod guard;
mod hello;
pub(super) mod listener;
mod node;
mod page;
mod prefix;
mod routes;
mod socket;
mod state;
mod tls;
mod workshop;

pub(super) use self::capacity::Capacity;
pub(super) use self::guard::Guard;
pub(super) use self::routes::routes;
pub(super) use self::state::ServerState;
pub(super) use self::tls::Tls;
