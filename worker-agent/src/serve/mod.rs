//! `digit-derby serve`: the agent and the page, on one origin.

mod guard;
mod page;
mod runs;
mod socket;
mod supervisor;
mod token;

use std::io::{ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use derby_protocol::{Device, wire};
use serde_json::json;
use tokio::net::TcpListener;

use self::runs::Runs;
use self::token::Token;
use crate::cli::ServeOptions;
use crate::devices;
use crate::exit::{BadInput, Exit};
use crate::files::{self, Readers};

const DEFAULT_PORT: u16 = 8728;

struct Agent {
    token: Token,
    devices: Vec<Device>,
    runs: Runs,
}

pub(crate) fn serve(options: &ServeOptions) -> Result<Exit> {
    // One thread is plenty for relaying events, and leaves the cores to the runs.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let token = Token::load_or_create(options.state_dir.as_deref())?;
        let listener = listen(options).await?;
        let (address, devices) = (listener.local_addr()?, devices::all());
        let agent = Arc::new(Agent { token, runs: Runs::new(std::env::current_exe()?, &devices), devices });
        announce(options, address, &agent.token)?;
        let routes = Router::new()
            .route("/health", get(Json(json!({"status": "ok", "version": wire::VERSION}))))
            .route("/ws", get(socket::upgrade))
            .fallback(get(page::file))
            .layer(middleware::from_fn(guard::check))
            .with_state(agent);
        // Events are small, and should not wait for company.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await?;
        Ok(Exit::Finished)
    })
}

async fn listen(options: &ServeOptions) -> Result<TcpListener> {
    let address = SocketAddr::new(options.bind, options.port.unwrap_or(DEFAULT_PORT));
    match TcpListener::bind(address).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse && options.port.is_none() => {
            TcpListener::bind((options.bind, 0)).await
        }
        listener => listener,
    }
    .with_context(|| format!("cannot listen on {address}; choose another --port or --bind"))
}

fn announce(options: &ServeOptions, mut address: SocketAddr, token: &Token) -> Result<()> {
    eprintln!("Digit Derby is listening on {address}. Press Ctrl-C to stop it.");
    if !page::is_embedded() {
        eprintln!("This build has no page; `./dev build` makes one that has.");
    }
    if !address.ip().is_loopback() {
        eprintln!("Other machines can reach this address, and the token crosses the network unencrypted.");
    }
    if address.ip().is_unspecified() {
        address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    let link = format!("http://{address}/#token={}\n", token.reveal());
    match &options.link_file {
        Some(path) => files::replace(path, Readers::Owner, link.as_bytes())
            .map_err(|error| BadInput(format!("cannot write {path:?}: {error}; choose another --link-file")).into()),
        None => Ok(std::io::stdout().write_all(link.as_bytes())?),
    }
}
