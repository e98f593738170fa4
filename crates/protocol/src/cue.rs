//! What keeps the two halves of a split product in step: a cue to each device, and its answer.

use serde::{Deserialize, Serialize};

/// Tells one device of a split what to do next. It answers each cue but the last with a `measured` event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cue {
    /// Cues count from 0, so that one that comes twice is carried out once.
    pub number: usize,
    pub task: Task,
    /// This is the number of rows and columns of the whole product.
    pub side: usize,
    /// The device's share of the product starts at this row.
    pub first_row: usize,
    pub rows: usize,
}

impl Cue {
    /// A device takes no more cues than this.
    pub const MOST: usize = 128;

    /// A device takes no larger product.
    pub const LARGEST_SIDE: usize = 4096;

    /// A device gives up on its partner after so many seconds without a cue.
    pub const PATIENCE_SECONDS: u32 = 120;

    /// Tells whether it is within the limits, and cuts the product where every engine can.
    pub fn is_valid(&self) -> bool {
        let sizes = [self.side, self.first_row, self.rows];
        sizes.iter().all(|&size| size <= Self::LARGEST_SIDE && size.is_multiple_of(4))
            && self.first_row + self.rows <= self.side
            && self.number < Self::MOST
    }
}

/// Names what a cue asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// The device loads its rows and times them, so that a side can be chosen.
    Probe,
    /// It loads its rows, and warms up.
    Load,
    /// It computes its rows once, on the clock.
    Time,
    /// It checks the rows that it computed last.
    Check,
    End,
}

/// Answers a cue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    #[serde(flatten)]
    pub cue: Cue,
    /// This is when the work began, in seconds since 1970 on the device's host.
    pub time: f64,
    #[serde(flatten)]
    pub timing: Timing,
}

/// Holds the times of one product's stages. The copies are `None` if the device makes them inside the product.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// This is the time to copy the device's rows of the left matrix, and all of the right one.
    pub send_seconds: Option<f64>,
    pub multiply_seconds: f64,
    /// This is the time to copy its rows of the product back.
    pub fetch_seconds: Option<f64>,
}

impl Timing {
    /// These are the times of a device that had nothing to do.
    pub const IDLE: Self = Self::new(0.0, 0.0, 0.0);

    /// Makes the times of a device that can tell its stages apart.
    pub const fn new(send: f64, multiply: f64, fetch: f64) -> Self {
        Self { send_seconds: Some(send), multiply_seconds: multiply, fetch_seconds: Some(fetch) }
    }

    /// Returns the time of the copies there and back.
    pub fn copy_seconds(&self) -> Option<f64> {
        Some(self.send_seconds? + self.fetch_seconds?)
    }

    /// Returns the time of all stages.
    pub fn seconds(&self) -> f64 {
        self.multiply_seconds + self.copy_seconds().unwrap_or_default()
    }
}
