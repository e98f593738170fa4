//! The innermost loop of every convolution and linear layer, forward and backward.
#![expect(unsafe_code, reason = "bounds checks would double the inner loop")]

use fearless_simd::prelude::*;

use crate::kernels::{has_32_registers, load_unchecked, splat, store_unchecked};

/// The rows of a block at any vector width divide this.
pub(super) const BLOCK_MULTIPLE: usize = 24;

/// Returns a block's rows: as many as leave registers for the two operands, and without fused multiply-add for a product.
pub(super) const fn block_rows(panel: usize) -> usize {
    match panel / 2 {
        lanes if has_32_registers(lanes) => 12,
        8 => 6,
        _ => 4,
    }
}

/// Calls a function that is generic over a block's rows.
macro_rules! with_block_rows {
    ($simd:expr, $owner:ident.$method:ident($($argument:expr),*)) => {
        match $crate::channels_last::product::block_rows(2 * $crate::kernels::lanes($simd)) {
            12 => $crate::kernels::apart!($simd, $owner.$method::<_, 12>($simd, $($argument),*)),
            6 => $crate::kernels::apart!($simd, $owner.$method::<_, 6>($simd, $($argument),*)),
            _ => $crate::kernels::apart!($simd, $owner.$method::<_, 4>($simd, $($argument),*)),
        }
    };
}
pub(super) use with_block_rows;

/// Some rows of one panel of a product, held in registers.
pub(super) struct Block<S: Simd, const ROWS: usize>([[S::f32s; 2]; ROWS]);

impl<S: Simd, const ROWS: usize> Block<S, ROWS> {
    #[inline(always)]
    pub(super) fn new(row: [S::f32s; 2]) -> Self {
        Self([row; ROWS])
    }

    /// `block[row] += Σ_step rows[row][step · stride] · panel[step]`
    ///
    /// # Safety
    ///
    /// All of those can be read.
    #[inline(always)]
    pub(super) unsafe fn accumulate(
        &mut self,
        simd: S,
        rows: [*const f32; ROWS],
        stride: usize,
        panel: *const f32,
        steps: usize,
    ) {
        let lanes = S::f32s::LEN;
        for step in 0..steps {
            // SAFETY: the caller's promise.
            unsafe {
                let at = panel.add(2 * lanes * step);
                let right = [load_unchecked(simd, at), load_unchecked(simd, at.add(lanes))];
                for (sums, row) in self.0.iter_mut().zip(rows) {
                    let left = splat(simd, *row.add(step * stride));
                    *sums = [left.mul_add(right[0], sums[0]), left.mul_add(right[1], sums[1])];
                }
            }
        }
    }

    /// Stores the first `count` rows, each at its `place`, or adds them to what is there.
    ///
    /// # Safety
    ///
    /// A panel can be read and written at each of those places.
    #[inline(always)]
    pub(super) unsafe fn write(self, simd: S, count: usize, adds: bool, place: impl Fn(usize) -> *mut f32) {
        for row in 0..ROWS {
            if row < count {
                for half in 0..2 {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let at = place(row).add(half * S::f32s::LEN);
                        let sum = self.0[row][half];
                        store_unchecked(simd, at, if adds { sum + load_unchecked(simd, at) } else { sum });
                    }
                }
            }
        }
    }
}
