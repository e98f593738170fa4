//! Copies what a convolution's windows cover into the rows of a matrix.

use std::ops::Range;

use derby_graph::Window;

use super::layout::Layout;

/// A convolution's windows. An output pixel's *patch* is its window's inputs, as `[row][column][channel]`.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    pub input: Layout,
    pub output: Layout,
    pub window: Window,
}

impl Patches {
    /// Returns the floats in one patch.
    pub(super) fn length(self) -> usize {
        self.window.size * self.window.size * self.input.shape.channels
    }

    /// Writes the same `part` of each pixel's patch to `matrix`, whose rows start `pitch` apart.
    /// Pixels are counted through the whole batch.
    #[inline(always)]
    pub(super) fn gather(self, x: &[f32], pixels: Range<usize>, part: Range<usize>, pitch: usize, matrix: &mut [f32]) {
        let Window { size, stride, padding } = self.window;
        let (input, depth) = (self.input.shape, self.input.depth);
        let line = input.columns * depth;
        // Without spare channels, a whole row of the window lies in one piece.
        let run = if depth == input.channels { size * depth } else { input.channels };
        let mut first = part.start;
        while first < part.end {
            let length = (run - first % run).min(part.end - first);
            let tap = first / input.channels;
            let (down, across) = (tap / size, tap % size * depth + first % input.channels);
            let mut walk = Walk::new([self.output.shape.rows, self.output.shape.columns], pixels.start);
            for row in matrix.chunks_mut(pitch).take(pixels.len()) {
                let to = &mut row[first - part.start..][..length];
                let [sample, y, column] = walk.advance();
                let y = (y * stride + down).wrapping_sub(padding);
                // These count floats along a padded line.
                let start = column * stride * depth + across;
                let inside = start.max(padding * depth)..(start + length).min(padding * depth + line);
                if y >= input.rows || inside.len() < length {
                    to.fill(0.0);
                }
                if y < input.rows && !inside.is_empty() {
                    let from = &x[(sample * input.rows + y) * line + inside.start - padding * depth..][..inside.len()];
                    to[inside.start - start..][..inside.len()].copy_from_slice(from);
                }
            }
            first += length;
        }
    }
}

/// Goes through a batch's pixels in order, with no division for each.
pub(super) struct Walk {
    grid: [usize; 2],
    at: [usize; 3],
}

impl Walk {
    #[inline(always)]
    pub(super) fn new(grid @ [rows, columns]: [usize; 2], pixel: usize) -> Self {
        Self { grid, at: [pixel / columns / rows, pixel / columns % rows, pixel % columns] }
    }

    /// Returns the next pixel's sample, row and column.
    #[inline(always)]
    pub(super) fn advance(&mut self) -> [usize; 3] {
        let now @ [sample, row, column] = self.at;
        self.at = match self.grid {
            [_, columns] if column + 1 < columns => [sample, row, column + 1],
            [rows, _] if row + 1 < rows => [sample, row + 1, 0],
            _ => [sample + 1, 0, 0],
        };
        now
    }
}
