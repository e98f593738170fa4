//! A client's dealings with the room: its view of it, and its orders.

use std::sync::Arc;

use derby_protocol::room::{Answer, Order, Room};
use derby_protocol::wire::{Refusal, Reply, Role};
use tokio::sync::watch;

use crate::agent::hub::{Caller, HubHandle};
use crate::agent::judge::Ticket;
use crate::agent::room;

/// The feed that tells a client of the room whenever its part of that changes.
pub(super) struct RoomFeed {
    whole: watch::Receiver<Arc<Room>>,
    caller: Caller,
    shown: Option<Room>,
}

impl RoomFeed {
    pub(super) fn new(hub: &HubHandle, caller: Caller) -> Self {
        let mut whole = hub.room.clone();
        whole.mark_changed();
        Self { whole, caller, shown: None }
    }

    /// Waits for the next change. It never resolves for a guest, or where there is no room.
    pub(super) async fn next(&mut self) -> Result<Reply, Refusal> {
        while self.whole.changed().await.is_ok() {
            let whole = Arc::clone(&self.whole.borrow_and_update());
            let view = match self.caller.role {
                Role::Participant => {
                    room::seen_by(&whole, &room::member_id(&self.caller.client)).ok_or_else(room::Room::removal)?
                }
                Role::Owner if whole.desk.is_some() => Room::clone(&whole),
                _ => break,
            };
            if self.shown.as_ref() != Some(&view) {
                return Ok(Reply::Room(Box::new(self.shown.insert(view).clone())));
            }
        }
        std::future::pending().await
    }
}

pub(super) fn answer(outcome: Result<Answer, Refusal>) -> Reply {
    Reply::RoomAnswer(outcome.unwrap_or_else(|refusal| {
        let mut answer = Answer::default();
        answer.refusal = Some(refusal);
        answer
    }))
}

/// Evaluates an entry's weights, and puts it on the leaderboard.
pub(super) async fn enter(hub: HubHandle, ticket: Ticket, caller: Caller, order: Order) -> Result<Answer, Refusal> {
    let (mut entry, job) = hub.call(move |hub| hub.claim(&caller, order)).await?;
    entry.accuracy = ticket.accuracy(&job).await?;
    let entered = hub.call(move |hub| {
        let message = hub.room()?.enter(entry);
        hub.settle_room();
        message
    });
    let mut answer = Answer::default();
    answer.message = Some(entered.await?);
    Ok(answer)
}
