//! The user's picture, which stands in for a drawing where a net reads other images than MNIST's.

use derby_spec::net::Shape;

use crate::shell::Loadable;

#[derive(Default)]
pub(super) struct Picture {
    /// The shape that the browser was last asked to scale it to.
    pub shape: Option<Shape>,
    /// Its bytes in that shape, as `[channel, row, column]`.
    pub image: Loadable<Vec<u8>>,
}

/// Turns a canvas's red, green, blue and alpha into an image of grey, grey and alpha, colour, or colour and alpha.
pub(super) fn image(channels: usize, rgba: &[u8]) -> Vec<u8> {
    let value = |channel: usize, pixel: &[u8; 4]| match (channels, channel) {
        // The weights are those of ITU-R BT.601, which imaging libraries use to make a picture grey.
        (1 | 2, 0) => {
            let weighted = pixel.iter().zip([299, 587, 114]).map(|(&part, weight)| u32::from(part) * weight);
            ((weighted.sum::<u32>() + 500) / 1000) as u8
        }
        (2, _) => pixel[3],
        _ => pixel[channel],
    };
    (0..channels).flat_map(|channel| rgba.as_chunks().0.iter().map(move |pixel| value(channel, pixel))).collect()
}
