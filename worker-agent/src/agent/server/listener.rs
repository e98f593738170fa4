//! Accepts connections, with or without TLS, and lets none of them hold a place for long without using it.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::ConnectInfo;
use axum::http::{HeaderValue, StatusCode, header};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower_http::set_header::SetResponseHeaderLayer;
use tracing::{debug, warn};

use super::capacity::Capacity;
use super::tls::Tls;

const DEFAULT_PORT: u16 = 8728;

/// The time limit for a TLS handshake, for a request's headers, and between requests.
const PATIENCE: Duration = Duration::from_secs(10);

/// The longest life of a connection, which is enough for the largest file on a very slow link.
const LONGEST_CONNECTION: Duration = Duration::from_mins(15);

/// The first byte of every TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

/// Opens the port. Without a `port` it takes the usual one, or else any that is free.
pub(crate) async fn bind(ip: IpAddr, port: Option<u16>) -> Result<TcpListener> {
    let address = SocketAddr::new(ip, port.unwrap_or(DEFAULT_PORT));
    match TcpListener::bind(address).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse && port.is_none() => TcpListener::bind((ip, 0)).await,
        listener => listener,
    }
    .with_context(|| format!("cannot listen on {address}; choose another --port or --bind"))
}

/// Answers connections for as long as it is polled. With `plain_too`, one port speaks both http and https.
pub(crate) async fn accept(
    listener: TcpListener,
    tls: Option<Tls>,
    plain_too: bool,
    capacity: Capacity,
    mut routes: Router,
) {
    if capacity.scarce_files.is_some() {
        // Where places are few, a browser may not keep its six for requests that it might make later. The answer that
        // opens a WebSocket has this header already.
        routes =
            routes.layer(SetResponseHeaderLayer::if_not_present(header::CONNECTION, HeaderValue::from_static("close")));
    }
    let places = Arc::new(Semaphore::new(capacity.http_connections));
    let acceptor = tls.map(|tls| tls.acceptor);
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let acceptor = acceptor.clone();
                let routes = routes.clone().layer(Extension(ConnectInfo(peer)));
                tokio::spawn(async move {
                    if let Ok(Err(error)) =
                        timeout(LONGEST_CONNECTION, answer(stream, acceptor, plain_too, routes)).await
                    {
                        debug!(%peer, "connection ended: {error}");
                    }
                    drop(place);
                });
            }
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn answer(stream: TcpStream, acceptor: Option<TlsAcceptor>, plain_too: bool, routes: Router) -> Result<()> {
    // Events are small, and should not wait for company.
    stream.set_nodelay(true)?;
    let Some(acceptor) = acceptor else { return speak_http(stream, routes).await };
    let mut first = [0];
    timeout(PATIENCE, stream.peek(&mut first)).await??;
    if first == [TLS_HANDSHAKE] {
        return speak_http(timeout(PATIENCE, acceptor.accept(stream)).await??, routes).await;
    }
    if plain_too {
        return speak_http(stream, routes).await;
    }
    // A person reads this. A page only sees that something answered, and so knows that the certificate is its trouble.
    let hint = (StatusCode::BAD_REQUEST, "This agent speaks TLS. Use https:// in place of http://.\n");
    speak_http(stream, Router::new().fallback(hint)).await
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) -> Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    Ok(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).with_upgrades().await?)
}
