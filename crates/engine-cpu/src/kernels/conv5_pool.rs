//! A 5×5 convolution and the 2×2 max pool after it, by Winograd's F(2, 5) along the rows.
//!
//! A window's two outputs in a row take 6 products for each row of the kernel, in place of 10. For each of those six points,
//! the sums of a window's two rows stay in registers, for one *group* of output channels.
#![expect(unsafe_code, reason = "bounds checks would double the inner loop")]

use derby_graph::{Shape, Window};
use derby_training::EngineError;
use fearless_simd::prelude::*;

use super::pool::first_largest;
use super::{apart, has_32_registers, lanes, load, load_unchecked, splat, store, tally, winograd};
use crate::buffer::Buffer;

const POINTS: usize = 6;

/// The kernel's rows and columns.
const SIDE: usize = 5;

/// Floats of one window's transformed inputs, which must stay in the first-level cache.
const MOST_WINDOW_FLOATS: usize = 6 * 1024;

pub(crate) struct Conv5Pool {
    input: Shape,
    pooled: Shape,
    /// The output channels in a group.
    group: usize,
}

/// What one worker needs for one such layer.
pub(crate) struct Scratch {
    /// As `[group][point][input channel][row][output channel of the group]`, with zeros past the last channel.
    weights: Buffer,
    /// The inputs of one column of windows, as `[input channel][row][point][lane]`.
    column: Buffer,
}

impl Conv5Pool {
    /// `input` is padded already.
    pub(crate) fn new(input: Shape, conv: Window, pool: Window, pooled: Shape, lanes: usize) -> Option<Self> {
        let applies = [conv.size, conv.stride, pool.size, pool.stride] == [SIDE, 1, 2, 2];
        let groups: &[usize] = match lanes {
            _ if has_32_registers(lanes) => &[10, 8],
            // V8 would spill sums from a group of five.
            _ if cfg!(target_arch = "wasm32") => &[4],
            _ => &[5, 4],
        };
        let group = *groups.iter().min_by_key(|&&group| pooled.channels.next_multiple_of(group))?;
        let fits = input.channels * (SIDE + 1) * POINTS * lanes <= MOST_WINDOW_FLOATS;
        (applies && fits).then_some(Self { input, pooled, group })
    }

    pub(crate) fn scratch(&self, lanes: usize) -> Result<Scratch, EngineError> {
        let outputs = self.pooled.channels.next_multiple_of(self.group);
        Ok(Scratch {
            weights: Buffer::new(outputs as u64 * (POINTS * self.input.channels * SIDE) as u64)?,
            column: Buffer::new((self.input.channels * self.input.rows * POINTS * lanes) as u64)?,
        })
    }

    /// Before the first tile that sees these parameters.
    pub(crate) fn begin(&self, parameters: &[f32], scratch: &mut Scratch) {
        let (rows, weights) = (self.input.channels * SIDE, &mut scratch.weights[..]);
        let point_floats = rows * self.group;
        for (output, filters) in parameters.chunks_exact(rows * SIDE + 1).enumerate() {
            let start = output / self.group * POINTS * point_floats + output % self.group;
            for (row, taps) in filters.as_chunks().0.iter().enumerate() {
                for (point, weight) in winograd::five_weights(taps).into_iter().enumerate() {
                    weights[start + point * point_floats + row * self.group] = weight;
                }
            }
        }
    }

    /// `labels` are the pool's.
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(
        &self,
        simd: S,
        [parameters, labels, x]: [&[f32]; 3],
        scratch: &mut Scratch,
        [y, winners]: [&mut [f32]; 2],
    ) {
        let [input, output] = [self.input, self.pooled].map(|shape| shape.size() * lanes(simd));
        let labels: [f32; 4] = labels.try_into().expect("a window has four places");
        tally::add([x.len() / input, output, self.input.channels, 2 * SIDE * POINTS]);
        let outputs = y.chunks_exact_mut(output).zip(winners.chunks_exact_mut(output));
        for (x, (y, winners)) in x.chunks_exact(input).zip(outputs) {
            for at in (0..self.pooled.columns).map(|column| column * lanes(simd)) {
                apart!(simd, self.transform(simd, &x[2 * at..], &mut scratch.column));
                let outputs = [&mut y[at..], &mut winners[at..]];
                macro_rules! in_groups_of {
                    ($larger:literal, $smaller:literal) => {
                        match self.group {
                            $larger => {
                                apart!(simd, self.pool::<S, $larger>(simd, parameters, labels, scratch, outputs))
                            }
                            _ => apart!(simd, self.pool::<S, $smaller>(simd, parameters, labels, scratch, outputs)),
                        }
                    };
                }
                if const { has_32_registers(S::f32s::LEN) } { in_groups_of!(10, 8) } else { in_groups_of!(5, 4) }
            }
        }
    }

    /// Transforms the first six pixels of each row.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, x: &[f32], column: &mut [f32]) {
        let lanes = S::f32s::LEN;
        for (index, to) in column.chunks_exact_mut(POINTS * lanes).enumerate() {
            let from = &x[index * self.input.columns * lanes..][..POINTS * lanes];
            let mut line = [splat(simd, 0.0); POINTS];
            for (point, value) in line.iter_mut().enumerate() {
                *value = load(simd, from, point * lanes);
            }
            for (point, &value) in winograd::input(simd, line).iter().enumerate() {
                store(simd, to, point * lanes, value);
            }
        }
    }

    /// Computes one column of windows.
    #[inline(always)]
    fn pool<S: Simd, const GROUP: usize>(
        &self,
        simd: S,
        parameters: &[f32],
        labels: [f32; 4],
        scratch: &Scratch,
        [y, winners]: [&mut [f32]; 2],
    ) {
        let (lanes, channels, pooled) = (S::f32s::LEN, self.input.channels, self.pooled);
        let (column, weights) = (&scratch.column[..], scratch.weights.as_chunks::<GROUP>().0.as_chunks::<SIDE>().0);
        let pitch = self.input.rows * POINTS * lanes;
        assert!(
            GROUP == self.group && column.len() == channels * pitch && 2 * pooled.rows + SIDE <= self.input.rows + 1
        );
        let mut sums = [[[splat(simd, 0.0); 2]; GROUP]; POINTS];
        for row in 0..pooled.rows {
            for (group, weights) in weights.chunks_exact(POINTS * channels).enumerate() {
                for (point, sums) in sums.iter_mut().enumerate() {
                    let inputs = column.as_ptr().wrapping_add((2 * row * POINTS + point) * lanes);
                    // SAFETY: each channel has the window's six rows.
                    *sums = unsafe { multiply(simd, inputs, pitch, &weights[point * channels..][..channels]) };
                }
                for (index, output) in (0..GROUP).zip(group * GROUP..pooled.channels) {
                    let [a, b] = winograd::two_outputs(simd, std::array::from_fn(|point| sums[point][index][0]));
                    let [c, d] = winograd::two_outputs(simd, std::array::from_fn(|point| sums[point][index][1]));
                    let (best, winner) = first_largest(
                        simd,
                        &labels,
                        #[inline(always)]
                        |place| [a, b, c, d][place],
                    );
                    let at = (output * pooled.rows + row) * pooled.columns * lanes;
                    store(simd, y, at, best + parameters[(output + 1) * (SIDE * SIDE * channels + 1) - 1]);
                    store(simd, winners, at, winner);
                }
            }
        }
    }
}

/// Returns one point's sums, as `[output channel][row of the window]`. Each row of inputs serves both rows of the window.
///
/// # Safety
///
/// For each filter, `pitch` apart from `inputs` on, six vectors can be read that lie [`POINTS`] vectors apart.
#[inline(always)]
unsafe fn multiply<S: Simd, const GROUP: usize>(
    simd: S,
    mut inputs: *const f32,
    pitch: usize,
    filters: &[[[f32; GROUP]; SIDE]],
) -> [[S::f32s; 2]; GROUP] {
    let mut sums = [[splat(simd, 0.0); 2]; GROUP];
    for filter in filters {
        // SAFETY: the caller's promise.
        let mut upper = unsafe { load_unchecked(simd, inputs) };
        for (row, weights) in filter.iter().enumerate() {
            // SAFETY: likewise.
            let lower = unsafe { load_unchecked(simd, inputs.add((row + 1) * POINTS * S::f32s::LEN)) };
            for (sums, &weight) in sums.iter_mut().zip(weights) {
                *sums = [splat(simd, weight).mul_add(upper, sums[0]), splat(simd, weight).mul_add(lower, sums[1])];
            }
            upper = lower;
        }
        inputs = inputs.wrapping_add(pitch);
    }
    sums
}
