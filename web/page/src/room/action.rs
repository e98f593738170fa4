//! What a teacher or a participant can do in the room.

use derby_protocol::room::Order;

pub(crate) enum RoomAction {
    /// Joins with the code and the nickname that the user typed.
    Join { code: String, nickname: String },
    /// Sends the room's agent an order.
    Order(Order),
    /// Shows or hides the explanation of the certificate warning.
    AskForGpu(bool),
    /// Joins the room's race, for a participant who was not there when it was called.
    JoinRace,
    /// Shows the teacher the room, or with `false` the playground.
    Project(bool),
}
