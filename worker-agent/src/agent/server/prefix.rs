//! Serves every route under the path of `--public-url` too, for a proxy that passes that path on.

use axum::extract::Request;
use axum::{Router, middleware};
use derby_protocol::AgentLink;

pub(super) fn also_under(public_url: Option<&AgentLink>, routes: Router) -> Router {
    // With its final slash, and without its first.
    let prefix = public_url.and_then(|url| url.address.splitn(4, '/').nth(3)).unwrap_or_default().to_owned();
    if prefix.is_empty() {
        return routes;
    }
    let strip = move |mut request: Request| {
        if let Some(uri) = without(&prefix, request.uri().path()).and_then(|path| {
            let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
            format!("/{path}{query}").parse().ok()
        }) {
            *request.uri_mut() = uri;
        }
        std::future::ready(request)
    };
    // A router's layers come after its routing, so the path changes in an outer one.
    Router::new().fallback_service(routes).layer(middleware::map_request(strip))
}

fn without<'a>(prefix: &str, path: &'a str) -> Option<&'a str> {
    let path = path.strip_prefix('/')?;
    // Behind a proxy that removes the prefix `/ws/`, this is still the socket.
    let lacks_slash = prefix.strip_suffix('/') == Some(path) && !["ws", "health"].contains(&path);
    path.strip_prefix(prefix).or(lacks_slash.then_some(""))
}
