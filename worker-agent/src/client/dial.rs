//! Opens the WebSocket to an agent: directly if that works, and otherwise through the proxy that the environment names.

use hyper::http::uri::Authority;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use derby_protocol::AgentLink;
use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::{WebSocketStream, tungstenite};
use tower_service::Service;

use super::trust;
use crate::host::error::BadInput;

/// The time limit for connecting, for a send, and for the agent's next heartbeat.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);

/// How long the direct route is tried alone. A firewall that drops packets never says no.
const HEAD_START: Duration = Duration::from_secs(2);

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub(super) type Socket = WebSocketStream<Box<dyn Stream>>;

pub(super) async fn dial(link: &AgentLink) -> Result<Socket> {
    let port = port_of(link)?;
    let mut direct = pin!(open(link, connect(link, port)));
    let Some((proxy, target)) = proxy_for(link, port) else { return direct.await };
    let proxied = open(link, tunnel(&proxy, target));
    let outcome = match timeout(HEAD_START, &mut direct).await {
        Ok(Ok(socket)) => return Ok(socket),
        Ok(Err(direct)) => proxied.await.map_err(|proxied| (direct, proxied)),
        Err(_) => {
            let mut proxied = pin!(proxied);
            tokio::select! {
                first = &mut direct => match first {
                    Ok(socket) => Ok(socket),
                    Err(direct) => proxied.await.map_err(|proxied| (direct, proxied)),
                },
                first = &mut proxied => match first {
                    Ok(socket) => Ok(socket),
                    Err(proxied) => direct.await.map_err(|direct| (direct, proxied)),
                },
            }
        }
    };
    // A refusal or a certificate comes from something that did answer, which says more than any dead end.
    outcome.map_err(|(direct, proxied)| match (direct.is::<BadInput>(), proxied.is::<BadInput>()) {
        (true, _) => direct,
        (false, true) => proxied.context(format!("through the proxy {}", proxy.uri())),
        (false, false) => anyhow!("{direct}. Through the proxy {}: {proxied}", proxy.uri()),
    })
}

/// Returns the port that a link names, or else its scheme's own.
fn port_of(link: &AgentLink) -> Result<u16, BadInput> {
    let usual = if link.is_secure() { 443 } else { 80 };
    let authority = link.authority().parse::<Authority>().ok();
    let port =
        authority.and_then(|authority| if authority == authority.host() { Some(usual) } else { authority.port_u16() });
    port.ok_or_else(|| BadInput(format!("{} has no valid port; copy the link again", link.address)))
}

/// Returns the proxy, and the agent's address as the proxy is told it. A WebSocket needs a tunnel whatever its scheme,
/// so `https_proxy` serves a plain link too.
fn proxy_for(link: &AgentLink, port: u16) -> Option<(Intercept, Uri)> {
    let host = link.host().trim_end_matches('.').to_ascii_lowercase();
    let is_this_machine = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
    if host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_this_machine) {
        return None;
    }
    let authority: Authority = link.authority().parse().ok()?;
    let schemes = if link.is_secure() { &["https"][..] } else { &["https", "http"] };
    let matcher = Matcher::from_env();
    schemes.iter().find_map(|scheme| {
        let target = format!("{scheme}://{}:{port}", authority.host()).parse().ok()?;
        Some((matcher.intercept(&target)?, target))
    })
}

async fn connect(link: &AgentLink, port: u16) -> Result<TcpStream> {
    TcpStream::connect((link.host(), port)).await.map_err(|error| {
        let address = &link.address;
        anyhow!("cannot reach {address}: {error}. Check that the agent is running, and its --bind, firewall or tunnel")
    })
}

async fn tunnel(proxy: &Intercept, target: Uri) -> Result<TcpStream> {
    if proxy.uri().scheme_str() != Some("http") {
        bail!("only an http:// proxy can be used. Name one in https_proxy, or use `ssh -L`");
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let opened = async {
        std::future::poll_fn(|context| tunnel.poll_ready(context)).await?;
        tunnel.call(target).await
    };
    opened.await.map(|stream| stream.into_inner()).map_err(|error| {
        anyhow!(
            "{:#}. Check https_proxy, its user and password, and that the proxy allows CONNECT to the agent's port",
            anyhow::Error::from(error)
        )
    })
}

async fn open(link: &AgentLink, stream: impl Future<Output = Result<TcpStream>>) -> Result<Socket> {
    let silent =
        |_| anyhow!("{} did not answer. Check the address, and any firewall or tunnel on the way", link.address);
    timeout(PATIENCE, async { upgrade(link, stream.await?).await }).await.map_err(silent)?
}

async fn upgrade(link: &AgentLink, stream: TcpStream) -> Result<Socket> {
    let address = &link.address;
    stream.set_nodelay(true)?;
    let stream: Box<dyn Stream> =
        if link.is_secure() { Box::new(trust::secure(link, stream).await?) } else { Box::new(stream) };
    match tokio_tungstenite::client_async(link.socket_url(), stream).await {
        Ok((socket, _)) => Ok(socket),
        // A proxy answers 502 while its agent restarts.
        Err(tungstenite::Error::Http(response)) if !response.status().is_server_error() => {
            let body = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
            let cure = Some(body.trim()).filter(|body| !body.is_empty() && !body.starts_with('<'));
            let cure = cure.unwrap_or("Check the link's path, and that any proxy passes WebSockets on.");
            Err(BadInput(format!("{address} answered {}. {cure:.200}", response.status())).into())
        }
        Err(error) => bail!("cannot open a WebSocket to {address}: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_has_its_own_port_or_its_schemes() {
        for (address, port) in [
            ("http://lab.example", Some(80)),
            ("https://[::1]/derby", Some(443)),
            ("https://[::1]:8728", Some(8728)),
            ("http://lab.example:", None),
            ("http://lab.example:port", None),
            ("http://lab.example:65536", None),
        ] {
            assert_eq!(port_of(&AgentLink::new(address, "token", None)).ok(), port, "{address}");
        }
    }
}
