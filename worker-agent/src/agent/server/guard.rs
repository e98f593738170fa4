//! Keeps other web sites out. WebSockets ignore CORS, so the server itself checks who is asking.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use derby_protocol::{AgentLink, wire};
use serde_json::json;
use tracing::warn;

use crate::agent::settings::AgentSettings;
use crate::host::machine;

/// How often a refusal is logged. One visit brings a dozen refusals, and any web site can bring more.
const LOG_EVERY: Duration = Duration::from_mins(1);

/// The hosts and origins that the agent answers to.
pub(crate) struct Guard {
    /// The host names that are admitted. It is `None` under TLS, where the certificate stops a site that points a name
    /// of its own at this machine.
    names: Option<Vec<String>>,
    origins: Vec<String>,
    /// When a refusal was last logged.
    logged: Mutex<Option<Instant>>,
}

impl Guard {
    pub(crate) fn new(settings: &AgentSettings, tls: bool) -> Self {
        let admitted = || settings.public_url.iter().chain(&settings.allowed_origins);
        let own = ["localhost".into(), machine::name()].into_iter().chain(machine::host_name());
        Self {
            names: (!tls).then(|| own.chain(admitted().map(|url| url.host().to_owned())).collect()),
            origins: admitted().map(origin_of).collect(),
            logged: Mutex::default(),
        }
    }

    /// Answers a request with a refusal. A browser shows nobody why a script or a socket was refused, so the log says
    /// it too.
    fn refuse(&self, headers: &HeaderMap, why: &'static str) -> Response {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.is_none_or(|logged| logged.elapsed() > LOG_EVERY) {
            *logged = Some(Instant::now());
            let [host, origin] =
                [header::HOST, header::ORIGIN].map(|name| headers.get(name).map(tracing::field::debug));
            warn!(host, origin, "refused a request. {}", why.trim_end());
        }
        (StatusCode::FORBIDDEN, why).into_response()
    }

    /// Checks the Host header. A site can point a name of its own at this machine (DNS rebinding), but not an address
    /// or one of our names.
    fn admits_host(&self, headers: &HeaderMap) -> bool {
        let is_ours = |names: &Vec<String>, host: &str| names.iter().any(|name| name.eq_ignore_ascii_case(host));
        authority(headers).is_some_and(|host| {
            addressed_ip(headers).is_some() || self.names.as_ref().is_none_or(|names| is_ours(names, host.host()))
        })
    }

    /// Checks the Origin header. Only browsers send an Origin, and they always do on a WebSocket. A proxy may have
    /// added or removed TLS.
    fn admits_origin(&self, headers: &HeaderMap) -> bool {
        let own = authority(headers).into_iter().flat_map(|host| [format!("http://{host}"), format!("https://{host}")]);
        let mut admitted = own.chain(self.origins.iter().cloned());
        headers
            .get(header::ORIGIN)
            .is_none_or(|origin| admitted.any(|admitted| origin.as_bytes().eq_ignore_ascii_case(admitted.as_bytes())))
    }
}

/// Returns an address's origin as a browser writes it, without a default port.
fn origin_of(url: &AgentLink) -> String {
    let (scheme, default_port) = if url.is_secure() { ("https", 443) } else { ("http", 80) };
    match url.authority().parse::<Authority>() {
        Ok(authority) if authority.port_u16() == Some(default_port) => format!("{scheme}://{}", authority.host()),
        _ => format!("{scheme}://{}", url.authority()),
    }
}

const OTHER_HOST: &str =
    "The Host header names another machine. Use the agent's IP address, or start it with --public-url.\n";
const OTHER_ORIGIN: &str = "The Origin header names another site. Start the agent with --allow-origin to admit it, \
                            or with --public-url if that site is a proxy in front of the agent.\n";

/// Passes a request on only if its Host and its Origin are admitted.
pub(super) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match (guard.admits_host(request.headers()), guard.admits_origin(request.headers())) {
        (false, _) => guard.refuse(request.headers(), OTHER_HOST),
        (_, false) => guard.refuse(request.headers(), OTHER_ORIGIN),
        _ => next.run(request).await,
    }
}

/// Says whether the agent would admit the caller. Any page may read this answer, a refusal included: a failed WebSocket
/// does not tell a page why it failed.
pub(super) async fn health(State(guard): State<Arc<Guard>>, headers: HeaderMap) -> Response {
    let (code, status) = match (guard.admits_host(&headers), guard.admits_origin(&headers)) {
        (false, _) => (StatusCode::FORBIDDEN, "host_refused"),
        (_, false) => (StatusCode::FORBIDDEN, "origin_refused"),
        _ => (StatusCode::OK, "ok"),
    };
    let open_to_all = [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (header::CACHE_CONTROL, "no-store")];
    (code, open_to_all, Json(json!({"status": status, "version": wire::VERSION}))).into_response()
}

/// Says whether the client is on the agent's machine. Through `ssh -L` it seems to be. Only turn-taking relies on this.
pub(super) fn is_same_machine(peer: IpAddr, headers: &HeaderMap) -> bool {
    let forwarded =
        headers.get("x-forwarded-for").and_then(|list| list.to_str().ok()?.split(',').next()?.trim().parse().ok());
    let client: IpAddr = forwarded.unwrap_or(peer).to_canonical();
    client.is_loopback() || addressed_ip(headers) == Some(client)
}

/// Returns the address that a request was sent to, if it was sent to an address and not to a name.
fn addressed_ip(headers: &HeaderMap) -> Option<IpAddr> {
    authority(headers)?.host().trim_matches(['[', ']']).parse().ok()
}

fn authority(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}
