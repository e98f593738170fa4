//! What flows between operations.

use std::fmt;

use serde::Serialize;

/// The extent of one sample's values, which lie in the order `[channel, row, column]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shape {
    pub channels: usize,
    pub rows: usize,
    pub columns: usize,
    /// Whether this is a list of features, each a channel of one row and one column, and not an image.
    pub is_flat: bool,
}

impl Shape {
    pub fn image(channels: usize, rows: usize, columns: usize) -> Self {
        Self { channels, rows, columns, is_flat: false }
    }

    pub fn flat(features: usize) -> Self {
        Self { channels: features, rows: 1, columns: 1, is_flat: true }
    }

    /// Returns the number of values in one channel.
    pub fn area(self) -> usize {
        self.rows * self.columns
    }

    /// Returns the number of values in all channels.
    pub fn size(self) -> usize {
        self.channels * self.area()
    }

    /// Returns the shape of this image with a border on every side.
    pub fn padded(self, padding: usize) -> Self {
        Self::image(self.channels, self.rows + 2 * padding, self.columns + 2 * padding)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { channels, rows, columns, is_flat } = self;
        if *is_flat { write!(f, "{channels}") } else { write!(f, "{channels}×{rows}×{columns}") }
    }
}

/// The graph's input, or one operation's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Value {
    /// The input is number 0, and the output of the operation at index `i` is number `i + 1`.
    pub number: usize,
    pub shape: Shape,
}
