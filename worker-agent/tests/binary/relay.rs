//! A bad network between a client and an agent, both on loopback.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use derby_protocol::AgentLink;

pub(crate) struct Relay {
    /// The agent's link, through the relay.
    pub link: String,
    cuts: Arc<AtomicUsize>,
}

impl Relay {
    /// Cuts each connection after a random number of bytes in either direction, most often in the middle of a message.
    pub(crate) fn start(agent: &AgentLink, seed: u64, bytes: std::ops::Range<u64>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = agent.authority().to_owned();
        let relay = Self {
            link: agent.reveal().replace(&target, &listener.local_addr().unwrap().to_string()),
            cuts: Arc::default(),
        };
        let cuts = Arc::clone(&relay.cuts);
        let mut random = fastrand::Rng::with_seed(seed);
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let budget = random.u64(bytes.clone());
                    let cuts = Arc::clone(&cuts);
                    std::thread::spawn(move || {
                        let spent = io::copy(&mut (&from).take(budget), &mut to).is_ok_and(|copied| copied == budget);
                        cuts.fetch_add(spent.into(), Ordering::Relaxed);
                        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        relay
    }

    pub(crate) fn cuts(&self) -> usize {
        self.cuts.load(Ordering::Relaxed)
    }
}
