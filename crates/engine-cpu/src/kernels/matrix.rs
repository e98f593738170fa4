//! The product of two plain matrices, for the device lab.

use fearless_simd::prelude::*;

use super::lanes;
use super::offsets::Strided;
use super::product::{Product, Target};

/// A block of the left matrix stays in the second-level cache, and two columns of the right one in the first.
const ROWS: usize = 120;
const DEPTH: usize = 256;
const COLUMNS: usize = 1024;

/// Room for a block of each matrix.
pub(crate) const SCRATCH: usize = DEPTH * (COLUMNS + ROWS);

/// `result = left · right`, where `right` is square, and `left` and `result` are some rows. Those of `result` are
/// `stride` apart, which is a whole number of vectors.
#[inline(always)]
pub(crate) fn multiply<S: Simd>(
    simd: S,
    [side, stride]: [usize; 2],
    [left, right]: [&[f32]; 2],
    scratch: &mut [f32],
    result: &mut [f32],
) {
    let (lanes, (panels, block)) = (lanes(simd), scratch.split_at_mut(DEPTH * COLUMNS));
    for edge in (0..side).step_by(COLUMNS) {
        let width = COLUMNS.min(side - edge);
        for first in (0..side).step_by(DEPTH) {
            let depth = DEPTH.min(side - first);
            for step in 0..depth {
                let mut vectors = right[(first + step) * side + edge..][..width].chunks_exact(lanes);
                let mut at = step * lanes;
                for vector in &mut vectors {
                    panels[at..][..lanes].copy_from_slice(vector);
                    at += depth * lanes;
                }
                if let rest @ [_, ..] = vectors.remainder() {
                    panels[at..][..rest.len()].copy_from_slice(rest);
                }
            }
            for (rows, results) in left.chunks(ROWS * side).zip(result.chunks_mut(ROWS * stride)) {
                for (row, packed) in rows.chunks_exact(side).zip(block.chunks_exact_mut(depth)) {
                    packed.copy_from_slice(&row[first..][..depth]);
                }
                let (count, vectors) = (rows.len() / side, width.div_ceil(lanes));
                let product = Product {
                    left: block,
                    rows: Strided { count, stride: depth },
                    step_stride: 1,
                    right: panels,
                    columns: Strided { count: vectors, stride: depth * lanes },
                    steps: Strided { count: depth, stride: lanes },
                };
                let (rows, columns) = (Strided { count, stride }, Strided { count: vectors, stride: lanes });
                let target = Target { values: &mut results[edge..], rows, columns };
                if first == 0 { product.store(simd, target) } else { product.add(simd, target) }
            }
        }
    }
}
