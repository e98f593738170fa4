//! Which path gets which answer.

use std::sync::Arc;

use axum::routing::get;
use axum::{Router, middleware};
use derby_protocol::{AgentLink, catalogue};

use super::state::ServerState;
use super::{guard, hello, page, prefix};

/// Returns all routes, also under the path of `public_url`.
pub(crate) fn routes(server: Arc<ServerState>, public_url: Option<&AgentLink>) -> Router {
    let guard = Arc::clone(&server.guard);
    let routes = Router::new()
        .route("/ws", get(hello::upgrade))
        .route(&format!("/{}", catalogue::FILE), get(page::catalogue))
        .fallback(get(page::file))
        .layer(middleware::from_fn_with_state(Arc::clone(&guard), guard::check))
        .route("/health", get(guard::health).with_state(guard))
        .with_state(server);
    prefix::also_under(public_url, routes)
}
