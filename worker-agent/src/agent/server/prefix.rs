//! Serves every route under the path of `--public-url` too, for a proxy that passes that path on.

use axum::extract::Request;
use axum::http::Uri;
use axum::{Router, middleware};
use derby_protocol::AgentLink;

/// Returns routes that answer both with and without the public address's path.
pub(super) fn also_under(public_url: Option<&AgentLink>, routes: Router) -> Router {
    let public = public_url.and_then(|url| url.address.parse::<Uri>().ok());
    let Some(public) = public.filter(|public| public.path() != "/") else { return routes };
    let strip = move |mut request: Request| {
        if let Some(uri) = without(public.path(), request.uri()) {
            *request.uri_mut() = uri;
        }
        std::future::ready(request)
    };
    // A router's layers come after its routing, so the path changes in an outer one.
    Router::new().fallback_service(routes).layer(middleware::map_request(strip))
}

/// Takes `prefix`, which starts and ends with a slash, off an address that has it.
fn without(prefix: &str, uri: &Uri) -> Option<Uri> {
    // Behind a proxy that removes the prefix `/ws/`, this is still the socket.
    let is_a_route = ["/ws", "/health"].contains(&uri.path());
    let lacks_slash = prefix.strip_suffix('/') == Some(uri.path()) && !is_a_route;
    let rest = uri.path().strip_prefix(prefix).or(lacks_slash.then_some(""))?;
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("/{rest}{query}").parse().ok()
}
