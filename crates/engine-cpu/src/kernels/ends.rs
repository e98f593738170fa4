//! The two ends of a pass: images into tiles, and logits out of them.

use derby_dataset::PIXELS;

/// Lanes beyond the last image are zero.
#[inline(always)]
pub(crate) fn gather<'a>(
    lanes: usize,
    mut images: impl Iterator<Item = &'a [u8; PIXELS]>,
    values: &[f32; 256],
    x: &mut [f32],
) {
    for tile in x.chunks_exact_mut(PIXELS * lanes) {
        for lane in 0..lanes {
            match images.next() {
                Some(image) => {
                    for (pixel, &byte) in tile.chunks_exact_mut(lanes).zip(image) {
                        pixel[lane] = values[usize::from(byte)];
                    }
                }
                None => tile.chunks_exact_mut(lanes).for_each(|pixel| pixel[lane] = 0.0),
            }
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

/// Returns the sum of the samples' softmax cross-entropies, and sets `gradient = (softmax − one hot) / batch`.
/// Lanes beyond the last label get no gradient, which keeps them out of every parameter's.
pub(crate) fn cross_entropy(
    lanes: usize,
    classes: usize,
    batch: usize,
    labels: impl Iterator<Item = u8>,
    logits: &[f32],
    gradient: &mut [f32],
) -> f64 {
    gradient.fill(0.0);
    let mut total = 0.0;
    for (sample, label) in labels.enumerate() {
        let places = places(lanes, classes, sample);
        let largest = places.clone().map(|at| logits[at]).fold(f32::NEG_INFINITY, f32::max);
        let mut sum = 0.0;
        for at in places.clone() {
            gradient[at] = (logits[at] - largest).exp();
            sum += gradient[at];
        }
        for (class, at) in places.enumerate() {
            let is_label = class == usize::from(label);
            if is_label {
                total += f64::from(sum.ln() - (logits[at] - largest));
            }
            gradient[at] = (gradient[at] / sum - f32::from(is_label)) / batch as f32;
        }
    }
    total
}
