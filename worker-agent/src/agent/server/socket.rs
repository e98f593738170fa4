//! A WebSocket that carries requests and replies.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use derby_protocol::wire::{self, Reason, Refusal, Reply, Request};
use futures_util::{SinkExt, StreamExt, stream};
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

pub(super) const LARGEST_MESSAGE: usize = 1 << 20;
const MOST_PINGS_AT_ONCE: usize = 256;

/// A client that takes nothing for this long is dropped. It loses nothing: it can subscribe again.
const SEND_WITHIN: Duration = Duration::from_secs(30);

/// Why a conversation is over.
pub(super) enum Disconnect {
    Gone,
    Refused(Refusal),
}

impl From<Refusal> for Disconnect {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) fn heartbeat() -> Interval {
    let mut heartbeat = interval(Duration::from_secs(wire::HEARTBEAT_SECONDS));
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    heartbeat
}

pub(super) struct Socket(pub WebSocket);

impl Socket {
    /// Returns the next request, or what is wrong with it.
    pub(super) async fn receive(&mut self) -> Result<Result<Request, Refusal>, Disconnect> {
        let malformed = |message: String| Refusal::new(Reason::Malformed, message);
        // Each ping queues a pong, so a flood from a client that never reads would grow memory.
        for _ in 0..MOST_PINGS_AT_ONCE {
            return match self.0.recv().await.ok_or(Disconnect::Gone)? {
                Ok(Message::Text(text)) => Ok(serde_json::from_str(&text)
                    .map_err(|error| malformed(format!("Not a request: {error:.200}.", error = error.to_string())))),
                Ok(Message::Binary(_)) => Ok(Err(malformed("Send JSON in text messages.".into()))),
                Ok(Message::Ping(_) | Message::Pong(_)) => continue,
                Ok(Message::Close(_)) => Err(Disconnect::Gone),
                Err(error) => match error.into_inner().downcast_ref() {
                    Some(tokio_tungstenite::tungstenite::Error::Capacity(_)) => Err(Refusal::new(
                        Reason::Limit,
                        format!("The message is over the limit of {} MiB.", LARGEST_MESSAGE >> 20),
                    )
                    .into()),
                    _ => Err(Disconnect::Gone),
                },
            };
        }
        Err(Disconnect::Gone)
    }

    pub(super) async fn send(&mut self, reply: &Reply) -> Result<(), Disconnect> {
        self.send_json([serde_json::to_string(reply).expect("a reply has only string keys")]).await
    }

    /// Waits for work that may take longer than the other side waits for a heartbeat.
    pub(super) async fn with_heartbeats<T>(
        &mut self,
        heartbeat: &mut Interval,
        work: impl Future<Output = T>,
    ) -> Result<T, Disconnect> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                _ = heartbeat.tick() => {
                    // The work is seen through, so that it is never left half done.
                    if let Err(disconnect) = self.send(&Reply::Heartbeat).await {
                        work.await;
                        return Err(disconnect);
                    }
                }
            }
        }
    }

    /// Sends several messages in one write.
    pub(super) async fn send_json(&mut self, messages: impl IntoIterator<Item = String>) -> Result<(), Disconnect> {
        let mut messages = stream::iter(messages).map(|json| Ok(Message::text(json)));
        timeout(SEND_WITHIN, self.0.send_all(&mut messages)).await.ok().and_then(Result::ok).ok_or(Disconnect::Gone)
    }

    /// Closes the socket. It lingers, since closing with unread input resets the connection, and the client might never
    /// see the refusal.
    pub(super) async fn close(mut self) {
        let _ = timeout(Duration::from_millis(200), async {
            let _ = self.0.send(Message::Close(None)).await;
            while let Some(Ok(_)) = self.0.recv().await {}
            std::future::pending::<()>().await;
        })
        .await;
    }
}
