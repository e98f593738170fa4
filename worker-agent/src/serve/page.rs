//! Serves the page from inside the binary, compressed ahead of time.

use std::io::Read;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use flate2::bufread::GzDecoder;
use sha2::{Digest, Sha256};

/// Names and contents. A compressible file is here only as `NAME.br` and `NAME.gz`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

const INDEX: &str = "index.html";

pub(super) fn is_embedded() -> bool {
    !FILES.is_empty()
}

pub(super) async fn file(uri: Uri, request: HeaderMap) -> Response {
    if !is_embedded() {
        return (StatusCode::NOT_FOUND, "This build has no page. Start the agent with `./dev serve`.\n")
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
    let find =
        |suffix: &str| FILES.iter().find(|(file, _)| file.strip_prefix(name) == Some(suffix)).map(|&(_, bytes)| bytes);
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    for (encoding, suffix) in [("br", ".br"), ("gzip", ".gz")] {
        if let Some(bytes) = find(suffix).filter(|_| accepts(accepted, encoding)) {
            return Some((Some(encoding), Bytes::from_static(bytes)));
        }
    }
    if let Some(bytes) = find("") {
        return Some((None, Bytes::from_static(bytes)));
    }
    let mut plain = Vec::new();
    GzDecoder::new(find(".gz")?).read_to_end(&mut plain).ok()?;
    Some((None, plain.into()))
}

fn accepts(header: &str, encoding: &str) -> bool {
    header.split(',').any(|entry| {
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
