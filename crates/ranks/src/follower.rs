//! The side of every rank but 0 in a launcher's job.
//!
//! For each run, a follower starts the engine's program on its own host, and relays frames between it and rank 0.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use derby_process::Frame;
use derby_training::EngineError;
use serde::Serialize;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::launcher::Launcher;
use crate::local::{LocalRank, RankProgram};
use crate::message::RankMessage;
use crate::socket::{self, ALONE, ARRIVAL_LIMIT, POLL, SILENT_WAIT, Stream, network_error};

/// A launcher signals all ranks at once. A follower stays this much longer, so that rank 0 can close its run as cancelled.
const STOP_DELAY: Duration = Duration::from_secs(2);

/// Serves rank 0's runs until it is done, or until shortly after `stop` is set.
///
/// Each run starts `program`, and tells rank 0 that this rank has `device`. If rank 0 is late, `notify` gets a message
/// for the user.
pub fn follow(
    launcher: &Launcher,
    program: &(impl RankProgram + Sync),
    device: &impl Serialize,
    stop: &AtomicBool,
    notify: impl FnOnce(&str),
) -> Result<(), EngineError> {
    let rank = launcher.rank;
    let greeting = &json!({"op": "hello", socket::DEVICE_KEY: device});
    let began = Instant::now();
    let stream = reach_rank_0(launcher, stop, notify)?;
    // Rank 0 starts its heartbeat only when all have arrived.
    stream.get_ref().set_read_timeout(Some(POLL)).map_err(network_error)?;
    let may_wait = || began.elapsed() < 2 * ARRIVAL_LIMIT && !stop.load(Ordering::Relaxed);
    while stream.get_ref().peek(&mut [0]).is_err() && may_wait() {}
    let (sender, orders) = mpsc::channel();
    let _connection = Connection::open(stream, move |order| drop(sender.send(order))).map_err(network_error)?;
    thread::scope(|runs| {
        loop {
            let is_stopping = stop.load(Ordering::Relaxed);
            match orders.recv_timeout(if is_stopping { STOP_DELAY } else { POLL }) {
                Ok(RankMessage::Frame(order)) if order.is("dismiss") => return Ok(()),
                Ok(RankMessage::Frame(order)) if order.header()["ranks"].as_u64() > Some(rank as u64) => {
                    let port = order.header()["port"].as_u64().unwrap_or_default() as u16;
                    runs.spawn(move || relay(launcher, port, program, greeting, stop));
                }
                Ok(RankMessage::Gone(cause)) => {
                    return Err(EngineError::new(format!("Rank {rank} lost rank 0. {cause}")));
                }
                Err(_) if is_stopping => return Err(EngineError::new(format!("Rank {rank} was told to stop."))),
                Ok(RankMessage::Frame(_)) | Err(_) => {}
            }
        }
    })
}

fn reach_rank_0(launcher: &Launcher, stop: &AtomicBool, notify: impl FnOnce(&str)) -> Result<Stream, EngineError> {
    let Launcher { name, rank, size, address, port, .. } = launcher;
    let began = Instant::now();
    let mut notify = Some(notify);
    loop {
        let error = match socket::connect(launcher, *port, json!({"op": "hello"})) {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if stop.load(Ordering::Relaxed) {
            return Err(EngineError::new(format!("Rank {rank} was told to stop.")));
        }
        if began.elapsed() > ARRIVAL_LIMIT {
            return Err(EngineError::new(format!(
                "Rank {rank} cannot reach rank 0 at {address}:{port}: {error}. {ALONE} Otherwise check MASTER_ADDR and the firewall."
            )));
        }
        if let Some(notify) = notify.take_if(|_| began.elapsed() > SILENT_WAIT) {
            notify(&format!(
                "This is rank {rank} of {size} under {name}, waiting up to {} s for rank 0 at {address}:{port}. {ALONE}",
                ARRIVAL_LIMIT.as_secs()
            ));
        }
        thread::sleep(5 * POLL);
    }
}

/// Serves the one run that listens on `port`. If this fails before it has a connection, rank 0 reports the rank as missing.
fn relay(
    launcher: &Launcher,
    port: u16,
    program: &impl RankProgram,
    greeting: &Value,
    stop: &AtomicBool,
) -> io::Result<()> {
    enum From {
        Leader(RankMessage),
        Program(RankMessage),
    }
    let (leader_sender, messages) = mpsc::channel();
    let program_sender = leader_sender.clone();
    let stream = socket::connect(launcher, port, greeting.clone())?;
    let leader = Connection::open(stream, move |message| drop(leader_sender.send(From::Leader(message))))?;
    let cause = match LocalRank::start(program, move |message| drop(program_sender.send(From::Program(message)))) {
        Err(error) => error.to_string(),
        Ok(process) => {
            let mut stopped = None;
            loop {
                if stop.load(Ordering::Relaxed) && stopped.get_or_insert_with(Instant::now).elapsed() >= STOP_DELAY {
                    break "It was told to stop.".into();
                }
                match messages.recv_timeout(5 * POLL) {
                    Ok(From::Leader(RankMessage::Frame(request))) if request.is("close") => {
                        process.send(request);
                        process.wait_until_closed();
                        return Ok(());
                    }
                    Ok(From::Leader(RankMessage::Frame(request))) => process.send(request),
                    Ok(From::Leader(RankMessage::Gone(_))) => return Ok(()),
                    Ok(From::Program(RankMessage::Frame(reply))) => leader.send(reply),
                    Ok(From::Program(RankMessage::Gone(cause))) => break cause,
                    Err(_) => {}
                }
            }
        }
    };
    leader.send(Frame::from(json!({"op": "gone", "cause": cause})));
    leader.close();
    Ok(())
}
