//! The two ends of a pass: images into tiles, and logits out of them.

use fearless_simd::prelude::*;

use super::{MOST_LANES, apart, lanes, splat, store, transpose};

/// `x = byte · factor + offset`, for images of at least four bytes for each lane.
/// Lanes beyond the last image get the `blank` one.
#[inline(always)]
pub(crate) fn gather<'a, S: Simd>(
    simd: S,
    mut images: impl Iterator<Item = &'a [u8]>,
    blank: &'a [u8],
    [factor, offset]: [f32; 2],
    x: &mut [f32],
) {
    const { assert!(cfg!(target_endian = "little")) };
    let pixels = blank.len();
    let lanes = lanes(simd);
    let [factor, offset] = [splat(simd, factor), splat(simd, offset)];
    for tile in x.chunks_exact_mut(pixels * lanes) {
        let mut own = [blank; MOST_LANES];
        own[..lanes].iter_mut().zip(&mut images).for_each(|(place, image)| *place = image);
        // A lane carries four pixels through the transposition. The last block overlaps the one before it.
        apart!(
            simd,
            for first in (0..pixels).step_by(4 * S::f32s::LEN) {
                let lanes = S::f32s::LEN;
                let first = first.min(pixels - 4 * lanes);
                let block = &mut tile[first * lanes..][..4 * lanes * lanes];
                transpose(
                    simd,
                    #[inline(always)]
                    |sample| S::f32s::from_bytes(S::u8s::from_slice(simd, &own[sample][first..][..4 * lanes])),
                    #[inline(always)]
                    |word, bytes| {
                        for byte in 0..4 {
                            let grey =
                                ((bytes.to_bits() >> (8 * byte as u32)) & 255).cast_signed().to_float::<S::f32s>();
                            store(simd, block, (4 * word + byte) * lanes, grey.mul_add(factor, offset));
                        }
                    },
                );
            }
        );
    }
}

/// Does the same for any images, with the net's input for each channel and byte. Lanes beyond the last image get zeros.
pub(crate) fn gather_by_table<'a>(
    lanes: usize,
    images: impl Iterator<Item = &'a [u8]>,
    pixel_values: &[[f32; 256]],
    x: &mut [f32],
) {
    x.fill(0.0);
    for (sample, image) in images.enumerate() {
        let mut places = x[sample / lanes * lanes * image.len()..].iter_mut().skip(sample % lanes).step_by(lanes);
        for (bytes, values) in image.chunks_exact(image.len() / pixel_values.len()).zip(pixel_values) {
            bytes.iter().zip(&mut places).for_each(|(&byte, place)| *place = values[usize::from(byte)]);
        }
    }
}

/// Where a sample's value for each class lies.
fn places(lanes: usize, classes: usize, sample: usize) -> impl Iterator<Item = usize> + Clone {
    (0..classes).map(move |class| (sample / lanes * classes + class) * lanes + sample % lanes)
}

/// Writes the first samples' logits to `rows`, as `[sample][class]`.
pub(crate) fn scatter(lanes: usize, classes: usize, logits: &[f32], rows: &mut [f32]) {
    for (sample, row) in rows.chunks_exact_mut(classes).enumerate() {
        for (to, at) in row.iter_mut().zip(places(lanes, classes, sample)) {
            *to = logits[at];
        }
    }
}

/// The training loss of one batch.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    pub classes: usize,
    pub batch: usize,
    /// The share of the target that is spread over all classes. The rest is the label's.
    pub smoothing: f32,
}

impl Loss {
    /// Returns the sum of the samples' softmax cross-entropies, and sets `gradient = (softmax − target) / batch`.
    /// Lanes beyond the last label get no gradient, which keeps them out of every parameter's.
    pub(crate) fn cross_entropy(
        self,
        lanes: usize,
        labels: impl Iterator<Item = u32>,
        logits: &[f32],
        gradient: &mut [f32],
    ) -> f64 {
        gradient.fill(0.0);
        let spread = self.smoothing / self.classes as f32;
        let mut total = 0.0;
        for (sample, label) in labels.enumerate() {
            let places = places(lanes, self.classes, sample);
            let largest = places.clone().map(|at| logits[at]).fold(f32::NEG_INFINITY, f32::max);
            let mut sum = 0.0;
            for at in places.clone() {
                gradient[at] = (logits[at] - largest).exp();
                sum += f64::from(gradient[at]);
            }
            let sum = sum as f32;
            total += f64::from(sum.ln());
            for (class, at) in places.enumerate() {
                let target = if class == label as usize { 1.0 - self.smoothing + spread } else { spread };
                if target > 0.0 {
                    total -= f64::from(target * (logits[at] - largest));
                }
                gradient[at] = (gradient[at] / sum - target) / self.batch as f32;
            }
        }
        total
    }
}
