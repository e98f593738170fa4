//! A border of zeros, so that a convolution needs no edge cases.

use derby_graph::Shape;

pub(crate) struct Pad {
    input: Shape,
    padding: usize,
    lanes: usize,
}

impl Pad {
    pub(crate) fn new(input: Shape, padding: usize, lanes: usize) -> Self {
        Self { input, padding, lanes }
    }

    /// Copies the inside. The border of `y` is zero from the start, and nothing writes to it.
    pub(crate) fn forward(&self, x: &[f32], y: &mut [f32]) {
        for (row, x) in x.chunks_exact(self.input.columns * self.lanes).enumerate() {
            y[self.padded_start(row)..][..x.len()].copy_from_slice(x);
        }
    }

    pub(crate) fn backward(&self, dy: &[f32], dx: &mut [f32]) {
        for (row, dx) in dx.chunks_exact_mut(self.input.columns * self.lanes).enumerate() {
            dx.copy_from_slice(&dy[self.padded_start(row)..][..dx.len()]);
        }
    }

    /// Rows are counted through all channels and tiles.
    fn padded_start(&self, row: usize) -> usize {
        let padded = self.input.padded(self.padding);
        let padded_row = row / self.input.rows * padded.rows + row % self.input.rows + self.padding;
        (padded_row * padded.columns + self.padding) * self.lanes
    }
}
