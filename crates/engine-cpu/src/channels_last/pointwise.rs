//! The stages in which an output depends on one value of each input.

use derby_graph::Dropout;
use fearless_simd::dispatch;

use super::layout::Layout;
use super::workers::{Gradient, STREAMED_FLOATS, Workers};
use crate::kernels::activation::Activation;
use crate::kernels::gelu;

#[derive(Clone, Copy)]
pub(super) enum Pointwise {
    Activation(Activation),
    Gelu,
    Dropout(Dropout, Layout),
    /// Its backward pass is this for each of the two inputs.
    Add,
}

/// What dropout's masks follow from.
#[derive(Clone, Copy)]
pub(super) struct Draws {
    pub step: usize,
    /// The first sample's place in the batch, of which a replica has only a part.
    pub first_place: usize,
}

impl Pointwise {
    /// `draws` is `None` in evaluation. Only an addition reads `addend`.
    pub(super) fn forward(self, workers: &mut Workers, draws: Option<Draws>, [x, addend]: [&[f32]; 2], y: &mut [f32]) {
        let (each, level) = (self.task_floats(), workers.level);
        workers.chunks([(y, each)], |chunk, [y], _| {
            let x = &x[chunk * each..][..y.len()];
            y.copy_from_slice(x);
            match self {
                Self::Activation(activation) => dispatch!(level, simd => activation.forward(simd, y)),
                Self::Gelu => dispatch!(level, simd => gelu::forward(simd, x, y)),
                Self::Dropout(dropout, layout) => {
                    draws.into_iter().for_each(|draws| mask(dropout, layout, draws, chunk, y))
                }
                Self::Add => add(y, &addend[chunk * each..]),
            }
        });
    }

    /// `saved` is an activation's output, or GELU's input.
    pub(super) fn backward(self, workers: &mut Workers, draws: Draws, saved: &[f32], dy: &mut [f32], dx: Gradient) {
        let (each, level) = (self.task_floats(), workers.level);
        let is_begun = dx.is_begun;
        workers.chunks([(dy, each), (dx.values, each)], |chunk, [dy, dx], _| {
            match self {
                Self::Activation(activation) => {
                    dispatch!(level, simd => activation.backward(simd, &saved[chunk * each..], dy))
                }
                Self::Gelu => dispatch!(level, simd => gelu::backward(simd, &saved[chunk * each..], dy)),
                Self::Dropout(dropout, layout) => mask(dropout, layout, draws, chunk, dy),
                Self::Add => {}
            }
            if is_begun { add(dx, dy) } else { dx.copy_from_slice(dy) }
        });
    }

    fn task_floats(self) -> usize {
        match self {
            Self::Dropout(_, layout) => layout.size(),
            Self::Activation(_) | Self::Gelu | Self::Add => STREAMED_FLOATS,
        }
    }
}

pub(super) fn add(totals: &mut [f32], terms: &[f32]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}

/// Applies dropout to one sample. Its draws are in the spec's order of values, and their indices wrap.
fn mask(dropout: Dropout, layout: Layout, draws: Draws, sample: usize, values: &mut [f32]) {
    let (mask, sample) = (dropout.mask(draws.step), draws.first_place + sample);
    let channel_draws = (layout.shape.area() / dropout.span(layout.shape)) as u32;
    let first = (sample as u32).wrapping_mul(layout.shape.channels as u32 * channel_draws);
    for (pixel, values) in values.chunks_exact_mut(layout.depth).enumerate() {
        let first = first.wrapping_add(pixel as u32 % channel_draws);
        for (channel, value) in values[..layout.shape.channels].iter_mut().enumerate() {
            *value *= mask.factor(first.wrapping_add(channel as u32 * channel_draws));
        }
    }
}

/// Puts each sample's values into the spec's order.
pub(super) fn flatten(workers: &mut Workers, [input, output]: [Layout; 2], x: &[f32], y: &mut [f32]) {
    workers.chunks([(y, output.size())], |sample, [y], _| {
        let x = &x[sample * input.size()..];
        y[output.shape.channels..].fill(0.0);
        input.places().enumerate().for_each(|(feature, at)| y[feature] = x[at]);
    });
}

pub(super) fn flatten_gradient(workers: &mut Workers, [input, output]: [Layout; 2], dy: &[f32], dx: Gradient) {
    let is_begun = dx.is_begun;
    workers.chunks([(dx.values, input.size())], |sample, [dx], _| {
        let dy = &dy[sample * output.size()..];
        if !is_begun {
            dx.fill(0.0);
        }
        input.places().enumerate().for_each(|(feature, at)| dx[at] += dy[feature]);
    });
}
