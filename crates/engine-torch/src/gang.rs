//! The processes that a launcher has started, one for each rank.
//!
//! Rank 0 holds the [`Gang`]; the others [`follow`] it until it dismisses them. For each run, the process with the
//! training loop [`summon`]s them. Each then starts its own Python, and relays frames between the two.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use derby_training::EngineError;
use serde_json::{Value, json};

use crate::frame::Frame;
use crate::link::{Heard, Link};
use crate::process::Process;
use crate::{Launcher, Python, Seat};

/// For all ranks to start.
const ARRIVAL: Duration = Duration::from_secs(120);

/// For ranks that are there to answer a summons.
const ANSWER: Duration = Duration::from_secs(30);

/// A wait for ranks that lasts longer is announced.
const SILENT_WAIT: Duration = Duration::from_secs(3);

const ALONE: &str = "If the launcher did not start this command on every rank, add --alone.";

/// For a connection to say who it is.
const GREETING: Duration = Duration::from_secs(5);

const POLL: Duration = Duration::from_millis(20);

type Stream = BufReader<TcpStream>;

/// Rank 0's hold on the other ranks. Dropping it lets them exit.
pub struct Gang {
    is_over: Arc<AtomicBool>,
    porter: Option<thread::JoinHandle<()>>,
}

impl Gang {
    /// Returns once every rank has arrived.
    pub fn gather(launcher: &Launcher) -> Result<Self, EngineError> {
        Self::gather_with_notice(launcher, |_| {})
    }

    /// Does the same as [`gather`](Self::gather), and gives `notify` a message for the user if ranks are late.
    pub fn gather_with_notice(launcher: &Launcher, notify: impl FnOnce(&str)) -> Result<Self, EngineError> {
        let listener = listen(launcher, launcher.port).map_err(|error| {
            EngineError::new(format!(
                "Rank 0 cannot listen on port {}: {error}. Set another MASTER_PORT.",
                launcher.port
            ))
        })?;
        let arrived = collect(&listener, launcher, launcher.size, ARRIVAL, notify)?;
        // A rank that dies is missed by the run that has it, or by the next summons.
        let links = arrived.into_iter().map(|(_, stream)| Link::over_tcp(stream, drop)).collect::<io::Result<Vec<_>>>();
        let (links, is_over) = (links.map_err(lost)?, Arc::new(AtomicBool::new(false)));
        let (launcher, over) = (launcher.clone(), Arc::clone(&is_over));
        let porter = thread::spawn(move || {
            while !over.load(Ordering::Relaxed) {
                if let Some((summons, _)) = greeting(&listener, &launcher).filter(|(frame, _)| frame.is("summon")) {
                    let summons = Arc::new(summons);
                    links.iter().for_each(|link| link.send(Arc::clone(&summons)));
                }
            }
            for link in links {
                link.send(Frame::from(json!({"op": "dismiss"})));
                link.close();
            }
        });
        Ok(Self { is_over, porter: Some(porter) })
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.porter.take().map(thread::JoinHandle::join);
    }
}

/// On rank 0's host: calls ranks 1 to `ranks − 1` to a run, and returns their seats and connections in that order.
pub(crate) fn summon(launcher: &Launcher, ranks: usize) -> Result<Vec<(Seat, Stream)>, EngineError> {
    let listener = listen(launcher, 0).map_err(lost)?;
    let summons = json!({"op": "summon", "ranks": ranks, "port": listener.local_addr().map_err(lost)?.port()});
    call(launcher, launcher.port, summons).map_err(lost)?;
    let answers = collect(&listener, launcher, ranks, ANSWER, |_| {})?.into_iter();
    answers.map(|(hello, stream)| Ok((Frame::from(hello.header["seat"].clone()).parse()?, stream))).collect()
}

/// Serves rank 0's runs on `seat` until it is done, or until shortly after `stop` is set.
pub fn follow(launcher: &Launcher, python: &Python, seat: &Seat, stop: &AtomicBool) -> Result<(), EngineError> {
    follow_with_notice(launcher, python, seat, stop, |_| {})
}

/// Does the same as [`follow`], and gives `notify` a message for the user if rank 0 is late.
pub fn follow_with_notice(
    launcher: &Launcher,
    python: &Python,
    seat: &Seat,
    stop: &AtomicBool,
    notify: impl FnOnce(&str),
) -> Result<(), EngineError> {
    let began = Instant::now();
    let stream = reach_rank_0(launcher, stop, notify)?;
    let (mouth, orders) = mpsc::channel();
    // Rank 0 starts its heartbeat only when all have arrived.
    stream.get_ref().set_read_timeout(Some(POLL)).map_err(lost)?;
    while stream.get_ref().peek(&mut [0]).is_err() && began.elapsed() < 2 * ARRIVAL && !stop.load(Ordering::Relaxed) {}
    let _link = Link::over_tcp(stream, move |heard| drop(mouth.send(heard))).map_err(lost)?;
    thread::scope(|runs| {
        loop {
            // A launcher signals all ranks at once. Rank 0 gets a moment to close its run as cancelled.
            let is_last = stop.load(Ordering::Relaxed);
            match orders.recv_timeout(if is_last { Duration::from_secs(2) } else { POLL }) {
                Ok(Heard::Frame(order)) if order.is("dismiss") => return Ok(()),
                Ok(Heard::Frame(order)) if order.header["ranks"].as_u64() > Some(launcher.rank as u64) => {
                    let port = order.header["port"].as_u64().unwrap_or_default() as u16;
                    runs.spawn(move || relay(launcher, port, python, seat, stop));
                }
                Ok(Heard::Gone(cause)) => {
                    return Err(EngineError::new(format!("Rank {} lost rank 0. {cause}", launcher.rank)));
                }
                Err(_) if is_last => {
                    return Err(EngineError::new(format!("Rank {} was told to stop.", launcher.rank)));
                }
                _ => {}
            }
        }
    })
}

fn reach_rank_0(launcher: &Launcher, stop: &AtomicBool, notify: impl FnOnce(&str)) -> Result<Stream, EngineError> {
    let Launcher { name, rank, size, address, port, .. } = launcher;
    let began = Instant::now();
    let mut notify = Some(notify);
    loop {
        let error = match call(launcher, *port, json!({"op": "hello"})) {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if stop.load(Ordering::Relaxed) {
            return Err(EngineError::new(format!("Rank {rank} was told to stop.")));
        }
        if began.elapsed() > ARRIVAL {
            return Err(EngineError::new(format!(
                "Rank {rank} cannot reach rank 0 at {address}:{port}: {error}. {ALONE} Otherwise check MASTER_ADDR and the firewall."
            )));
        }
        if let Some(notify) = notify.take_if(|_| began.elapsed() > SILENT_WAIT) {
            notify(&format!(
                "This is rank {rank} of {size} under {name}, waiting up to {} s for rank 0 at {address}:{port}. {ALONE}",
                ARRIVAL.as_secs()
            ));
        }
        thread::sleep(5 * POLL);
    }
}

/// One run. If this fails before it has a connection, rank 0 reports the rank as missing.
fn relay(launcher: &Launcher, port: u16, python: &Python, seat: &Seat, stop: &AtomicBool) -> io::Result<()> {
    enum From {
        Leader(Heard),
        Python(Heard),
    }
    let (mouth, inbox) = mpsc::channel();
    let (stream, other_mouth) = (call(launcher, port, json!({"op": "hello", "seat": seat}))?, mouth.clone());
    let leader = Link::over_tcp(stream, move |heard| drop(other_mouth.send(From::Leader(heard))))?;
    let cause = match Process::start(python, move |heard| drop(mouth.send(From::Python(heard)))) {
        Err(error) => error.to_string(),
        Ok((process, rank)) => {
            let mut stopped = None;
            loop {
                if stop.load(Ordering::Relaxed) && stopped.get_or_insert_with(Instant::now).elapsed().as_secs() >= 2 {
                    break "It was told to stop.".into();
                }
                match inbox.recv_timeout(5 * POLL) {
                    Ok(From::Leader(Heard::Frame(request))) if request.is("close") => {
                        rank.send(request);
                        process.let_finish();
                        return Ok(());
                    }
                    Ok(From::Leader(Heard::Frame(request))) => rank.send(request),
                    Ok(From::Leader(Heard::Gone(_))) => return Ok(()),
                    Ok(From::Python(Heard::Frame(reply))) => leader.send(reply),
                    Ok(From::Python(Heard::Gone(cause))) => break cause,
                    Err(_) => {}
                }
            }
        }
    };
    leader.send(Frame::from(json!({"op": "gone", "cause": cause})));
    leader.close();
    Ok(())
}

fn lost(error: io::Error) -> EngineError {
    EngineError::new(format!("The ranks cannot reach each other: {error}. Check MASTER_ADDR and the firewall."))
}

/// A host's own name can resolve to loopback there alone, so a job across hosts listens on every interface.
fn listen(launcher: &Launcher, port: u16) -> io::Result<TcpListener> {
    let mut address = resolve(launcher, port)?;
    if !launcher.is_on_one_host() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() });
    }
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// IPv4 first, so that all hosts choose the same family.
fn resolve(launcher: &Launcher, port: u16) -> io::Result<SocketAddr> {
    let addresses = (launcher.address.as_str(), port).to_socket_addrs()?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn call(launcher: &Launcher, port: u16, mut greeting: Value) -> io::Result<Stream> {
    let mut stream = TcpStream::connect_timeout(&resolve(launcher, port)?, GREETING)?;
    (greeting["job"], greeting["rank"]) = (launcher.job.as_str().into(), launcher.rank.into());
    Frame::from(greeting).write(&mut stream)?;
    Ok(BufReader::new(stream))
}

/// The next caller's first frame, if one calls soon and belongs to this job.
fn greeting(listener: &TcpListener, launcher: &Launcher) -> Option<(Frame, Stream)> {
    let (stream, _) = listener.accept().inspect_err(|_| thread::sleep(POLL)).ok()?;
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(GREETING))).ok()?;
    let mut stream = BufReader::new(stream);
    let frame = Frame::read(&mut (&mut stream).take(1 << 16), |_| {}).ok()?;
    (frame.header["job"] == *launcher.job).then_some((frame, stream))
}

/// The greetings of ranks 1 to `ranks − 1`, in that order.
fn collect(
    listener: &TcpListener,
    launcher: &Launcher,
    ranks: usize,
    limit: Duration,
    notify: impl FnOnce(&str),
) -> Result<Vec<(Frame, Stream)>, EngineError> {
    let (began, mut arrived) = (Instant::now(), BTreeMap::new());
    let mut notify = Some(notify);
    while let Some(missing) = (1..ranks as u64).find(|rank| !arrived.contains_key(rank)) {
        if began.elapsed() > limit {
            return Err(EngineError::new(format!(
                "Rank {missing} did not reach rank 0 at {} within {} s. {ALONE} Otherwise check the launcher's output, MASTER_ADDR and the firewall.",
                launcher.address,
                limit.as_secs()
            )));
        }
        if let Some(notify) = notify.take_if(|_| began.elapsed() > SILENT_WAIT) {
            notify(&format!(
                "This is rank 0 of {ranks} under {}, waiting up to {} s at {}:{} for rank {missing}; {} of the others have come. {ALONE}",
                launcher.name,
                limit.as_secs(),
                launcher.address,
                launcher.port,
                arrived.len()
            ));
        }
        if let Some((hello, stream)) = greeting(listener, launcher)
            && let Some(rank) = hello.header["rank"].as_u64().filter(|rank| (1..ranks as u64).contains(rank))
        {
            arrived.insert(rank, (hello, stream));
        }
    }
    Ok(arrived.into_values().collect())
}
