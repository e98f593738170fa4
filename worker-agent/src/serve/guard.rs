//! Keeps other web sites out. WebSockets ignore CORS, so the server itself checks who is asking.

use std::net::IpAddr;
use std::sync::LazyLock;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; object-src 'none'; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'";

static MACHINE_NAME: LazyLock<Option<String>> = LazyLock::new(|| sysinfo::System::host_name().ok());

pub(super) async fn check(request: Request, next: Next) -> Response {
    let mut response = match refusal(request.headers()) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}

/// The address that a request was sent to, if it was sent to an address and not to a name.
pub(super) fn addressed_ip(headers: &HeaderMap) -> Option<IpAddr> {
    authority(headers)?.host().trim_matches(['[', ']']).parse().ok()
}

fn authority(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}

fn refusal(headers: &HeaderMap) -> Option<&'static str> {
    // A site can point a name of its own at this machine (DNS rebinding), but not an address or these names.
    let is_ours = |host: &Authority| {
        let names = ["localhost"].into_iter().chain(MACHINE_NAME.as_deref());
        addressed_ip(headers).is_some() || names.into_iter().any(|name| host.host().eq_ignore_ascii_case(name))
    };
    let Some(host) = authority(headers).filter(is_ours) else {
        return Some("The Host header names another machine. Open this agent by its IP address, or as localhost.\n");
    };
    // Only browsers send an Origin, and they always do on a WebSocket.
    let origin = headers.get(header::ORIGIN)?;
    (!origin.as_bytes().eq_ignore_ascii_case(format!("http://{host}").as_bytes()))
        .then_some("The Origin header names another site. Use the page that this agent serves.\n")
}
