//! One connection to an agent: its hello, requests and replies.

use anyhow::{Context, Result, anyhow, bail};
use derby_protocol::AgentLink;
use derby_protocol::wire::{Hello, Reply, Request, Welcome};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;

use super::dial::{self, PATIENCE};

/// This many parts of a blob are under way at once, so that a distant agent's answers do not set the pace.
pub(super) const PARTS_IN_FLIGHT: usize = 8;

/// A WebSocket to an agent that has accepted its hello.
pub(crate) struct Connection {
    socket: dial::Socket,
    heard: Instant,
}

impl Connection {
    /// Dials an agent, says hello, and returns the connection with the agent's welcome.
    pub(crate) async fn open(link: &AgentLink, hello: Hello) -> Result<(Self, Welcome)> {
        let mut connection = Self { socket: dial::dial(link).await?, heard: Instant::now() };
        connection.send(&Request::Hello(hello)).await?;
        match connection.receive().await? {
            Reply::Welcome(welcome) => Ok((connection, welcome)),
            _ => bail!("{} is not a Digit Derby agent. Check the link", link.address),
        }
    }

    /// Sends a request, and does not wait for its reply.
    pub(crate) async fn send(&mut self, request: &Request) -> Result<()> {
        let sent = timeout(PATIENCE, self.socket.send(Message::text(serde_json::to_string(request)?))).await;
        sent.context("the agent takes no messages")?.map_err(|error| anyhow!("the connection was lost: {error}"))
    }

    /// Returns the next reply other than a heartbeat. A refusal is an error. It is safe to drop the future.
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
        self.await_reply(pick).await
    }

    /// Waits for the first reply from which `pick` makes something.
    pub(super) async fn await_reply<T>(&mut self, pick: impl Fn(Reply) -> Option<T>) -> Result<T> {
        loop {
            if let Some(answer) = pick(self.receive().await?) {
                return Ok(answer);
            }
        }
    }

    /// Sends a request, and waits until the agent has accepted it.
    pub(crate) async fn demand(&mut self, request: &Request) -> Result<()> {
        self.ask(request, |reply| matches!(reply, Reply::Accepted { .. }).then_some(())).await
    }
}
