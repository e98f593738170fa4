//! How the processes of a launcher's job reach each other. Every connection starts with a greeting that names the job.

use std::io::{self, BufReader, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Duration;

use derby_process::Frame;
use derby_training::EngineError;
use serde_json::Value;

use crate::launcher::Launcher;

/// All ranks get this long to start.
pub(crate) const ARRIVAL_LIMIT: Duration = Duration::from_secs(120);

/// A wait for another rank that lasts longer than this is announced.
pub(crate) const SILENT_WAIT: Duration = Duration::from_secs(3);

/// A loop that waits for two things at once looks at each this often.
pub(crate) const POLL: Duration = Duration::from_millis(20);

/// Messages about a missing rank include this advice.
pub(crate) const ALONE: &str = "If the launcher did not start this command on every rank, add --alone.";

/// A rank's greeting to a run gives its device under this key, which ranks of release 1 use too.
pub(crate) const DEVICE_KEY: &str = "seat";

/// A connection gets this long to open, and as long again to send its greeting.
const GREETING_LIMIT: Duration = Duration::from_secs(5);

const MOST_GREETING_BYTES: u64 = 1 << 16;

pub(crate) type Stream = BufReader<TcpStream>;

/// Listens on rank 0's host.
///
/// A host's own name can resolve to loopback there alone, so a job across hosts listens on every interface.
pub(crate) fn listen(launcher: &Launcher, port: u16) -> io::Result<TcpListener> {
    let mut address = resolve(launcher, port)?;
    if !launcher.is_on_one_host() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() });
    }
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Connects to rank 0's host, and sends `greeting` with this process's job and rank.
pub(crate) fn connect(launcher: &Launcher, port: u16, mut greeting: Value) -> io::Result<Stream> {
    let mut stream = TcpStream::connect_timeout(&resolve(launcher, port)?, GREETING_LIMIT)?;
    greeting["job"] = launcher.job.as_str().into();
    greeting["rank"] = launcher.rank.into();
    Frame::from(greeting).write(&mut stream)?;
    Ok(BufReader::new(stream))
}

/// Returns the next connection and its greeting, if one comes soon and belongs to this job.
pub(crate) fn accept(listener: &TcpListener, launcher: &Launcher) -> Option<(Frame, Stream)> {
    let (stream, _) = listener.accept().inspect_err(|_| thread::sleep(POLL)).ok()?;
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(GREETING_LIMIT))).ok()?;
    let mut stream = BufReader::new(stream);
    let greeting = Frame::read(&mut (&mut stream).take(MOST_GREETING_BYTES), |_| {}).ok()?;
    (greeting.header()["job"] == *launcher.job).then_some((greeting, stream))
}

pub(crate) fn network_error(error: io::Error) -> EngineError {
    EngineError::new(format!("The ranks cannot reach each other: {error}. Check MASTER_ADDR and the firewall."))
}

/// Finds the address of rank 0's host. IPv4 comes first, so that all hosts choose the same family.
fn resolve(launcher: &Launcher, port: u16) -> io::Result<SocketAddr> {
    let addresses = (launcher.address.as_str(), port).to_socket_addrs()?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::ErrorKind::NotFound.into())
}
