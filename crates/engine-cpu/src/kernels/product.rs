//! The one matrix product behind every convolution and linear layer, forward and backward:
//!
//! `result[row][column] = Σ_step left[row·row_stride + step·step_stride] · right[columns[column] + steps[step]]`
//!
//! `right` yields vectors. `left` yields scalars that are broadcast, or vectors for a weight gradient.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::splat;

/// Positions in a slice.
pub(super) trait Offsets: Copy {
    fn count(self) -> usize;
    fn get(self, index: usize) -> usize;
    /// No offset is larger. `multiply` relies on this for memory safety.
    fn bound(self) -> usize;
}

/// 0, `stride`, 2·`stride`, …
#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub count: usize,
    pub stride: usize,
}

impl Offsets for Strided {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn get(self, index: usize) -> usize {
        index * self.stride
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.count.saturating_sub(1).saturating_mul(self.stride)
    }
}

/// Offsets in ascending order.
pub(super) struct Table(Vec<u32>);

impl Table {
    pub(super) fn new(offsets: impl Iterator<Item = usize>) -> Self {
        let offsets: Vec<u32> = offsets.map(|offset| offset as u32).collect();
        assert!(offsets.is_sorted());
        Self(offsets)
    }

    #[inline(always)]
    pub(super) fn all(&self) -> Listed<'_> {
        Listed(&self.0)
    }

    #[inline(always)]
    pub(super) fn part(&self, range: Range<usize>) -> Listed<'_> {
        Listed(&self.0[range])
    }
}

/// Part of a `Table`.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a>(&'a [u32]);

impl Offsets for Listed<'_> {
    #[inline(always)]
    fn count(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn get(self, index: usize) -> usize {
        self.0[index] as usize
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.0.last().map_or(0, |&last| last as usize)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Product<'a, C, K> {
    pub left: &'a [f32],
    pub rows: Strided,
    pub step_stride: usize,
    pub right: &'a [f32],
    pub columns: C,
    pub steps: K,
}

impl<C: Offsets, K: Offsets> Product<'_, C, K> {
    /// Broadcasts `left`, and hands each result to `sink` with its row and column.
    #[inline(always)]
    pub(super) fn of_scalars<S: Simd>(self, simd: S, sink: impl FnMut(usize, usize, S::f32s)) {
        self.multiply::<S, false>(simd, sink);
    }

    /// The same with vectors in `left`, multiplied lane by lane.
    #[inline(always)]
    pub(super) fn of_vectors<S: Simd>(self, simd: S, sink: impl FnMut(usize, usize, S::f32s)) {
        self.multiply::<S, true>(simd, sink);
    }

    /// Picks the block of accumulators that wastes least on these sizes. The choice changes no result.
    #[inline(always)]
    fn multiply<S: Simd, const VECTORS: bool>(self, simd: S, sink: impl FnMut(usize, usize, S::f32s)) {
        let cost = |rows: usize, columns: usize| {
            let (multiplications, loads) = (rows * columns, rows + columns);
            self.rows.count.div_ceil(rows) * self.columns.count().div_ceil(columns) * (4 * multiplications + loads)
        };
        // Twelve sums as 4×3 would need all sixteen registers, and the compiler then spills one. So does 6×2
        // without fused multiply-add, which 128-bit targets tend to lack.
        let twelve = if S::f32s::LEN > 4 { cost(6, 2) } else { usize::MAX };
        let least = twelve.min(cost(5, 2)).min(cost(4, 2)).min(cost(8, 1));
        if S::f32s::LEN > 4 && least == twelve {
            self.in_blocks::<S, 6, 2, VECTORS>(simd, sink);
        } else if least == cost(5, 2) {
            self.in_blocks::<S, 5, 2, VECTORS>(simd, sink);
        } else if least == cost(4, 2) {
            self.in_blocks::<S, 4, 2, VECTORS>(simd, sink);
        } else {
            self.in_blocks::<S, 8, 1, VECTORS>(simd, sink);
        }
    }

    #[inline(always)]
    fn in_blocks<S: Simd, const ROWS: usize, const COLUMNS: usize, const VECTORS: bool>(
        self,
        simd: S,
        mut sink: impl FnMut(usize, usize, S::f32s),
    ) {
        let left_steps = Strided { count: self.steps.count(), stride: self.step_stride };
        let left_width = if VECTORS { S::f32s::LEN } else { 1 };
        assert!(self.rows.bound().saturating_add(left_steps.bound()).saturating_add(left_width) <= self.left.len());
        assert!(
            self.columns.bound().saturating_add(self.steps.bound()).saturating_add(S::f32s::LEN) <= self.right.len()
        );
        let (rows, columns) = (self.rows.count, self.columns.count());
        // The outer loop keeps the operand that is dearer to fetch in cache.
        let blocks = if VECTORS {
            (rows.div_ceil(ROWS), columns.div_ceil(COLUMNS))
        } else {
            (columns.div_ceil(COLUMNS), rows.div_ceil(ROWS))
        };
        for outer in 0..blocks.0 {
            for inner in 0..blocks.1 {
                let (row, column) =
                    if VECTORS { (outer * ROWS, inner * COLUMNS) } else { (inner * ROWS, outer * COLUMNS) };
                #[expect(unsafe_code, reason = "bounds checks would double the inner loop")]
                // SAFETY: the two assertions above are what `block` asks for.
                let block = apart(
                    simd,
                    #[inline(always)]
                    || unsafe { self.block::<S, ROWS, COLUMNS, VECTORS>(simd, row, column) },
                );
                let is_inside = row + ROWS <= rows && column + COLUMNS <= columns;
                for (r, sums) in block.iter().enumerate() {
                    for (c, &sum) in sums.iter().enumerate() {
                        if is_inside || row + r < rows && column + c < columns {
                            sink(row + r, column + c, sum);
                        }
                    }
                }
            }
        }
    }

    /// The results from `first_row` and `first_column` on, held in registers. Past an edge it repeats the last row or column.
    ///
    /// # Safety
    ///
    /// There is at least one row and one column, and a read at the bounds of the offsets lies within `left` and `right`.
    #[inline(always)]
    #[expect(unsafe_code, reason = "bounds checks would double the inner loop")]
    unsafe fn block<S: Simd, const ROWS: usize, const COLUMNS: usize, const VECTORS: bool>(
        self,
        simd: S,
        first_row: usize,
        first_column: usize,
    ) -> [[S::f32s; COLUMNS]; ROWS] {
        let lanes = S::f32s::LEN;
        let mut rows = [self.left.as_ptr(); ROWS];
        for (r, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(self.rows.get((first_row + r).min(self.rows.count - 1)));
        }
        let mut columns = [self.right.as_ptr(); COLUMNS];
        for (c, column) in columns.iter_mut().enumerate() {
            *column = column.wrapping_add(self.columns.get((first_column + c).min(self.columns.count() - 1)));
        }
        let mut sums = [[splat(simd, 0.0); COLUMNS]; ROWS];
        for step in 0..self.steps.count() {
            let (left_at, right_at) = (step * self.step_stride, self.steps.get(step));
            let mut right = [splat(simd, 0.0); COLUMNS];
            for (vector, column) in right.iter_mut().zip(columns) {
                // SAFETY: the column and the step are each within their bound, which the caller has checked.
                *vector = S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(column.add(right_at), lanes) });
            }
            for (sums, row) in sums.iter_mut().zip(rows) {
                // SAFETY: likewise for the row and the step.
                let left = unsafe { std::slice::from_raw_parts(row.add(left_at), if VECTORS { lanes } else { 1 }) };
                let left = if VECTORS { S::f32s::from_slice(simd, left) } else { splat(simd, left[0]) };
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = left.mul_add(right, *sum);
                }
            }
        }
        sums
    }
}

/// Keeps `work` in a function of its own. Inlined among its callers' variables, a block's sums spill from their registers.
#[inline(never)]
fn apart<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}
