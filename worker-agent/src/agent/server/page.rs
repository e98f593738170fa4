//! Serves the page from inside the binary, compressed ahead of time.

use std::borrow::Cow;
use std::io::Read;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use sha2::{Digest, Sha256};

use super::guard;
use super::state::ServerState;
use crate::agent::embedded::{self, INDEX};
use crate::agent::lessons;

const PROXY_CHECK: &str = include_str!("../../../../web/js/proxy-check.js");
const PROXY_CHECK_QUERY: &str = "proxy-check";

/// Serves the catalogue. It is made anew for each visit, so that a teacher can edit a lesson during the class.
pub(super) async fn catalogue(
    State(server): State<Arc<ServerState>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    if server.is_workshop && !guard::is_same_machine(peer.ip(), &headers) {
        let _ = server.hub.call(move |hub| hub.room().map(|room| room.visited(peer.ip().to_canonical()))).await;
    }
    let folder = server.lessons.clone();
    let mut catalogue =
        tokio::task::spawn_blocking(move || lessons::catalogue(folder.as_deref())).await.unwrap_or_default();
    catalogue.agent = true;
    catalogue.workshop = server.is_workshop;
    let json = serde_json::to_vec(&catalogue).expect("a catalogue has only string keys");
    let about = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::VARY, "accept-encoding"),
    ];
    let mut zipped = Vec::new();
    match accepts(&headers, "gzip")
        && GzEncoder::new(&json[..], Compression::default()).read_to_end(&mut zipped).is_ok()
    {
        true => (about, [(header::CONTENT_ENCODING, "gzip")], zipped).into_response(),
        false => (about, json).into_response(),
    }
}

pub(super) async fn file(uri: Uri, request: HeaderMap) -> Response {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or(INDEX);
    let missing = |why: &'static str| (StatusCode::NOT_FOUND, why).into_response();
    if name.contains('/') {
        return missing(
            "No such file. If a proxy passes its own path on, start the agent with --public-url and its address there.\n",
        );
    }
    if !embedded::has_page() {
        return missing("This build has no page. docs/install.md says how to get one that has.\n");
    }
    if name == INDEX {
        return match uri.query() {
            Some(PROXY_CHECK_QUERY) => revalidated("proxy-check.js", PROXY_CHECK.into(), &request),
            _ => revalidated(INDEX, index(), &request),
        };
    }
    let Some((encoding, body)) = best_form(name, &request) else {
        return missing("No such file. If the agent was upgraded, reload the page.\n");
    };
    let about = [
        (header::CONTENT_TYPE, content_type(name)),
        (header::VARY, "accept-encoding"),
        // The name holds a hash of the contents.
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    (about, encoding.map(|encoding| [(header::CONTENT_ENCODING, encoding)]), body).into_response()
}

/// Returns the page, with the script that only an agent can serve. That runs ahead of the page's own.
fn index() -> String {
    const MODULE: &str = r#"<script type="module""#;
    let html = embedded::plain(INDEX).unwrap_or_default();
    let with_check = format!(r#"<script defer src="?{PROXY_CHECK_QUERY}"></script>{MODULE}"#);
    String::from_utf8_lossy(&html).replacen(MODULE, &with_check, 1)
}

/// Serves a small file whose address has no hash, so that a browser asks each time whether it has changed.
fn revalidated(name: &str, text: String, request: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(&text)[..8]));
    let unchanged = request.get(header::IF_NONE_MATCH).is_some_and(|known| known == &tag);
    let (status, body) = if unchanged { (StatusCode::NOT_MODIFIED, String::new()) } else { (StatusCode::OK, text) };
    let about = [(header::CONTENT_TYPE, content_type(name)), (header::CACHE_CONTROL, "no-cache")];
    (status, about, [(header::ETAG, tag)], body).into_response()
}

/// Returns the smallest form that the client accepts, with its `Content-Encoding`.
fn best_form(name: &str, request: &HeaderMap) -> Option<(Option<&'static str>, Bytes)> {
    for (encoding, suffix) in [("br", ".br"), ("gzip", ".gz")] {
        if let Some(bytes) = embedded::find(name, suffix).filter(|_| accepts(request, encoding)) {
            return Some((Some(encoding), Bytes::from_static(bytes)));
        }
    }
    Some(match embedded::plain(name)? {
        Cow::Borrowed(bytes) => (None, Bytes::from_static(bytes)),
        Cow::Owned(bytes) => (None, bytes.into()),
    })
}

fn accepts(request: &HeaderMap, encoding: &str) -> bool {
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    accepted.split(',').any(|entry| {
        let (name, quality) = entry.split_once(';').unwrap_or((entry, ""));
        let refused = quality.trim().strip_prefix("q=").is_some_and(|quality| quality.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case(encoding) && !refused
    })
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
