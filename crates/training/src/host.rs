//! What the training loop asks of whoever runs it.

use derby_protocol::event::Snapshot;
use derby_protocol::wire::Amendment;
use derby_protocol::{ConfusionMatrix, Event};

use crate::Checkpoint;

/// An `Order` tells the loop what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    Continue,
    /// Take a single step, then ask again.
    Step,
    /// Announce a pause, and wait for [`Host::next_order`].
    Pause,
    Stop,
}

/// An `Occasion` is a moment at which the loop can take a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// A new run is about to start. A host that says yes also gets a `part` in the `started` event.
    Start,
    /// A chunk of steps or an evaluation comes next.
    Between {
        /// This is the time since the last checkpoint was stored, or else since the run started or went on.
        seconds_since: f64,
        /// This is about how long the loop will now be unable to stop.
        busy_seconds: f64,
    },
    /// The run stands still. The checkpoint comes before `paused`, and again after each single step and amendment.
    Pause,
    /// `cancelled` comes next.
    Stop,
    /// `finished` comes next.
    End,
}

/// A `Host` receives a run's events, and gives it its orders.
#[expect(async_fn_in_trait, reason = "a run stays on one thread")]
pub trait Host {
    fn emit(&mut self, event: Event);

    /// Says whether to stop. The loop asks during an evaluation, which can be stopped but not paused.
    async fn stopped(&mut self) -> bool;

    /// Gives the order for the next chunk of steps. To pause, answer late: the clocks are stopped meanwhile.
    async fn order(&mut self) -> Order {
        if self.stopped().await { Order::Stop } else { Order::Continue }
    }

    /// Gives the order after [`Order::Pause`]. It answers once there is something else to do.
    async fn next_order(&mut self) -> Order {
        self.order().await
    }

    /// Stores a confusion matrix that is too large for its event, and returns the digest by which to fetch it.
    ///
    /// The `evaluated` event that names the digest comes next. By default the matrix is dropped, and the event has
    /// only its totals.
    fn store_confusion(&mut self, _matrix: &ConfusionMatrix) -> Option<String> {
        None
    }

    /// Returns for how long this process has been frozen in all, if something beside the engine can tell.
    #[doc(hidden)]
    fn frozen_seconds(&self) -> f64 {
        0.0
    }

    /// Returns the least seconds between two calls of [`Host::store_snapshots`], or `None` if it wants no snapshots.
    #[doc(hidden)]
    fn snapshot_period(&self) -> Option<f64> {
        None
    }

    /// Stores the weights of some snapshots, and fills in their digests. The event that names them comes next.
    ///
    /// `weights` has each one's [bytes](derby_spec::Weights::to_bytes), end to end.
    #[doc(hidden)]
    fn store_snapshots(&mut self, _snapshots: &mut [Snapshot], _weights: Vec<u8>) {}

    /// Takes the amendment that has come since the last call, if one has. So that a paused run takes it too,
    /// [`Host::next_order`] is to answer [`Order::Pause`] when one comes.
    #[doc(hidden)]
    fn amendment(&mut self) -> Option<Amendment> {
        None
    }

    /// Says whether to take a checkpoint now. The loop takes none that would equal the last.
    #[doc(hidden)]
    fn wants_checkpoint(&mut self, _occasion: Occasion) -> bool {
        false
    }

    /// Stores a checkpoint, with the clocks stopped. The host has had the events of all that the checkpoint holds.
    #[doc(hidden)]
    fn store_checkpoint(&mut self, _checkpoint: Checkpoint) {}
}
