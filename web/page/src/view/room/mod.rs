//! A workshop's room, for its teacher and its participants.

mod board;
mod invitation;
mod members;
pub(super) mod participant;
mod race;
pub(super) mod teacher;

use derby_protocol::room::Order;
use yew::prelude::*;

use crate::model::action::Action;
use crate::model::workshop::RoomAction;

fn orders(send: &Callback<Action>) -> Callback<Order> {
    send.reform(|order| Action::Room(RoomAction::Order(order)))
}
