//! The ranks of one run, wherever they are.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use derby_process::Frame;
use derby_training::EngineError;
use serde_json::json;

use crate::connection::Connection;
use crate::leader::RemoteRank;
use crate::local::{LocalRank, RankProgram};
use crate::message::RankMessage;

/// When a rank dies, its peers complain of a lost connection. The death is the better message, so it gets this long to show.
const WAIT_FOR_A_DEATH: Duration = Duration::from_secs(1);

/// Ranks have equal work, so one that is this far behind another is frozen. The collectives have the same limit.
const LONGEST_LAG: Duration = Duration::from_secs(300);

struct Rank {
    /// A failure's message starts with this.
    name: String,
    transport: Transport,
}

enum Transport {
    Local(LocalRank),
    Remote(Connection),
}

impl Rank {
    fn send(&self, frame: Arc<Frame>) {
        match &self.transport {
            Transport::Local(process) => process.send(frame),
            Transport::Remote(connection) => connection.send(frame),
        }
    }
}

/// A rank group sends a request to each rank and collects the replies. The first rank that fails, fails the request.
///
/// Ranks are numbered in the order in which they are added. Dropping the group ends them.
pub struct RankGroup {
    ranks: Vec<Rank>,
    sender: Sender<(usize, RankMessage)>,
    messages: Receiver<(usize, RankMessage)>,
    /// A request is unanswered or has failed, so no rank can be trusted to close by itself.
    is_broken: bool,
}

impl Default for RankGroup {
    fn default() -> Self {
        let (sender, messages) = mpsc::channel();
        Self { ranks: Vec::new(), sender, messages, is_broken: false }
    }
}

impl RankGroup {
    /// Starts the next rank on this host. If there are several, a failure calls it by `name`.
    pub fn add_local(&mut self, name: String, program: &impl RankProgram) -> Result<(), EngineError> {
        let process = LocalRank::start(program, self.next_rank_callback())?;
        self.ranks.push(Rank { name, transport: Transport::Local(process) });
        Ok(())
    }

    /// Adds a rank that a launcher has started. A failure calls it by `name`.
    pub fn add_remote(&mut self, name: String, rank: RemoteRank) -> Result<(), EngineError> {
        let connection = Connection::open(rank.stream, self.next_rank_callback())
            .map_err(|error| EngineError::new(format!("{name}: {error}.")))?;
        self.ranks.push(Rank { name, transport: Transport::Remote(connection) });
        Ok(())
    }

    /// Sends the requests to the first ranks, one each, and returns their replies in that order.
    pub fn ask(&mut self, requests: impl IntoIterator<Item = Frame>) -> Result<Vec<Frame>, EngineError> {
        self.exchange(requests.into_iter().map(Arc::new))
    }

    /// Sends one request to every rank, and returns their replies in the order of the ranks.
    pub fn ask_all(&mut self, request: Frame) -> Result<Vec<Frame>, EngineError> {
        self.exchange(std::iter::repeat(Arc::new(request)))
    }

    /// Returns the callback that queues the messages of the rank that is added next.
    fn next_rank_callback(&self) -> impl Fn(RankMessage) + Send + use<> {
        let sender = self.sender.clone();
        let rank = self.ranks.len();
        move |message| drop(sender.send((rank, message)))
    }

    fn exchange(&mut self, requests: impl IntoIterator<Item = Arc<Frame>>) -> Result<Vec<Frame>, EngineError> {
        self.is_broken = true;
        let mut replies = Vec::new();
        for (rank, request) in self.ranks.iter().zip(requests) {
            rank.send(request);
            replies.push(None);
        }
        let mut deadline = None;
        while let Some(awaited) = replies.iter().position(Option::is_none) {
            let Some((rank, message)) = self.receive(deadline) else {
                let cause =
                    format!("It fell {} s behind the other ranks. Check its host and its card.", LONGEST_LAG.as_secs());
                return Err(self.failure(awaited, &cause));
            };
            deadline.get_or_insert(Instant::now() + LONGEST_LAG);
            let reply = match message {
                RankMessage::Frame(reply) => reply,
                RankMessage::Gone(cause) => return Err(self.failure(rank, &cause)),
            };
            if let Some(error) = reply.header()["error"].as_str() {
                return Err(self.first_cause(rank, error));
            }
            if let Some(slot) = replies.get_mut(rank) {
                *slot = Some(reply);
            }
        }
        self.is_broken = false;
        Ok(replies.into_iter().flatten().collect())
    }

    fn receive(&self, deadline: Option<Instant>) -> Option<(usize, RankMessage)> {
        match deadline {
            Some(deadline) => self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => self.messages.recv().ok(),
        }
    }

    /// Returns the death of another rank if one follows soon, and otherwise `rank`'s own `error`.
    fn first_cause(&self, rank: usize, error: &str) -> EngineError {
        let deadline = Instant::now() + if self.ranks.len() > 1 { WAIT_FOR_A_DEATH } else { Duration::ZERO };
        let death = std::iter::from_fn(|| self.receive(Some(deadline))).find_map(|(other, message)| match message {
            RankMessage::Gone(cause) if other != rank => Some(self.failure(other, &cause)),
            RankMessage::Gone(_) | RankMessage::Frame(_) => None,
        });
        death.unwrap_or_else(|| self.failure(rank, error))
    }

    fn failure(&self, rank: usize, cause: &str) -> EngineError {
        match &self.ranks[..] {
            [_] => EngineError::new(cause),
            ranks => EngineError::new(format!("{}: {cause}", ranks[rank].name)),
        }
    }
}

impl Drop for RankGroup {
    fn drop(&mut self) {
        if self.is_broken {
            return;
        }
        for rank in &self.ranks {
            rank.send(Arc::new(json!({"op": "close"}).into()));
        }
        for rank in &self.ranks {
            if let Transport::Local(process) = &rank.transport {
                process.wait_until_closed();
            }
        }
    }
}
