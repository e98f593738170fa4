//! A border of zeros, so that a convolution needs no edge cases.

use derby_spec::Shape;

pub(crate) struct Pad {
    side: usize,
    padding: usize,
    lanes: usize,
}

impl Pad {
    pub(crate) fn new(input: Shape, padding: usize, lanes: usize) -> Self {
        Self { side: input.side(), padding, lanes }
    }

    /// Copies the inside. The border of `y` is zero from the start, and nothing writes to it.
    pub(crate) fn forward(&self, x: &[f32], y: &mut [f32]) {
        for (row, x) in x.chunks_exact(self.side * self.lanes).enumerate() {
            y[self.padded_start(row)..][..x.len()].copy_from_slice(x);
        }
    }

    pub(crate) fn backward(&self, dy: &[f32], dx: &mut [f32]) {
        for (row, dx) in dx.chunks_exact_mut(self.side * self.lanes).enumerate() {
            dx.copy_from_slice(&dy[self.padded_start(row)..][..dx.len()]);
        }
    }

    /// Rows are counted through all channels and tiles.
    fn padded_start(&self, row: usize) -> usize {
        let padded = self.side + 2 * self.padding;
        ((row / self.side * padded + row % self.side + self.padding) * padded + self.padding) * self.lanes
    }
}
