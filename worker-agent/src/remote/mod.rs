//! The native client of an agent.

mod blobs;
mod dial;
mod trust;

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use derby_protocol::AgentLink;
use derby_protocol::wire::{Hello, Reason, Refusal, Reply, Request, Welcome};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;

pub(crate) use self::blobs::{Assignment, Fetcher};
use crate::exit::BadInput;

/// For connecting, for a send, and for the agent's next heartbeat.
const PATIENCE: Duration = Duration::from_secs(15);

/// A link, or `@FILE` for the link in a file, which keeps the token out of `ps`.
pub(crate) fn read_link(argument: &str) -> Result<AgentLink, BadInput> {
    let Some(path) = argument.strip_prefix('@') else {
        return argument.parse().map_err(|error| BadInput(format!("{error}")));
    };
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut bytes));
    read.map_err(|error| BadInput(format!("cannot read the link in {path:?}: {error}")))?;
    // The file may be the agent's whole output.
    let text = crate::input::text(&bytes);
    let link = text.split_whitespace().find(|word| word.contains("token=")).unwrap_or(&text);
    link.parse().map_err(|error| BadInput(format!("{path}: {error}")))
}

/// Whether dialling again could go better.
pub(crate) fn may_pass(error: &anyhow::Error) -> bool {
    let lasting = |refusal: &Refusal| !matches!(refusal.reason, Reason::Busy | Reason::Conflict);
    !error.is::<BadInput>() && !error.downcast_ref().is_some_and(lasting)
}

/// Waits that double up to a limit, spread out so that many nodes don't return at once.
pub(crate) struct BackOff(Duration);

impl BackOff {
    pub(crate) fn new() -> Self {
        Self(Duration::from_millis(250))
    }

    pub(crate) async fn wait(&mut self) {
        let spread = 0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 2.0;
        tokio::time::sleep(self.0.mul_f64(spread)).await;
        self.0 = (2 * self.0).min(Duration::from_secs(10));
    }
}

pub(crate) struct Connection {
    socket: dial::Socket,
    heard: Instant,
}

impl Connection {
    pub(crate) async fn open(link: &AgentLink, hello: Hello) -> Result<(Self, Welcome)> {
        let mut connection = Self { socket: dial::dial(link).await?, heard: Instant::now() };
        connection.send(&Request::Hello(hello)).await?;
        match connection.receive().await? {
            Reply::Welcome(welcome) => Ok((connection, welcome)),
            _ => bail!("{} is not a Digit Derby agent. Check the link", link.address),
        }
    }

    pub(crate) async fn send(&mut self, request: &Request) -> Result<()> {
        let sent = timeout(PATIENCE, self.socket.send(Message::text(serde_json::to_string(request)?))).await;
        sent.context("the agent takes no messages")?.map_err(|error| anyhow!("the connection was lost: {error}"))
    }

    /// The next reply other than a heartbeat. A refusal is an error. It is safe to drop the future.
    pub(crate) async fn receive(&mut self) -> Result<Reply> {
        loop {
            let message =
                timeout_at(self.heard + PATIENCE, self.socket.next()).await.context("the agent has gone silent")?;
            let message = message
                .context("the agent closed the connection")?
                .map_err(|error| anyhow!("the connection was lost: {error}"))?;
            self.heard = Instant::now();
            let Message::Text(text) = message else { continue };
            match serde_json::from_str(&text).context("the agent sent a broken message")? {
                Reply::Heartbeat => {}
                Reply::Refused(refusal) => return Err(refusal.into()),
                reply => return Ok(reply),
            }
        }
    }

    /// Sends a request, and waits for the first reply from which `pick` makes something.
    pub(crate) async fn ask<T>(&mut self, request: &Request, pick: impl Fn(Reply) -> Option<T>) -> Result<T> {
        self.send(request).await?;
        loop {
            if let Some(answer) = pick(self.receive().await?) {
                return Ok(answer);
            }
        }
    }

    pub(crate) async fn demand(&mut self, request: &Request) -> Result<()> {
        self.ask(request, |reply| matches!(reply, Reply::Accepted { .. }).then_some(())).await
    }
}
