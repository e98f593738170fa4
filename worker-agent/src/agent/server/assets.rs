//! Serves the page's hashed files. `tower-http` picks each one's media type, and the encoding that the client accepts.

use std::borrow::Cow;
use std::future::{Ready, ready};
use std::io::{self, Cursor, ErrorKind, SeekFrom};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::SystemTime;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Request, Uri, header};
use axum::response::Response;
use headers::{ContentType, HeaderMapExt, Mime};
use tokio::io::{AsyncRead, AsyncSeek, ReadBuf};
use tower_http::services::ServeDir;
use tower_http::services::fs::{Backend, File, Metadata};

use crate::agent::embedded::Bundle;

/// A file's name holds a hash of its contents, so a browser may keep it for good.
pub(super) const FOR_GOOD: HeaderValue = HeaderValue::from_static("public, max-age=31536000, immutable");

/// Answers with the whole file that `uri` names, or returns `None` if the bundle has no such file.
pub(super) async fn serve(bundle: Bundle, uri: Uri, headers: &HeaderMap) -> Option<Response> {
    let mut request = Request::new(());
    *request.uri_mut() = uri;
    // A file never changes and is always wanted whole, so conditions and ranges are not passed on.
    for accepted in headers.get_all(header::ACCEPT_ENCODING) {
        request.headers_mut().append(header::ACCEPT_ENCODING, accepted.clone());
    }
    let mut files = ServeDir::with_backend("", bundle).precompressed_br().precompressed_gzip();
    let mut response = files.try_call(request).await.ok().filter(|response| response.status().is_success())?;
    let headers = response.headers_mut();
    headers.remove(header::ACCEPT_RANGES);
    headers.insert(header::CACHE_CONTROL, FOR_GOOD);
    if let Some(text) = headers.typed_get::<ContentType>().map(Mime::from).filter(|media| media.type_() == "text") {
        headers.insert(header::CONTENT_TYPE, format!("{text}; charset=utf-8").try_into().ok()?);
    }
    Some(response.map(Body::new))
}

impl Backend for Bundle {
    type File = OpenFile;
    type Metadata = Length;
    type OpenFuture = Ready<io::Result<OpenFile>>;
    type MetadataFuture = Ready<io::Result<Length>>;

    fn open(&self, path: PathBuf) -> Self::OpenFuture {
        // `ServeDir` puts `./` before each name.
        let contents = path.strip_prefix(".").ok().and_then(Path::to_str).and_then(|name| self.read(name));
        ready(contents.map(|bytes| OpenFile(Cursor::new(bytes))).ok_or(ErrorKind::NotFound.into()))
    }

    /// Finds nothing. For a GET this is asked only to recognise folders, and a bundle has none.
    fn metadata(&self, _: PathBuf) -> Self::MetadataFuture {
        ready(Err(ErrorKind::NotFound.into()))
    }
}

/// One of a bundle's files, while it is being sent.
pub(crate) struct OpenFile(Cursor<Cow<'static, [u8]>>);

impl File for OpenFile {
    type Metadata = Length;
    type MetadataFuture<'a> = Ready<io::Result<Length>>;

    fn metadata(&self) -> Self::MetadataFuture<'_> {
        ready(Ok(Length(self.0.get_ref().len() as u64)))
    }
}

impl AsyncRead for OpenFile {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncSeek for OpenFile {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        Pin::new(&mut self.0).start_seek(position)
    }

    fn poll_complete(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<u64>> {
        Pin::new(&mut self.0).poll_complete(context)
    }
}

/// A file's length in bytes, which is all that a bundle knows about it.
pub(crate) struct Length(u64);

impl Metadata for Length {
    fn is_dir(&self) -> bool {
        false
    }

    fn modified(&self) -> io::Result<SystemTime> {
        Err(ErrorKind::Unsupported.into())
    }

    fn len(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn bundle() -> Bundle {
        let mut zipped = Vec::new();
        flate2::read::GzEncoder::new(&b"plain"[..], Default::default()).read_to_end(&mut zipped).unwrap();
        let mut files: Vec<(_, &[u8])> = vec![("a.js.br", b"brotli"), ("a.js.gz", zipped.leak())];
        files.extend(["a.css", "a.txt", "a.json", "a.svg", "a.wasm", "a.bin"].map(|name| (name, &b"stored"[..])));
        Bundle(files.leak())
    }

    async fn get(path: &'static str, accepted: &'static str) -> Option<(HeaderMap, Vec<u8>)> {
        let headers = [(header::ACCEPT_ENCODING, accepted), (header::RANGE, "bytes=0-1")];
        let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value))).into_iter().collect();
        let (head, body) = serve(bundle(), Uri::from_static(path), &headers).await?.into_parts();
        Some((head.headers, axum::body::to_bytes(body, usize::MAX).await.unwrap().into()))
    }

    #[tokio::test]
    async fn a_client_gets_the_smallest_form_that_it_accepts() {
        for (accepted, encoding, file) in [
            ("gzip, deflate, br, zstd", Some("br"), "a.js.br"),
            ("br, gzip", Some("br"), "a.js.br"),
            ("GZIP, br;q=0", Some("gzip"), "a.js.gz"),
            ("identity", None, "a.js"),
            ("", None, "a.js"),
        ] {
            let (headers, body) = get("/a.js", accepted).await.unwrap();
            let sent = headers.get(header::CONTENT_ENCODING).map(|value| value.to_str().unwrap());
            assert_eq!((sent, &body[..]), (encoding, &*bundle().read(file).unwrap()), "{accepted}");
            assert_eq!(headers[header::CONTENT_LENGTH], body.len().to_string());
            assert_eq!(headers[header::VARY], "accept-encoding");
            assert_eq!(headers[header::CACHE_CONTROL], "public, max-age=31536000, immutable");
        }
        assert_eq!(get("/a.js", "").await.unwrap().1, b"plain");
        assert_eq!(get("/a.bin", "gzip, br").await.unwrap().1, b"stored");
    }

    #[tokio::test]
    async fn each_kind_of_file_has_its_media_type() {
        for (path, media_type) in [
            ("/a.js", "text/javascript; charset=utf-8"),
            ("/a.css", "text/css; charset=utf-8"),
            ("/a.txt", "text/plain; charset=utf-8"),
            ("/a.json", "application/json"),
            ("/a.svg", "image/svg+xml"),
            ("/a.wasm", "application/wasm"),
            ("/a.bin", "application/octet-stream"),
        ] {
            assert_eq!(get(path, "br").await.unwrap().0[header::CONTENT_TYPE], media_type);
        }
    }

    #[tokio::test]
    async fn only_the_bundles_files_are_found() {
        for path in ["/b.js", "/Cargo.toml", "/..", "/x%2Fa.js"] {
            assert!(get(path, "gzip, br").await.is_none(), "{path}");
        }
    }
}
