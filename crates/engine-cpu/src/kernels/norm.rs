//! Batch norm: `y = scale · x̂ + shift`, with `x̂ = (x − mean) / √(variance + ε)`. Parameters are
//! `[channel][scale, shift]`. Only the first `samples` lanes of the tiles count; the rest come out as zero.

use derby_graph::{BATCH_NORM_EPSILON, Shape};
use fearless_simd::prelude::*;

use super::{lanes, splat, sum};

/// Enough about some values to merge their mean and variance with others' without cancellation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub spread: f64,
}

impl Moments {
    pub(crate) fn merge(self, other: Self) -> Self {
        if other.count == 0.0 {
            return self;
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        Self {
            count,
            mean: self.mean + gap * other.count / count,
            spread: self.spread + other.spread + gap * gap * self.count * other.count / count,
        }
    }
}

/// What normalises one channel.
#[derive(Clone, Copy, Default)]
pub(crate) struct Statistics {
    mean: f32,
    inverse_deviation: f32,
    /// The batch's means of `dy · x̂` and of `dy`, for the backward pass.
    pub gradient_means: [f32; 2],
}

impl Statistics {
    pub(crate) fn new(mean: f64, variance: f64) -> Self {
        Self {
            mean: mean as f32,
            inverse_deviation: (variance + BATCH_NORM_EPSILON).sqrt().recip() as f32,
            ..Self::default()
        }
    }

    #[inline(always)]
    fn normalise<S: Simd>(&self, simd: S, x: &[f32]) -> S::f32s {
        (S::f32s::from_slice(simd, x) - splat(simd, self.mean)) * splat(simd, self.inverse_deviation)
    }
}

pub(crate) struct Norm {
    pub shape: Shape,
}

impl Norm {
    /// Each channel of each tile in turn: the channel, how many of the lanes hold samples, and where it lies.
    #[inline(always)]
    fn planes(&self, lanes: usize, samples: usize) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
        let (channels, plane) = (self.shape.channels, self.shape.area() * lanes);
        (0..samples.div_ceil(lanes) * channels)
            .map(move |i| (i % channels, (samples - i / channels * lanes).min(lanes), i * plane..(i + 1) * plane))
    }

    #[inline(always)]
    pub(crate) fn measure<S: Simd>(&self, simd: S, samples: usize, x: &[f32], moments: &mut [Moments]) {
        moments.fill(Moments::default());
        for (channel, used, plane) in self.planes(lanes(simd), samples) {
            let (x, count) = (&x[plane], (used * self.shape.area()) as f32);
            let mean = first_lanes(simd, used, sum(simd, x)).reduce_sum() / count;
            let mut spread = splat(simd, 0.0);
            for x in x.chunks_exact(lanes(simd)) {
                let distance = S::f32s::from_slice(simd, x) - splat(simd, mean);
                spread = distance.mul_add(distance, spread);
            }
            let spread = first_lanes(simd, used, spread).reduce_sum();
            moments[channel] =
                moments[channel].merge(Moments { count: count.into(), mean: mean.into(), spread: spread.into() });
        }
    }

    #[inline(always)]
    pub(crate) fn forward<S: Simd>(
        &self,
        simd: S,
        samples: usize,
        parameters: &[f32],
        statistics: &[Statistics],
        x: &[f32],
        y: &mut [f32],
    ) {
        for (channel, used, plane) in self.planes(lanes(simd), samples) {
            let (scale, shift) = (splat(simd, parameters[2 * channel]), splat(simd, parameters[2 * channel + 1]));
            let statistics = statistics[channel];
            for (x, y) in x[plane.clone()].chunks_exact(lanes(simd)).zip(y[plane].chunks_exact_mut(lanes(simd))) {
                first_lanes(simd, used, statistics.normalise(simd, x).mul_add(scale, shift)).store_slice(y);
            }
        }
    }

    /// `gradient[channel] += [Σ dy · x̂, Σ dy]`
    #[inline(always)]
    pub(crate) fn parameter_gradient<S: Simd>(
        &self,
        simd: S,
        samples: usize,
        statistics: &[Statistics],
        x: &[f32],
        dy: &[f32],
        gradient: &mut [f32],
    ) {
        for (channel, _, plane) in self.planes(lanes(simd), samples) {
            let (statistics, dy, mut scale) = (statistics[channel], &dy[plane.clone()], splat(simd, 0.0));
            for (x, dy) in x[plane].chunks_exact(lanes(simd)).zip(dy.chunks_exact(lanes(simd))) {
                scale = statistics.normalise(simd, x).mul_add(S::f32s::from_slice(simd, dy), scale);
            }
            gradient[2 * channel] += scale.reduce_sum();
            gradient[2 * channel + 1] += sum(simd, dy).reduce_sum();
        }
    }

    /// `dx = scale / √(variance + ε) · (dy − mean(dy) − x̂ · mean(dy · x̂))`, in place.
    #[inline(always)]
    pub(crate) fn input_gradient<S: Simd>(
        &self,
        simd: S,
        samples: usize,
        parameters: &[f32],
        statistics: &[Statistics],
        x: &[f32],
        gradient: &mut [f32],
    ) {
        for (channel, used, plane) in self.planes(lanes(simd), samples) {
            let statistics = statistics[channel];
            let factor = splat(simd, parameters[2 * channel] * statistics.inverse_deviation);
            let (along, mean) = (splat(simd, statistics.gradient_means[0]), splat(simd, statistics.gradient_means[1]));
            for (x, dy) in x[plane.clone()].chunks_exact(lanes(simd)).zip(gradient[plane].chunks_exact_mut(lanes(simd)))
            {
                let dx = (S::f32s::from_slice(simd, dy) - mean - statistics.normalise(simd, x) * along) * factor;
                first_lanes(simd, used, dx).store_slice(dy);
            }
        }
    }
}

/// Zeroes the lanes from `used` on.
#[inline(always)]
fn first_lanes<S: Simd>(simd: S, used: usize, vector: S::f32s) -> S::f32s {
    S::f32s::from_fn(simd, |lane| lane as f32).simd_lt(splat(simd, used as f32)).select(vector, splat(simd, 0.0))
}
