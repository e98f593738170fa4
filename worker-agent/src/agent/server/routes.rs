//! Which path gets which answer.

use std::sync::Arc;

use axum::http::{HeaderValue, header};
use axum::routing::get;
use axum::{Router, middleware};
use derby_protocol::{AgentLink, catalogue};
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use super::state::ServerState;
use super::{guard, hello, page, prefix};

/// The page's content security policy. Only connections may go elsewhere, since the user can add an agent at any
/// address.
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self' blob:; \
                      worker-src 'self'; connect-src 'self' ws: wss: http: https:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

/// Returns all routes, also under the path of `public_url`.
pub(crate) fn routes(server: Arc<ServerState>, public_url: Option<&AgentLink>) -> Router {
    let guard = Arc::clone(&server.guard);
    let always = |name, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    let routes = Router::new()
        .route("/ws", get(hello::upgrade))
        .route(&format!("/{}", catalogue::FILE), get(page::catalogue).layer(CompressionLayer::new()))
        .route("/picture-{name}", get(page::picture).layer(CompressionLayer::new()))
        .fallback(get(page::file))
        .layer(middleware::from_fn_with_state(Arc::clone(&guard), guard::check))
        .layer(SetResponseHeaderLayer::if_not_present(
            header::CONTENT_SECURITY_POLICY,
            HeaderValue::from_static(POLICY),
        ))
        .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(always(header::REFERRER_POLICY, "no-referrer"))
        .route("/health", get(guard::health).with_state(guard))
        .with_state(server);
    prefix::also_under(public_url, routes)
}
