//! Cuts a batch into tiles of 4×4 pixels, and transforms what they cover.
#![expect(unsafe_code, reason = "bounds are checked once for each tile")]

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::channels_last::layout::Layout;
use crate::kernels::winograd::{self as transforms, both_ways};
use crate::kernels::{load_unchecked, store_unchecked};

/// A transformed tile has this many points.
pub(super) const POINTS: usize = 36;

/// The tiles of one value. They count through the whole batch, and the last of a row or a column may jut out.
#[derive(Clone, Copy)]
pub(super) struct Tiles(pub Layout);

/// Where transformed tiles go: at `start + point · point_stride + tile · tile_stride + panel · panel_stride`.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub start: *mut f32,
    pub point_stride: usize,
    pub tile_stride: usize,
    pub panel_stride: usize,
}

impl Tiles {
    pub(super) fn in_sample(self) -> usize {
        self.0.shape.rows.div_ceil(4) * self.0.shape.columns.div_ceil(4)
    }

    /// Returns the offsets of a tile's pixels, row by row, with `border` more on every side. Those beyond the image have none.
    #[inline(always)]
    pub(super) fn pixels<const COUNT: usize>(self, tile: usize, border: usize) -> [Option<usize>; COUNT] {
        let Layout { shape, depth } = self.0;
        let (sample, within) = (tile / self.in_sample(), tile % self.in_sample());
        let across = shape.columns.div_ceil(4);
        let [top, left] = [within / across, within % across].map(|index| (4 * index).wrapping_sub(border));
        let side = 4 + 2 * border;
        let mut offsets = [None; COUNT];
        for (index, offset) in offsets.iter_mut().enumerate() {
            let (row, column) = (top.wrapping_add(index / side), left.wrapping_add(index % side));
            if row < shape.rows && column < shape.columns {
                *offset = Some(((sample * shape.rows + row) * shape.columns + column) * depth);
            }
        }
        offsets
    }

    /// Transforms the 6×6 inputs of some tiles. `zeros` is at least one pixel.
    ///
    /// # Safety
    ///
    /// A panel can be written at each place of `to`, whose tiles count from the first of these.
    #[inline(always)]
    pub(super) unsafe fn transform_inputs<S: Simd>(
        self,
        simd: S,
        from: [&[f32]; 2],
        tiles: Range<usize>,
        to: Destination,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.transform::<S, 6, 36>(
                simd,
                from,
                tiles,
                to,
                #[inline(always)]
                |line| transforms::input(simd, line),
            );
        }
    }

    /// Does the same for the gradients of their 4×4 outputs.
    ///
    /// # Safety
    ///
    /// As for [`Self::transform_inputs`].
    #[inline(always)]
    pub(super) unsafe fn transform_gradients<S: Simd>(
        self,
        simd: S,
        from: [&[f32]; 2],
        tiles: Range<usize>,
        to: Destination,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.transform::<S, 4, 16>(
                simd,
                from,
                tiles,
                to,
                #[inline(always)]
                |line| transforms::output_gradient(simd, line),
            );
        }
    }

    #[inline(always)]
    unsafe fn transform<S: Simd, const SIDE: usize, const COUNT: usize>(
        self,
        simd: S,
        [values, zeros]: [&[f32]; 2],
        tiles: Range<usize>,
        to: Destination,
        transform: impl Fn([S::f32s; SIDE]) -> [S::f32s; 6] + Copy,
    ) {
        let (lanes, depth) = (S::f32s::LEN, self.0.depth);
        for (index, tile) in tiles.enumerate() {
            let mut pixels = [zeros[..depth].as_ptr(); COUNT];
            for (pixel, offset) in pixels.iter_mut().zip(self.pixels::<COUNT>(tile, (SIDE - 4) / 2)) {
                if let Some(offset) = offset {
                    *pixel = values[offset..][..depth].as_ptr();
                }
            }
            for vector in 0..depth / lanes {
                let start =
                    to.start.wrapping_add(index * to.tile_stride + vector / 2 * to.panel_stride + vector % 2 * lanes);
                both_ways(
                    simd,
                    #[inline(always)]
                    // SAFETY: each pixel has `depth` floats.
                    |pixel| unsafe { load_unchecked(simd, pixels[pixel].add(vector * lanes)) },
                    transform,
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    |point, value| unsafe { store_unchecked(simd, start.add(point * to.point_stride), value) },
                );
            }
        }
    }
}
