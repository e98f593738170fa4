//! What can happen to the race.

use derby_protocol::wire::Control;
use derby_protocol::{Event, EventKind};

use super::charts::ChartOptions;
use super::cpu_workers::CpuWorkers;
use super::restore::SavedLane;
use crate::shell::BrowserEngine;

pub(crate) enum RaceAction {
    /// Ticks or unticks the lane of this name.
    ToggleLane(String),
    ToggleAllAtOnce,
    /// Sets the number of workers of `browser/cpu`.
    ChooseWorkers(CpuWorkers),
    /// Changes how the charts are drawn.
    Plot(ChartOptions),
    Start,
    /// Starts a race that takes one step, and then waits.
    StartStepping,
    Stop,
    /// Pauses, steps or resumes all lanes.
    Control(Control),
    /// Changes the learning rate, from the step that the lane of this name has reached.
    ChangeRate {
        rate: f64,
        watched: String,
    },
    Replay,
    /// A moment of the replay has passed.
    ReplayTick,
    /// Runs an agent's lane that has failed once more.
    RunAgain {
        run: String,
    },
    /// Moves a paused lane to the device of the lane that is named `to`.
    Move {
        run: String,
        to: String,
    },
    CancelMove,
    /// A run's checkpoint after so many steps is in the page's memory, and on its way to the storage.
    Checkpointed {
        run: String,
        step: usize,
        digest: String,
    },
    /// The checkpoint of an agent's run has not arrived.
    CheckpointLost {
        run: String,
        problem: String,
    },
    /// No other tab has the stored race's lanes, and this is what IndexedDB has of them.
    Restored(Vec<SavedLane>),
    /// Another tab has the race's lanes.
    HeldElsewhere,
    Export(Export),
    /// This fraction of what the race with this number needs has arrived.
    Downloading {
        race: usize,
        fraction: f64,
    },
    /// The download is over. `failures` has the engines that lack a file, and why.
    Downloaded {
        race: usize,
        failures: Vec<(BrowserEngine, String)>,
    },
    /// A worker has sent its run's next event.
    WorkerEvent {
        run: String,
        event: Event,
    },
    /// A worker has ended without closing its own run.
    WorkerEnded {
        run: String,
        closing: EventKind,
    },
}

/// A form in which the user can save the race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Export {
    Race,
    Csv,
    Report,
    /// A picture of the chart with this ID.
    Chart(&'static str),
}
