//! Serves the page from inside the binary, compressed ahead of time.

use std::borrow::Cow;
use std::io::Read;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use sha2::{Digest, Sha256};

use super::{Agent, guard};
use crate::embedded::{self, INDEX};
use crate::lessons;

/// Made anew for each visit, so that a teacher can edit a lesson during the class.
pub(super) async fn catalogue(
    State(agent): State<Arc<Agent>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    if agent.is_workshop && !guard::is_same_machine(peer.ip(), &headers) {
        let _ = agent.hub.call(move |hub| hub.room().map(|room| room.visited(peer.ip().to_canonical()))).await;
    }
    let folder = agent.lessons.clone();
    let mut catalogue =
        tokio::task::spawn_blocking(move || lessons::catalogue(folder.as_deref())).await.unwrap_or_default();
    catalogue.agent = true;
    catalogue.workshop = agent.is_workshop;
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
    if !embedded::has_page() {
        return (StatusCode::NOT_FOUND, "This build has no page. docs/install.md says how to get one that has.\n")
            .into_response();
    }
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or(INDEX);
    let Some((encoding, body)) = best_form(name, &request) else {
        return (StatusCode::NOT_FOUND, "No such file. If the agent was upgraded, reload the page.\n").into_response();
    };
    let mut headers = HeaderMap::new();
    let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
    set(header::CONTENT_TYPE, content_type(name));
    set(header::VARY, "accept-encoding");
    // Every other name holds a hash of its contents.
    set(header::CACHE_CONTROL, if name == INDEX { "no-cache" } else { "public, max-age=31536000, immutable" });
    if let Some(encoding) = encoding {
        set(header::CONTENT_ENCODING, encoding);
    }
    if name == INDEX {
        let tag = format!("\"{}\"", hex::encode(&Sha256::digest(&body)[..8]));
        let unchanged = request.get(header::IF_NONE_MATCH).is_some_and(|known| known == &tag);
        let status = if unchanged { StatusCode::NOT_MODIFIED } else { StatusCode::OK };
        return (status, headers, [(header::ETAG, tag)], if unchanged { Bytes::new() } else { body }).into_response();
    }
    (headers, body).into_response()
}

/// The smallest form that the client accepts, with its `Content-Encoding`.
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
