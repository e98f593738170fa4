//! Serves the page: its catalogue, its lessons' pictures, its front page, and its files from inside the binary.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{ConnectInfo, Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use headers::{ETag, HeaderMapExt, IfNoneMatch};

use super::state::ServerState;
use super::{assets, guard};
use crate::agent::embedded::{self, INDEX};
use crate::host::{blob, specs};

const PROXY_CHECK: &str = include_str!("../../../../web/js/proxy-check.js");
const PROXY_CHECK_QUERY: &str = "proxy-check";

/// A drawing may style itself and use what it embeds. Opened by its own address, it is cut off from the page's origin.
const PICTURE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

/// Serves the catalogue. It is made anew for each visit.
pub(super) async fn catalogue(
    State(server): State<Arc<ServerState>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    if server.is_workshop && !guard::is_same_machine(peer.ip(), &headers) {
        let _ = server.hub.call(move |hub| hub.room().map(|room| room.visited(peer.ip().to_canonical()))).await;
    }
    let mut catalogue = server.read_lessons().await.catalogue;
    catalogue.agent = true;
    catalogue.workshop = server.is_workshop;
    ([(header::CACHE_CONTROL, "no-cache")], Json(catalogue)).into_response()
}

/// Serves a lesson's picture. Its name is only looked up among the lessons' own, and never becomes a path.
pub(super) async fn picture(State(server): State<Arc<ServerState>>, Path(name): Path<String>) -> Response {
    let pictures = server.read_lessons().await.pictures;
    match tokio::task::spawn_blocking(move || pictures.read(&format!("picture-{name}"))).await {
        Ok(Some(picture)) => {
            let about = [(header::CONTENT_TYPE, picture.media_type), (header::CONTENT_SECURITY_POLICY, PICTURE_POLICY)];
            (about, [(header::CACHE_CONTROL, assets::FOR_GOOD)], picture.bytes).into_response()
        }
        _ => (StatusCode::NOT_FOUND, "No lesson has this picture. If the lesson was changed, reload the page.\n")
            .into_response(),
    }
}

/// Serves any path that no other route has.
pub(super) async fn file(uri: Uri, request: HeaderMap) -> Response {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or(INDEX);
    let missing = |why: &'static str| (StatusCode::NOT_FOUND, why).into_response();
    if name.contains('/') {
        return missing(
            "No such file. If a proxy passes its own path on, start the agent with --public-url and its address there.\n",
        );
    }
    if name == specs::SCHEMA_FILE {
        return revalidated("application/schema+json", specs::SCHEMA.into(), &request);
    }
    if embedded::PAGE.is_empty() {
        return missing("This build has no page. docs/install.md says how to get one that has.\n");
    }
    if name == INDEX {
        return match uri.query() {
            Some(PROXY_CHECK_QUERY) => revalidated("text/javascript; charset=utf-8", PROXY_CHECK.into(), &request),
            _ => revalidated("text/html; charset=utf-8", index(), &request),
        };
    }
    let found = assets::serve(embedded::PAGE, uri, &request).await;
    found.unwrap_or_else(|| missing("No such file. If the agent was upgraded, reload the page.\n"))
}

/// Returns the page, with the script that only an agent can serve. That runs ahead of the page's own.
fn index() -> String {
    const MODULE: &str = r#"<script type="module""#;
    let html = embedded::PAGE.read(INDEX).unwrap_or_default();
    let with_check = format!(r#"<script defer src="?{PROXY_CHECK_QUERY}"></script>{MODULE}"#);
    String::from_utf8_lossy(&html).replacen(MODULE, &with_check, 1)
}

/// Serves a small file whose address has no hash, so that a browser asks each time whether it has changed.
fn revalidated(media_type: &'static str, text: String, request: &HeaderMap) -> Response {
    let tag: ETag = format!("\"{:.16}\"", blob::digest(text.as_bytes())).parse().expect("quoted hex is an entity tag");
    let has_changed = request.typed_get::<IfNoneMatch>().is_none_or(|known| known.precondition_passes(&tag));
    let (status, body) = if has_changed { (StatusCode::OK, text) } else { (StatusCode::NOT_MODIFIED, String::new()) };
    let about = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "no-cache")];
    let mut response = (status, about, body).into_response();
    response.headers_mut().typed_insert(tag);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_sent_again_only_once_it_has_changed() {
        let answer = |text: &str, request: &HeaderMap| revalidated("text/plain", text.into(), request);
        let first = answer("one", &HeaderMap::new());
        let again = [(header::IF_NONE_MATCH, first.headers()[header::ETAG].clone())].into_iter().collect();
        assert_eq!(first.status(), StatusCode::OK);
        assert_eq!(answer("one", &again).status(), StatusCode::NOT_MODIFIED);
        assert_eq!(answer("two", &again).status(), StatusCode::OK);
    }
}
