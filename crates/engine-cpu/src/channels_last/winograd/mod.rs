//! A 3×3 convolution by Winograd's F(4×4, 3×3), which takes 36 products for a tile's 16 outputs in place of 144.
//!
//! Between the transforms, each of a tile's 36 points is a matrix product of its own over the channels.

mod pass;
mod tiles;
mod weight_gradient;

pub(super) use pass::Pass;
pub(super) use weight_gradient::WeightGradient;

use derby_graph::Window;

use super::patches::Patches;

/// With fewer channels on either side, the transforms cost what the products save.
const LEAST_CHANNELS: usize = 32;

/// With more weights at each tap, the transformed ones would take too much memory.
const MOST_CHANNEL_PAIRS: usize = 1 << 18;

/// Says whether it applies, and at least halves the products.
pub(super) fn suits(Patches { input, output, window }: Patches) -> bool {
    let channels = [input.shape.channels, output.shape.channels];
    window == Window { size: 3, stride: 1, padding: 1 }
        && channels.iter().all(|&count| count >= LEAST_CHANNELS)
        && channels[0] * channels[1] <= MOST_CHANNEL_PAIRS
        && 2 * tiles::POINTS * tiles::Tiles(input).in_sample() <= 9 * input.shape.area()
}
