//! An agent's life: its start, its work by the clock, and its stop.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use derby_protocol::AgentLink;
use derby_protocol::catalogue::Lesson;
use derby_protocol::room::Desk;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tracing::{info, warn};

use super::hub::Hub;
use super::judge::Judge;
use super::lessons::Lessons;
use super::room::Room;
use super::room::invitation::Addresses;
use super::server::{Capacity, Guard, ServerState, Tls, listener, routes};
use super::settings::AgentSettings;
use super::state_dir::{Address, Lock, StateDir};
use super::store::Store;
use super::token::Token;
use super::{embedded, own_node};
use crate::host::files::{self, Readers};
use crate::host::text::printable;
use crate::host::{machine, platform};

/// How long a stopping agent waits for the last events to reach their subscribers.
const FAREWELL: Duration = Duration::from_millis(200);

/// An agent that has its port and its store, and is ready to serve.
pub(crate) struct Agent {
    settings: AgentSettings,
    server: Arc<ServerState>,
    listener: TcpListener,
    tls: Option<Tls>,
    address: Address,
    own_node: JoinHandle<()>,
}

impl Agent {
    /// Takes the state folder and the port, and takes up the queued runs. Connections wait until [`Self::serve_until`].
    pub(crate) async fn start(settings: AgentSettings) -> Result<Self> {
        platform::survive_file_size_limit()?;
        let capacity = Capacity::secure(settings.limits.max_connections.get());
        let catalogue = Lessons::checked(settings.lessons.as_deref())?.catalogue;
        catalogue.warnings.iter().for_each(|warning| warn!("{}", printable(warning)));
        let state = &settings.state;
        files::create_private_folder(state.path())?;
        let lock = lock(state).await?;
        let token = state.token_or_new()?;
        if let Some(path) = &settings.link_file {
            files::check_output(path, "--link-file")?;
        }
        let tls = Tls::load(&settings)?;
        let listener = listener::bind(settings.bind, settings.port).await?;
        let listening = listener.local_addr()?;
        // A workshop's port speaks plain http too, which is what its links use.
        let required_tls = tls.as_ref().filter(|_| !settings.is_workshop);
        let address = address(&settings, listening, required_tls).await;
        let room = settings.is_workshop.then(|| open_room(&settings, listening, &catalogue.lessons)).transpose()?;
        let hub = Hub::start(
            settings.name.clone(),
            Store::open(state, lock)?,
            settings.library.clone(),
            settings.limits,
            room,
        )?;
        let own_node = own_node::start(&hub, &settings).await?;

        state.set_address(&address)?;
        info!(address = %listening, state = ?state.path(), "listening; Ctrl-C stops the agent");
        if embedded::PAGE.is_empty() {
            warn!("this build has no page; `./dev build` makes one that has");
        }
        if !settings.bind.is_loopback() && tls.is_none() {
            warn!("other machines can reach this address, and the token crosses the network in the clear; add --tls");
        }
        write_link_file(&settings, &address, &token)?;
        let server = Arc::new(ServerState {
            name: settings.name.clone(),
            host: machine::id(),
            guard: Arc::new(Guard::new(&settings, required_tls.is_some())),
            hub,
            token: watch::Sender::new(token),
            websockets: Semaphore::new(capacity.websockets),
            capacity,
            judge: Judge::new(settings.limits.max_entry_time)?,
            is_workshop: settings.is_workshop,
            lessons: settings.lessons.clone(),
        });
        Ok(Self { settings, server, listener, tls, address, own_node })
    }

    /// Returns the link that has the owner's token.
    pub(crate) fn owner_link(&self) -> AgentLink {
        self.address.public_link(self.server.token.borrow().owner())
    }

    /// Returns the teacher's part of the room, with its address and join code, if this is a workshop.
    pub(crate) fn desk(&self) -> Option<Desk> {
        self.server.hub.room.borrow().desk.clone()
    }

    /// Serves until `stop` resolves. Then the runs on its own devices write checkpoints, and it waits until they are gone.
    pub(crate) async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { settings, server, listener, tls, address, own_node } = self;
        let routes = routes(Arc::clone(&server), settings.public_url.as_ref());
        tokio::select! {
            () = listener::accept(listener, tls, settings.is_workshop, server.capacity, routes) => {}
            () = server.hub.clean_up() => {}
            () = every_second(&server, &settings, &address) => {}
            () = stop => info!("stopping; unfinished runs go on at the next start"),
        }
        server.hub.call(Hub::interrupt_own_runs).await;
        own_node.await?;
        server.hub.call(Hub::settle_room).await;
        tokio::time::sleep(FAREWELL).await;
        Ok(())
    }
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

fn open_room(settings: &AgentSettings, listening: SocketAddr, lessons: &[Lesson]) -> Result<Room> {
    if settings.wants_new_room {
        settings.state.set_room_aside()?;
    }
    let public = settings.public_url.as_ref().map(|url| url.address.clone());
    Room::open(&settings.state, Addresses::new(listening, public), lessons)
}

/// Works out the addresses by which this machine and others reach the agent.
async fn address(settings: &AgentSettings, listening: SocketAddr, tls: Option<&Tls>) -> Address {
    let scheme = if tls.is_some() { "https" } else { "http" };
    let mut local = listening;
    let mut named = None;
    if listening.ip().is_unspecified() {
        local.set_ip(if listening.is_ipv4() {
            IpAddr::V4(Ipv4Addr::LOCALHOST)
        } else {
            IpAddr::V6(Ipv6Addr::LOCALHOST)
        });
        // A classroom's network may have no name server, and the teacher's token must not cross it in the clear.
        if let Some(name) = machine::host_name().filter(|_| !settings.is_workshop)
            && tokio::net::lookup_host((name.as_str(), 0)).await.is_ok()
        {
            named = Some(format!("{scheme}://{name}:{}/", listening.port()));
        }
    }
    let local = format!("{scheme}://{local}/");
    let public = settings
        .public_url
        .as_ref()
        .filter(|_| !settings.is_workshop)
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

fn write_link_file(settings: &AgentSettings, address: &Address, token: &Token) -> Result<()> {
    let Some(path) = &settings.link_file else { return Ok(()) };
    let link = address.public_link(token.owner()).reveal() + "\n";
    files::replace(path, Readers::Owner, link.as_bytes()).with_context(|| format!("cannot write {path:?}"))
}

/// Ticks the hub, and takes up a token that `digit-derby link --rotate` has written.
async fn every_second(server: &ServerState, settings: &AgentSettings, address: &Address) {
    loop {
        let load = sysinfo::System::load_average().ok().map(|load| load.one / machine::cores().get() as f64);
        server.hub.call(move |hub| hub.tick(load.map(|load| (100.0 * load).round() / 100.0))).await;
        let state = settings.state.clone();
        if let Ok(Ok(token)) = tokio::task::spawn_blocking(move || state.token()).await
            && token != *server.token.borrow()
        {
            info!("the token was rotated");
            if let Err(error) = write_link_file(settings, address, &token) {
                warn!("{error:#}");
            }
            server.token.send_replace(token);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
