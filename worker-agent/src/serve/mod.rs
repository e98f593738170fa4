//! `digit-derby serve`: the agent and the page, on one origin.

mod capacity;
mod client;
mod guard;
mod listener;
mod node;
mod page;
mod prefix;
mod socket;
mod tls;
mod workshop;

use std::io::{IsTerminal, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::routing::get;
use axum::{Router, middleware};
use derby_protocol::catalogue;
use derby_protocol::wire::{Join, Reply};
use tokio::sync::{Semaphore, mpsc, watch};
use tracing::{info, warn};

use self::capacity::Capacity;
use self::guard::Guard;
use self::tls::Tls;
use crate::cli::ServeOptions;
use crate::engines::Setup;
use crate::exit::Exit;
use crate::files::{self, Readers};
use crate::hub::{Hub, HubHandle, THIS_MACHINE};
use crate::judge::Judge;
use crate::room::Room;
use crate::room::invitation::{self, Addresses};
use crate::runner::{Report, Runner};
use crate::state::token::Token;
use crate::state::{Address, Library, Lock, StateDir};
use crate::{devices, embedded, lessons, machine};

/// For the last events to reach their subscribers.
const FAREWELL: Duration = Duration::from_millis(200);

struct Agent {
    name: String,
    host: String,
    guard: Guard,
    hub: HubHandle,
    token: watch::Sender<Token>,
    /// One for each WebSocket.
    seats: Semaphore,
    capacity: Capacity,
    judge: Arc<Judge>,
    is_workshop: bool,
    lessons: Option<PathBuf>,
}

pub(crate) async fn serve(options: ServeOptions) -> Result<Exit> {
    let stop = crate::platform::stop_signal()?;
    crate::platform::survive_file_size_limit()?;
    let capacity = Capacity::secure(options.limits.max_connections.get());
    let is_workshop = options.teaching.workshop;
    lessons::checked(options.teaching.lessons.as_deref())?;
    let state = StateDir::locate(&options.state)?;
    state.create()?;
    let lock = lock(&state).await?;
    let token = state.token_or_new()?;
    if let Some(path) = &options.link_file {
        files::check_output(path, "--link-file")?;
    }
    let tls = Tls::load(&options, &state)?;
    let listener = listener::bind(options.bind(), options.port).await?;
    let address = address(&options, listener.local_addr()?, tls.as_ref().filter(|_| !is_workshop)).await;
    if options.teaching.new_room {
        state.set_room_aside()?;
    }
    let addresses =
        || Ok(Addresses::new(listener.local_addr()?, options.public_url.as_ref().map(|url| url.address.clone())));
    let room =
        is_workshop.then(|| addresses().and_then(|addresses| Room::open(state.clone(), addresses))).transpose()?;
    let library = Library::locate(options.state.state_dir.clone());
    let hub = Hub::start(state.open_store(lock)?, library.clone(), options.limits, room)?;

    let mut own = Join::default();
    (own.name, own.devices) =
        (THIS_MACHINE.into(), if options.no_devices { Vec::new() } else { devices::all(&options.probe) });
    let (runner, reports) = Runner::new(own.devices.clone(), Setup::new(options.probe.python()), library)?;
    let orders = hub.call(|hub| hub.join(String::new(), own)).await?;
    let training = tokio::spawn(train(hub.clone(), runner, orders, reports));

    state.set_address(&address)?;
    info!(address = %listener.local_addr()?, state = ?state.path(), "listening; Ctrl-C stops the agent");
    if !embedded::has_page() {
        warn!("this build has no page; `./dev build` makes one that has");
    }
    if !options.bind().is_loopback() && tls.is_none() {
        warn!("other machines can reach this address, and the token crosses the network in the clear; add --tls");
    }
    announce(&options, &address, &token)?;
    if let Some(desk) = &hub.room.borrow().desk {
        let (mut out, place) = (std::io::stdout(), if options.link_file.is_some() { "in its file" } else { "above" });
        let banner = invitation::banner(desk, out.is_terminal());
        // A script may have read the link and gone.
        let _ =
            writeln!(out, "The teacher's link is {place}. Open it on this machine, and show it to nobody.\n{banner}");
    }

    let agent = Arc::new(Agent {
        name: options.state.name.get(),
        host: machine::id(),
        guard: Guard::new(&options, tls.is_some() && !is_workshop),
        hub,
        token: watch::Sender::new(token),
        seats: Semaphore::new(capacity.websockets),
        capacity,
        judge: Judge::new(options.limits.max_entry_time)?,
        is_workshop,
        lessons: options.teaching.lessons.clone(),
    });
    let routes = Router::new()
        .route("/ws", get(socket::upgrade))
        .route(&format!("/{}", catalogue::FILE), get(page::catalogue))
        .fallback(get(page::file))
        .layer(middleware::from_fn_with_state(Arc::clone(&agent), guard::check))
        .route("/health", get(guard::health))
        .with_state(Arc::clone(&agent));
    let routes = prefix::also_under(options.public_url.as_ref(), routes);
    tokio::select! {
        () = listener::accept(listener, tls, is_workshop, capacity, routes) => {}
        () = agent.hub.clean_up() => {}
        () = keep_house(&agent, &options, &state, &address) => {}
        () = stop => info!("stopping; queued runs go on at the next start"),
    }
    agent.hub.call(Hub::interrupt_own_runs).await;
    agent.hub.call(Hub::settle_room).await;
    training.await?;
    tokio::time::sleep(FAREWELL).await;
    Ok(Exit::Finished)
}

/// Waits a moment, since `digit-derby runs` or an agent that was just killed can hold the lock briefly.
async fn lock(state: &StateDir) -> Result<Lock> {
    for _ in 0..10 {
        if let Some(lock) = state.try_lock()? {
            return Ok(lock);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    None.with_context(|| {
        format!(
            "another agent is using {:?}; `digit-derby link` prints its link, or give this one another --state-dir",
            state.path()
        )
    })
}

async fn address(options: &ServeOptions, listening: SocketAddr, tls: Option<&Tls>) -> Address {
    let (scheme, mut local) = (if tls.is_some() { "https" } else { "http" }, listening);
    let mut named = None;
    if listening.ip().is_unspecified() {
        local.set_ip(if listening.is_ipv4() {
            IpAddr::V4(Ipv4Addr::LOCALHOST)
        } else {
            IpAddr::V6(Ipv6Addr::LOCALHOST)
        });
        // A classroom's network may have no name server, and the teacher's token must not cross it in the clear.
        if let Some(name) = machine::host_name().filter(|_| !options.teaching.workshop)
            && tokio::net::lookup_host((name.as_str(), 0)).await.is_ok()
        {
            named = Some(format!("{scheme}://{name}:{}/", listening.port()));
        }
    }
    let local = format!("{scheme}://{local}/");
    let public = options
        .public_url
        .as_ref()
        .filter(|_| !options.teaching.workshop)
        .map(|url| url.address.clone())
        .or(named)
        .unwrap_or_else(|| local.clone());
    Address {
        public,
        local,
        fingerprint: tls.map(|tls| tls.fingerprint.clone()),
        is_chain: tls.is_some_and(|tls| tls.is_chain),
    }
}

fn announce(options: &ServeOptions, address: &Address, token: &Token) -> Result<()> {
    let link = address.public_link(token.owner()).reveal() + "\n";
    match &options.link_file {
        Some(path) => {
            files::replace(path, Readers::Owner, link.as_bytes()).with_context(|| format!("cannot write {path:?}"))
        }
        None => Ok(std::io::stdout().write_all(link.as_bytes())?),
    }
}

/// Ticks the hub, and takes up a token that `digit-derby link --rotate` has written.
async fn keep_house(agent: &Agent, options: &ServeOptions, state: &StateDir, address: &Address) {
    loop {
        let load = sysinfo::System::load_average().ok().map(|load| load.one / devices::cores().get() as f64);
        agent.hub.call(move |hub| hub.tick(load.map(|load| (100.0 * load).round() / 100.0))).await;
        let state = state.clone();
        if let Ok(Ok(token)) = tokio::task::spawn_blocking(move || state.token()).await
            && token != *agent.token.borrow()
        {
            info!("the token was rotated");
            if let Some(Err(error)) = options.link_file.is_some().then(|| announce(options, address, &token)) {
                warn!("{error:#}");
            }
            agent.token.send_replace(token);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// This machine as one of the hub's nodes.
async fn train(
    hub: HubHandle,
    mut runner: Runner,
    mut orders: mpsc::UnboundedReceiver<Reply>,
    mut reports: mpsc::Receiver<Report>,
) {
    loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Reply::Assign { run, device, spec, paused, .. }) => runner.start(run, &device, spec, paused),
                Some(Reply::Control { run, order, .. }) => runner.control(&run, order),
                Some(Reply::Release { run, .. }) => runner.release(&run),
                Some(_) => {}
                None => return runner.shut_down().await,
            },
            Some(report) = reports.recv() => hub.report(THIS_MACHINE, report).await,
        }
    }
}
