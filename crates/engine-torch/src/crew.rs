//! The ranks of one run or probe, wherever they are: each gets a request, and the first failure fails all.

use std::io::BufReader;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use derby_training::EngineError;
use serde_json::json;

use crate::frame::Frame;
use crate::link::{Heard, Link};
use crate::process::{Process, Python};

/// When a rank dies, its peers complain of a lost connection. The death itself is the better message.
const WAIT_FOR_A_DEATH: Duration = Duration::from_secs(1);

/// Ranks have equal work, so one that is this far behind another is frozen. The collectives have the same limit.
const LONGEST_LAG: Duration = Duration::from_secs(300);

struct Member {
    /// How a failure names it.
    name: String,
    link: Link,
    /// `None` on another host.
    process: Option<Process>,
}

pub(crate) struct Crew {
    members: Vec<Member>,
    mouth: Sender<(usize, Heard)>,
    inbox: Receiver<(usize, Heard)>,
    /// A request is unanswered or has failed, so no rank can be trusted to close by itself.
    is_broken: bool,
    has_refused: bool,
}

impl Crew {
    pub(crate) fn new() -> Self {
        let (mouth, inbox) = mpsc::channel();
        Self { members: Vec::new(), mouth, inbox, is_broken: false, has_refused: false }
    }

    pub(crate) fn add_process(&mut self, name: String, python: &Python) -> Result<(), EngineError> {
        let (process, link) = Process::start(python, self.ear())?;
        self.members.push(Member { name, link, process: Some(process) });
        Ok(())
    }

    pub(crate) fn add_follower(&mut self, name: String, stream: BufReader<TcpStream>) -> Result<(), EngineError> {
        let link = Link::over_tcp(stream, self.ear()).map_err(|error| EngineError::new(format!("{name}: {error}.")))?;
        self.members.push(Member { name, link, process: None });
        Ok(())
    }

    /// Sends the requests to the first ranks, one each, and returns their replies in that order.
    pub(crate) fn ask(&mut self, requests: impl IntoIterator<Item = Frame>) -> Result<Vec<Frame>, EngineError> {
        self.exchange(requests.into_iter().map(Arc::new), None).map(Option::unwrap_or_default)
    }

    pub(crate) fn ask_all(&mut self, request: Frame) -> Result<Vec<Frame>, EngineError> {
        self.exchange(std::iter::repeat(Arc::new(request)), None).map(Option::unwrap_or_default)
    }

    /// Asks the first rank. `None` if it takes longer than `limit`.
    pub(crate) fn ask_within(&mut self, request: Frame, limit: Duration) -> Result<Option<Frame>, EngineError> {
        Ok(self.exchange([Arc::new(request)], Instant::now().checked_add(limit))?.and_then(|mut replies| replies.pop()))
    }

    /// Whether the latest failure was a rank's own answer, and not its death.
    pub(crate) fn has_refused(&self) -> bool {
        self.has_refused
    }

    /// When the crew is dropped, its ranks will be ended at once, without being asked to close.
    pub(crate) fn abandon(&mut self) {
        self.is_broken = true;
    }

    pub(crate) fn last_words(&self) -> String {
        self.members.iter().flat_map(|member| &member.process).map(Process::last_words).collect()
    }

    fn ear(&self) -> impl Fn(Heard) + Send + 'static {
        let (mouth, rank) = (self.mouth.clone(), self.members.len());
        move |heard| drop(mouth.send((rank, heard)))
    }

    fn exchange(
        &mut self,
        requests: impl IntoIterator<Item = Arc<Frame>>,
        deadline: Option<Instant>,
    ) -> Result<Option<Vec<Frame>>, EngineError> {
        self.is_broken = true;
        let (mut replies, mut lag_deadline) = (Vec::new(), None);
        for (member, request) in self.members.iter().zip(requests) {
            member.link.send(request);
            replies.push(None);
        }
        while replies.iter().any(Option::is_none) {
            let Some((rank, heard)) = self.hear(deadline.or(lag_deadline)) else {
                let frozen = replies.iter().position(Option::is_none).filter(|_| deadline.is_none());
                let cause =
                    format!("It fell {} s behind the other ranks. Check its host and its card.", LONGEST_LAG.as_secs());
                return frozen.map_or(Ok(None), |rank| Err(self.failure(rank, &cause)));
            };
            lag_deadline.get_or_insert(Instant::now() + LONGEST_LAG);
            match heard {
                Heard::Gone(cause) => return Err(self.failure(rank, &cause)),
                Heard::Frame(reply) => match (reply.header["error"].as_str(), replies.get_mut(rank)) {
                    (Some(error), _) => {
                        self.has_refused = true;
                        return Err(self.first_cause(rank, error));
                    }
                    (None, Some(place)) => *place = Some(reply),
                    (None, None) => {}
                },
            }
        }
        self.is_broken = false;
        Ok(replies.into_iter().collect())
    }

    fn hear(&self, deadline: Option<Instant>) -> Option<(usize, Heard)> {
        match deadline {
            Some(deadline) => self.inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => self.inbox.recv().ok(),
        }
    }

    fn first_cause(&self, rank: usize, error: &str) -> EngineError {
        let deadline = Instant::now() + if self.members.len() > 1 { WAIT_FOR_A_DEATH } else { Duration::ZERO };
        let death = std::iter::from_fn(|| self.hear(Some(deadline))).find_map(|(other, heard)| match heard {
            Heard::Gone(cause) if other != rank => Some(self.failure(other, &cause)),
            _ => None,
        });
        death.unwrap_or_else(|| self.failure(rank, error))
    }

    fn failure(&self, rank: usize, cause: &str) -> EngineError {
        match &self.members[..] {
            [_] => EngineError::new(cause),
            members => EngineError::new(format!("{}: {cause}", members[rank].name)),
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.is_broken {
            self.members.iter().for_each(|member| member.link.send(Frame::from(json!({"op": "close"}))));
            self.members.iter().flat_map(|member| &member.process).for_each(Process::let_finish);
        }
    }
}
