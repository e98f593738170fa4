//! Batch norm, with the addition and the ReLU that follow it in a residual block:
//!
//! `y = relu((x − mean) · factor + shift + addend)`, where `factor = scale / √(variance + ε)`
//!
//! Its parameters are the scales and then the shifts, and its running statistics the means and then the variances.

use std::ops::Range;

use derby_graph::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM};
use fearless_simd::{dispatch, prelude::*};

use super::sums::ChannelSums;
use super::workers::{Gradient, STREAMED_FLOATS, Workers};
use crate::kernels::norm::Moments;
use crate::kernels::{add_to, load, splat, store};

/// The values' distances from the mean of this many pixels are summed, so that squaring them loses no digits.
const PIVOT_PIXELS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Norm {
    pub depth: usize,
    pub has_addend: bool,
    pub has_relu: bool,
}

/// What normalises each channel at present.
pub(super) struct Statistics {
    /// Of the latest training batch.
    pub moments: Vec<Moments>,
    mean: Vec<f32>,
    inverse_deviation: Vec<f32>,
    factor: Vec<f32>,
    shift: Vec<f32>,
    /// The backward pass takes `offset + slope · (x − mean)` from the gradient.
    offset: Vec<f32>,
    slope: Vec<f32>,
}

impl Statistics {
    pub(super) fn new(depth: usize) -> Self {
        let [mean, inverse_deviation, factor, shift, offset, slope] = std::array::from_fn(|_| vec![0.0; depth]);
        Self { moments: vec![Moments::default(); depth], mean, inverse_deviation, factor, shift, offset, slope }
    }

    fn set(&mut self, channel: usize, [mean, variance]: [f64; 2], parameters: &[f32]) {
        let inverse_deviation = (variance + BATCH_NORM_EPSILON).sqrt().recip();
        self.mean[channel] = mean as f32;
        self.inverse_deviation[channel] = inverse_deviation as f32;
        self.factor[channel] = (f64::from(parameters[channel]) * inverse_deviation) as f32;
        self.shift[channel] = parameters[self.mean.len() + channel];
    }

    pub(super) fn use_running(&mut self, parameters: &[f32], running: &[f32]) {
        let (means, variances) = running.split_at(self.mean.len());
        for (channel, (&mean, &variance)) in means.iter().zip(variances).enumerate() {
            self.set(channel, [mean.into(), variance.into()], parameters);
        }
    }

    /// Normalises by the batch's moments from now on, and moves the running statistics toward them.
    pub(super) fn observe(&mut self, parameters: &[f32], running: &mut [f32]) {
        let depth = self.mean.len();
        for channel in 0..depth {
            let Moments { count, mean, spread } = self.moments[channel];
            self.set(channel, [mean, spread / count], parameters);
            for (at, now) in [(channel, mean), (depth + channel, spread / (count - 1.0))] {
                running[at] += (BATCH_NORM_MOMENTUM * (now - f64::from(running[at]))) as f32;
            }
        }
    }

    /// Prepares the inputs' gradients from the whole batch's gradient of the parameters.
    pub(super) fn observe_gradient(&mut self, gradient: &[f32]) {
        let (scales, shifts) = gradient.split_at(self.mean.len());
        for (channel, Moments { count, .. }) in self.moments.iter().enumerate() {
            self.offset[channel] = (f64::from(shifts[channel]) / count) as f32;
            self.slope[channel] =
                (f64::from(scales[channel]) * f64::from(self.inverse_deviation[channel]) / count) as f32;
        }
    }

    #[inline(always)]
    fn centred<S: Simd>(&self, simd: S, x: &[f32], at: usize, channel: usize) -> S::f32s {
        load(simd, x, at) - load(simd, &self.mean, channel)
    }

    #[inline(always)]
    fn normalised<S: Simd>(&self, simd: S, centred: S::f32s, channel: usize) -> S::f32s {
        centred.mul_add(load(simd, &self.factor, channel), load(simd, &self.shift, channel))
    }
}

impl Norm {
    /// Says whether the backward pass reads the output. Without an addend, it finds ReLU's zeros from the input.
    pub(super) fn keeps_output(self) -> bool {
        self.has_addend && self.has_relu
    }

    /// Takes the moments of these samples.
    pub(super) fn measure(self, workers: &mut Workers, sums: &mut ChannelSums, x: &[f32], statistics: &mut Statistics) {
        let (depth, level) = (self.depth, workers.level);
        let pixels = x.len() / depth;
        let pivots = x.chunks_exact(depth).step_by(pixels.div_ceil(PIVOT_PIXELS) | 1);
        let share = 1.0 / pivots.len() as f32;
        statistics.mean.fill(0.0);
        pivots.for_each(|pixel| statistics.mean.iter_mut().zip(pixel).for_each(|(mean, x)| *mean += x * share));
        let [firsts, seconds] = sums.compute(workers, x.len(), depth, &|range, [firsts, seconds]| {
            dispatch!(level, simd => each_vector(simd, range, depth, #[inline(always)] |at, channel| {
                let distance = statistics.centred(simd, x, at, channel);
                add_to(simd, firsts, channel, distance);
                add_to(simd, seconds, channel, distance * distance);
            }));
        });
        let count = pixels as f64;
        for channel in 0..depth {
            let gap = firsts[channel] / count;
            let mean = f64::from(statistics.mean[channel]) + gap;
            // `clamp` lets NaN through, as `max` would not.
            let variance = (seconds[channel] / count - gap * gap).clamp(0.0, f64::INFINITY);
            statistics.moments[channel] = Moments { count, mean, spread: variance * count };
        }
    }

    pub(super) fn forward(
        self,
        workers: &mut Workers,
        statistics: &Statistics,
        [x, addend]: [&[f32]; 2],
        y: &mut [f32],
    ) {
        let (each, level) = (STREAMED_FLOATS.next_multiple_of(self.depth), workers.level);
        workers.chunks([(y, each)], |chunk, [y], _| {
            let first = chunk * each;
            dispatch!(level, simd => each_vector(simd, first..first + y.len(), self.depth, #[inline(always)] |at, channel| {
                let zero = splat(simd, 0.0);
                let mut value = statistics.normalised(simd, statistics.centred(simd, x, at, channel), channel);
                if self.has_addend {
                    value += load(simd, addend, at);
                }
                store(simd, y, at - first, if self.has_relu { value.simd_lt(zero).select(zero, value) } else { value });
            }));
        });
    }

    /// Sets the parameters' gradient, and prepares `statistics` for the inputs'.
    pub(super) fn parameter_gradient(
        self,
        workers: &mut Workers,
        sums: &mut ChannelSums,
        saved @ [x, ..]: [&[f32]; 3],
        statistics: &mut Statistics,
        gradient: &mut [f32],
    ) {
        let (depth, level) = (self.depth, workers.level);
        let [products, totals] = sums.compute(workers, x.len(), depth, &|range, [products, totals]| {
            dispatch!(level, simd => each_vector(simd, range, depth, #[inline(always)] |at, channel| {
                let [centred, passed] = self.before_relu(simd, statistics, saved, at, channel);
                add_to(simd, products, channel, passed * centred);
                add_to(simd, totals, channel, passed);
            }));
        });
        for channel in 0..depth {
            let inverse_deviation = f64::from(statistics.inverse_deviation[channel]);
            gradient[channel] = (products[channel] * inverse_deviation) as f32;
            gradient[depth + channel] = totals[channel] as f32;
        }
        statistics.observe_gradient(gradient);
    }

    /// Either gradient is empty if it is not needed.
    pub(super) fn input_gradients(
        self,
        workers: &mut Workers,
        statistics: &Statistics,
        saved: [&[f32]; 3],
        [dx, d_addend]: [Gradient; 2],
    ) {
        let (each, level) = (STREAMED_FLOATS.next_multiple_of(self.depth), workers.level);
        let are_begun = [dx.is_begun, d_addend.is_begun];
        workers.chunks([(dx.values, each), (d_addend.values, each)], |chunk, [dx, d_addend], _| {
            let range = chunk * each..saved[0].len().min((chunk + 1) * each);
            dispatch!(level, simd => each_vector(simd, range, self.depth, #[inline(always)] |at, channel| {
                let [centred, passed] = self.before_relu(simd, statistics, saved, at, channel);
                let taken = centred.mul_add(load(simd, &statistics.slope, channel), load(simd, &statistics.offset, channel));
                let value = (passed - taken) * load(simd, &statistics.factor, channel);
                deposit(simd, dx, at - chunk * each, value, are_begun[0]);
                deposit(simd, d_addend, at - chunk * each, passed, are_begun[1]);
            }));
        });
    }

    /// Returns `x − mean`, and the part of `dy` that passes ReLU.
    #[inline(always)]
    fn before_relu<S: Simd>(
        self,
        simd: S,
        statistics: &Statistics,
        [x, y, dy]: [&[f32]; 3],
        at: usize,
        channel: usize,
    ) -> [S::f32s; 2] {
        let zero = splat(simd, 0.0);
        let (centred, dy) = (statistics.centred(simd, x, at, channel), load(simd, dy, at));
        if !self.has_relu {
            return [centred, dy];
        }
        let output = if self.has_addend { load(simd, y, at) } else { statistics.normalised(simd, centred, channel) };
        [centred, output.simd_gt(zero).select(dy, zero)]
    }
}

/// Calls `work` with the place and the first channel of each vector in some whole pixels.
#[inline(always)]
fn each_vector<S: Simd>(_: S, floats: Range<usize>, depth: usize, mut work: impl FnMut(usize, usize)) {
    for pixel in floats.step_by(depth) {
        for panel in 0..depth / (2 * S::f32s::LEN) {
            let channel = panel * 2 * S::f32s::LEN;
            work(pixel + channel, channel);
            work(pixel + channel + S::f32s::LEN, channel + S::f32s::LEN);
        }
    }
}

#[inline(always)]
fn deposit<S: Simd>(simd: S, gradient: &mut [f32], at: usize, value: S::f32s, is_begun: bool) {
    match is_begun {
        _ if gradient.is_empty() => {}
        true => add_to(simd, gradient, at, value),
        false => store(simd, gradient, at, value),
    }
}
