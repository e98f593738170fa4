//! A 5×5 convolution and the 2×2 max pool after it, by Winograd's F(2, 5) along the rows.
//!
//! A window's two outputs in a row take 6 products for each row of the kernel, in place of 10. The sums of both rows of a
//! window stay in registers until the largest output is known.
#![expect(unsafe_code, reason = "bounds checks would double the inner loop")]

use derby_graph::{Shape, Window};
use derby_training::EngineError;
use fearless_simd::prelude::*;

use super::pool::first_largest;
use super::{apart, has_32_registers, lanes, load, load_unchecked, splat, store, tally, winograd};
use crate::buffer::Buffer;

const POINTS: usize = 6;

/// The transformed weights of one pair of channels, as `[row][point]`.
const FILTER: usize = 5 * POINTS;

/// Floats of one window's transformed inputs, which must stay in the first-level cache.
const MOST_WINDOW_FLOATS: usize = 6 * 1024;

/// Output channels whose sums are under way together.
const AT_ONCE: usize = if cfg!(target_arch = "wasm32") { 4 } else { 2 };

/// For each of those, its filter for each input channel.
type Filters<'a> = [&'a [[f32; FILTER]]; AT_ONCE];

/// For each of those, as `[row of the window][point]`.
type Sums<S> = [[[<S as Simd>::f32s; POINTS]; 2]; AT_ONCE];

pub(crate) struct Conv5Pool {
    input: Shape,
    pooled: Shape,
    /// For each row of each input channel's filter, the number of its line among a window's transformed inputs.
    lines: Vec<usize>,
}

/// What one worker needs for one such layer.
pub(crate) struct Scratch {
    /// As `[output channel][input channel][row][point]`.
    weights: Buffer,
    /// The inputs of one column of windows, as `[row][channel][point][lane]`.
    column: Buffer,
}

impl Conv5Pool {
    /// `input` is padded already.
    pub(crate) fn new(input: Shape, conv: Window, pool: Window, pooled: Shape, lanes: usize) -> Option<Self> {
        let applies = [conv.size, conv.stride, pool.size, pool.stride] == [5, 1, 2, 2];
        let lines = (0..5 * input.channels).map(|step| step % 5 * input.channels + step / 5);
        (applies && input.channels * 6 * POINTS * lanes <= MOST_WINDOW_FLOATS).then(|| Self {
            input,
            pooled,
            lines: lines.collect(),
        })
    }

    pub(crate) fn scratch(&self, lanes: usize) -> Result<Scratch, EngineError> {
        Ok(Scratch {
            weights: Buffer::new(self.pooled.channels as u64 * (self.input.channels * FILTER) as u64)?,
            column: Buffer::new((self.input.channels * self.input.rows * POINTS * lanes) as u64)?,
        })
    }

    /// Before the first tile that sees these parameters.
    pub(crate) fn begin(&self, parameters: &[f32], scratch: &mut Scratch) {
        let channels = self.input.channels;
        for (from, to) in
            parameters.chunks_exact(25 * channels + 1).zip(scratch.weights.chunks_exact_mut(channels * FILTER))
        {
            from.as_chunks()
                .0
                .iter()
                .zip(to.as_chunks_mut().0)
                .for_each(|(from, to)| *to = winograd::five_weights(from));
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
        tally::add([x.len() / input, output, self.input.channels, 2 * FILTER]);
        for (x, (y, winners)) in
            x.chunks_exact(input).zip(y.chunks_exact_mut(output).zip(winners.chunks_exact_mut(output)))
        {
            for column in 0..self.pooled.columns {
                apart!(simd, self.transform(simd, &x[2 * column * lanes(simd)..], &mut scratch.column));
                let at = column * lanes(simd);
                let outputs = [&mut y[at..], &mut winners[at..]];
                apart!(simd, self.pool_column(simd, parameters, labels, scratch, outputs));
            }
        }
    }

    /// Transforms the first six pixels of each row.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, x: &[f32], column: &mut [f32]) {
        let lanes = S::f32s::LEN;
        for (row, lines) in column.chunks_exact_mut(self.input.channels * POINTS * lanes).enumerate() {
            for (channel, to) in lines.chunks_exact_mut(POINTS * lanes).enumerate() {
                let from = &x[(channel * self.input.rows + row) * self.input.columns * lanes..][..POINTS * lanes];
                let mut line = [splat(simd, 0.0); POINTS];
                for (point, value) in line.iter_mut().enumerate() {
                    *value = load(simd, from, point * lanes);
                }
                for (point, &value) in winograd::input(simd, line).iter().enumerate() {
                    store(simd, to, point * lanes, value);
                }
            }
        }
    }

    /// Takes one column of windows, for a few output channels at a time. Past the last channel, that one is done again.
    #[inline(always)]
    fn pool_column<S: Simd>(
        &self,
        simd: S,
        parameters: &[f32],
        labels: [f32; 4],
        scratch: &Scratch,
        outputs: [&mut [f32]; 2],
    ) {
        let [y, winners] = outputs;
        let (lanes, channels, pooled) = (S::f32s::LEN, self.input.channels, self.pooled);
        let (weights, line) = (scratch.weights.as_chunks::<FILTER>().0, POINTS * lanes);
        for row in 0..pooled.rows {
            let inputs = &scratch.column[2 * row * channels * line..][..6 * channels * line];
            for first in (0..pooled.channels).step_by(AT_ONCE) {
                let outputs: [_; AT_ONCE] = std::array::from_fn(|index| (first + index).min(pooled.channels - 1));
                let filters = outputs.map(|output| &weights[output * channels..][..channels]);
                let mut sums = [[[splat(simd, 0.0); POINTS]; 2]; AT_ONCE];
                if cfg!(target_arch = "wasm32") {
                    self.accumulate_by_steps(simd, inputs, filters, &mut sums);
                } else if const { has_32_registers(S::f32s::LEN) } {
                    accumulate::<S, 0, 6>(simd, inputs, filters, &mut sums);
                } else {
                    accumulate::<S, 0, 3>(simd, inputs, filters, &mut sums);
                    accumulate::<S, 3, 6>(simd, inputs, filters, &mut sums);
                }
                for index in 0..AT_ONCE {
                    let [a, b] = winograd::two_outputs(simd, sums[index][0]);
                    let [c, d] = winograd::two_outputs(simd, sums[index][1]);
                    let (best, winner) = first_largest(
                        simd,
                        &labels,
                        #[inline(always)]
                        |place| [a, b, c, d][place],
                    );
                    let at = (outputs[index] * pooled.rows + row) * pooled.columns * lanes;
                    store(simd, y, at, best + parameters[(outputs[index] + 1) * (25 * channels + 1) - 1]);
                    store(simd, winners, at, winner);
                }
            }
        }
    }

    /// Does what [`accumulate`] does, for one point at a time. V8 keeps all that a loop's body loads in registers at once, so
    /// the body must be short.
    #[inline(always)]
    fn accumulate_by_steps<S: Simd>(&self, simd: S, inputs: &[f32], filters: Filters, sums: &mut Sums<S>) {
        let pitch = self.input.channels * POINTS * S::f32s::LEN;
        assert!(inputs.len() == 6 * pitch && filters.iter().all(|own| 5 * own.len() == self.lines.len()));
        for point in 0..POINTS {
            let mut block = [[splat(simd, 0.0); 2]; AT_ONCE];
            for (step, &line) in self.lines.iter().enumerate() {
                // SAFETY: a line lies within the first five of the six rows, and a filter has a point for each step.
                unsafe {
                    let upper = inputs.as_ptr().add((line * POINTS + point) * S::f32s::LEN);
                    let [upper, lower] = [load_unchecked(simd, upper), load_unchecked(simd, upper.add(pitch))];
                    for (block, filters) in block.iter_mut().zip(filters) {
                        let weight = splat(simd, *filters.as_flattened().get_unchecked(step * POINTS + point));
                        *block = [weight.mul_add(upper, block[0]), weight.mul_add(lower, block[1])];
                    }
                }
            }
            for (sums, block) in sums.iter_mut().zip(block) {
                [sums[0][point], sums[1][point]] = block;
            }
        }
    }
}

/// Adds all terms of the points from `FIRST` to `END` to `sums`.
/// Each of the six rows of `inputs` serves both rows of the window.
#[inline(always)]
fn accumulate<S: Simd, const FIRST: usize, const END: usize>(
    simd: S,
    inputs: &[f32],
    filters: Filters,
    sums: &mut Sums<S>,
) {
    let line = POINTS * S::f32s::LEN;
    let channels = filters[0].len();
    let pitch = channels * line;
    assert!(inputs.len() == 6 * pitch && filters.iter().all(|own| own.len() == channels));
    for channel in 0..channels {
        // Written out, since the sums stay in registers only if every index is a constant.
        macro_rules! for_points {
            ($($point:literal)*) => {$(
                if (FIRST..END).contains(&$point) {
                    let start = inputs.as_ptr().wrapping_add(channel * line + $point * S::f32s::LEN);
                    // SAFETY: each of the six rows has a line for each channel.
                    let mut upper = unsafe { load_unchecked(simd, start) };
                    for row in 0..5 {
                        // SAFETY: likewise.
                        let lower = unsafe { load_unchecked(simd, start.add((row + 1) * pitch)) };
                        for (sums, filters) in sums.iter_mut().zip(filters) {
                            let weight = splat(simd, filters[channel][row * POINTS + $point]);
                            sums[0][$point] = weight.mul_add(upper, sums[0][$point]);
                            sums[1][$point] = weight.mul_add(lower, sums[1][$point]);
                        }
                        upper = lower;
                    }
                }
            )*};
        }
        for_points!(0 1 2 3 4 5);
    }
}
