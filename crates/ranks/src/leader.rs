//! Rank 0's side of a launcher's job.
//!
//! The process that the launcher has started keeps a connection to every other rank for as long as the job lasts. A
//! run is a child of that process. It listens on a port of its own, and asks its parent to `summon` the ranks there.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use derby_process::Frame;
use derby_training::EngineError;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::connection::Connection;
use crate::launcher::Launcher;
use crate::socket::{self, ALONE, ARRIVAL_LIMIT, SILENT_WAIT, Stream, network_error};

/// Ranks that have arrived get this long to join a run.
const JOIN_LIMIT: Duration = Duration::from_secs(30);

/// This is rank 0's hold on the other ranks of its job. Dropping it lets them exit.
pub struct LaunchedRanks {
    is_over: Arc<AtomicBool>,
    forwarder: Option<JoinHandle<()>>,
}

/// This is a launcher's rank that has joined a run, and waits to be added to the run's [`RankGroup`](crate::RankGroup).
pub struct RemoteRank {
    pub(crate) stream: Stream,
}

impl LaunchedRanks {
    /// Waits until every rank has arrived. If some are late, `notify` gets a message for the user.
    pub fn gather(launcher: &Launcher, notify: impl FnOnce(&str)) -> Result<Self, EngineError> {
        let port = launcher.port;
        let listener = socket::listen(launcher, port).map_err(|error| {
            EngineError::new(format!("Rank 0 cannot listen on port {port}: {error}. Set another MASTER_PORT."))
        })?;
        let arrived = accept_ranks(&listener, launcher, launcher.size, ARRIVAL_LIMIT, notify)?;
        // A rank that dies is missed by the run that has it, or by the next one.
        let connections = arrived.into_iter().map(|(_, stream)| Connection::open(stream, drop));
        let connections = connections.collect::<io::Result<_>>().map_err(network_error)?;
        let is_over = Arc::new(AtomicBool::new(false));
        let forwarder = thread::spawn({
            let launcher = launcher.clone();
            let is_over = Arc::clone(&is_over);
            move || forward_summonses(&listener, &launcher, connections, &is_over)
        });
        Ok(Self { is_over, forwarder: Some(forwarder) })
    }
}

impl Drop for LaunchedRanks {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.forwarder.take().map(JoinHandle::join);
    }
}

/// Calls ranks 1 to `ranks − 1` to a run on rank 0's host, and returns them in that order.
///
/// Each comes with the device that it gave to [`follow`](crate::follow).
pub fn summon<D: DeserializeOwned>(launcher: &Launcher, ranks: usize) -> Result<Vec<(D, RemoteRank)>, EngineError> {
    let listener = socket::listen(launcher, 0).map_err(network_error)?;
    let port = listener.local_addr().map_err(network_error)?.port();
    socket::connect(launcher, launcher.port, json!({"op": "summon", "ranks": ranks, "port": port}))
        .map_err(network_error)?;
    let with_device = |(greeting, stream): (Frame, Stream)| match D::deserialize(&greeting.header()[socket::DEVICE_KEY])
    {
        Ok(device) => Ok((device, RemoteRank { stream })),
        Err(error) => Err(EngineError::new(format!("A rank sent a broken reply: {error}."))),
    };
    accept_ranks(&listener, launcher, ranks, JOIN_LIMIT, |_| {})?.into_iter().map(with_device).collect()
}

/// Passes each run's `summon` on to all ranks until the job is over, and then dismisses them.
fn forward_summonses(listener: &TcpListener, launcher: &Launcher, connections: Vec<Connection>, is_over: &AtomicBool) {
    while !is_over.load(Ordering::Relaxed) {
        if let Some((summons, _)) = socket::accept(listener, launcher).filter(|(frame, _)| frame.is("summon")) {
            let summons = Arc::new(summons);
            connections.iter().for_each(|connection| connection.send(Arc::clone(&summons)));
        }
    }
    for connection in connections {
        connection.send(Frame::from(json!({"op": "dismiss"})));
        connection.close();
    }
}

/// Returns the greetings and connections of ranks 1 to `ranks − 1`, in that order.
fn accept_ranks(
    listener: &TcpListener,
    launcher: &Launcher,
    ranks: usize,
    limit: Duration,
    notify: impl FnOnce(&str),
) -> Result<Vec<(Frame, Stream)>, EngineError> {
    let Launcher { name, address, port, .. } = launcher;
    let began = Instant::now();
    let mut arrived = BTreeMap::new();
    let mut notify = Some(notify);
    while let Some(missing) = (1..ranks as u64).find(|rank| !arrived.contains_key(rank)) {
        if began.elapsed() > limit {
            return Err(EngineError::new(format!(
                "Rank {missing} did not reach rank 0 at {address} within {} s. {ALONE} Otherwise check the launcher's output, MASTER_ADDR and the firewall.",
                limit.as_secs()
            )));
        }
        if let Some(notify) = notify.take_if(|_| began.elapsed() > SILENT_WAIT) {
            notify(&format!(
                "This is rank 0 of {ranks} under {name}, waiting up to {} s at {address}:{port} for rank {missing}; {} of the others have come. {ALONE}",
                limit.as_secs(),
                arrived.len()
            ));
        }
        if let Some((greeting, stream)) = socket::accept(listener, launcher)
            && let Some(rank) = greeting.header()["rank"].as_u64().filter(|rank| (1..ranks as u64).contains(rank))
        {
            arrived.insert(rank, (greeting, stream));
        }
    }
    Ok(arrived.into_values().collect())
}
