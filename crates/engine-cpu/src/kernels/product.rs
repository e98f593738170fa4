//! The one matrix product behind every convolution and linear layer, forward and backward:
//!
//! `result[row][column] = Σ_step left[rows[row] + step·step_stride] · right[columns[column] + steps[step]]`
//!
//! `right` yields vectors. `left` yields scalars that are broadcast, or vectors for a weight gradient.
#![expect(unsafe_code, reason = "bounds checks would double the inner loop")]

use fearless_simd::prelude::*;

use super::offsets::{Offsets, Strided};
use super::{apart, has_32_registers, load_unchecked, splat, store_unchecked, tally};

#[derive(Clone, Copy)]
pub(super) struct Product<'a, R, C, K> {
    pub left: &'a [f32],
    pub rows: R,
    pub step_stride: usize,
    pub right: &'a [f32],
    pub columns: C,
    pub steps: K,
}

/// A result goes to `values[rows[row] + columns[column]]`.
pub(super) struct Target<'a, R, C> {
    pub values: &'a mut [f32],
    pub rows: R,
    pub columns: C,
}

/// What becomes of a result. These are numbers because an enum cannot be a const parameter.
type Mode = u8;
const STORE: Mode = 0;
const STORE_BIASED: Mode = 1;
const ADD: Mode = 2;
const ADD_LANES: Mode = 3;

impl<R: Offsets, C: Offsets, K: Offsets> Product<'_, R, C, K> {
    #[inline(always)]
    pub(super) fn store<S: Simd>(self, simd: S, target: Target<impl Offsets, impl Offsets>) {
        self.multiply::<S, STORE>(simd, target);
    }

    /// Each row of `left` has its bias after its last step.
    #[inline(always)]
    pub(super) fn store_biased<S: Simd>(self, simd: S, target: Target<impl Offsets, impl Offsets>) {
        self.multiply::<S, STORE_BIASED>(simd, target);
    }

    #[inline(always)]
    pub(super) fn add<S: Simd>(self, simd: S, target: Target<impl Offsets, impl Offsets>) {
        self.multiply::<S, ADD>(simd, target);
    }

    /// With vectors in `left`, multiplied lane by lane. The sum of a result's lanes is added to a single float.
    #[inline(always)]
    pub(super) fn add_lanes<S: Simd>(self, simd: S, target: Target<impl Offsets, impl Offsets>) {
        self.multiply::<S, ADD_LANES>(simd, target);
    }

    /// Picks the block of accumulators that wastes least on these sizes.
    #[inline(always)]
    fn multiply<S: Simd, const MODE: Mode>(self, simd: S, target: Target<impl Offsets, impl Offsets>) {
        let lanes = S::f32s::LEN;
        tally::add([self.rows.count(), self.columns.count(), self.steps.count(), lanes]);
        let cost = |rows: usize, columns: usize| {
            let (multiplications, loads) = (rows * columns, rows + columns);
            self.rows.count().div_ceil(rows) * self.columns.count().div_ceil(columns) * (4 * multiplications + loads)
        };
        macro_rules! cheapest_of {
            ($([$rows:literal, $columns:literal]),*) => {{
                let least = usize::MAX$(.min(cost($rows, $columns)))*;
                $(if least == cost($rows, $columns) {
                    return apart!(simd, self.in_blocks::<S, $rows, $columns, MODE>(simd, target));
                })*
            }};
        }
        // With sixteen registers, twelve sums as 4×3 would need them all, and the compiler then spills one. So does 6×2
        // without fused multiply-add, which 128-bit targets tend to lack.
        if const { has_32_registers(S::f32s::LEN) } {
            cheapest_of!([6, 4], [5, 4], [8, 2], [5, 2], [8, 1]);
        } else if const { S::f32s::LEN > 4 } {
            cheapest_of!([6, 2], [5, 2], [4, 2], [8, 1]);
        } else if cfg!(target_arch = "wasm32") {
            // In wasm's order of instructions all rows' factors are live at once, so with five rows V8 spills sums.
            cheapest_of!([4, 2], [8, 1]);
        } else {
            cheapest_of!([5, 2], [4, 2], [8, 1]);
        }
    }

    #[inline(always)]
    fn in_blocks<S: Simd, const ROWS: usize, const COLUMNS: usize, const MODE: Mode>(
        self,
        simd: S,
        target: Target<impl Offsets, impl Offsets>,
    ) {
        let (lanes, rows, columns) = (S::f32s::LEN, self.rows.count(), self.columns.count());
        let fits =
            |a: usize, b: usize, width: usize, slice: &[f32]| a.saturating_add(b).saturating_add(width) <= slice.len();
        let left_steps =
            Strided { count: self.steps.places() + usize::from(MODE == STORE_BIASED), stride: self.step_stride };
        let (left_width, target_width) = if MODE == ADD_LANES { (lanes, 1) } else { (1, lanes) };
        assert!(fits(self.rows.bound(), left_steps.bound(), left_width, self.left));
        assert!(fits(self.columns.bound(), self.steps.bound(), lanes, self.right));
        assert!(fits(target.rows.bound(), target.columns.bound(), target_width, target.values));
        assert!(target.rows.count() == rows && target.columns.count() == columns && self.steps.count() > 0);

        // The outer loop keeps the operand that is dearer to fetch in cache.
        let blocks = (rows.div_ceil(ROWS), columns.div_ceil(COLUMNS));
        let (outer_blocks, inner_blocks) = if MODE == ADD_LANES { blocks } else { (blocks.1, blocks.0) };
        let values = target.values.as_mut_ptr();
        for outer in 0..outer_blocks {
            for inner in 0..inner_blocks {
                let (row, column) =
                    if MODE == ADD_LANES { (outer * ROWS, inner * COLUMNS) } else { (inner * ROWS, outer * COLUMNS) };
                // SAFETY: there is a row and a column, and the first two assertions are the rest of what `block` asks.
                let block = unsafe { self.block::<S, ROWS, COLUMNS, MODE>(simd, row, column) };
                #[expect(
                    clippy::needless_range_loop,
                    reason = "an iterator would take the sums out of their registers"
                )]
                for r in 0..ROWS {
                    for c in 0..COLUMNS {
                        if (r == 0 || row + r < rows) && (c == 0 || column + c < columns) {
                            // SAFETY: the third assertion covers every row and column.
                            unsafe {
                                let place = values.add(target.rows.get(row + r) + target.columns.get(column + c));
                                match MODE {
                                    ADD_LANES => *place += block[r][c].reduce_sum(),
                                    ADD => store_unchecked(simd, place, load_unchecked(simd, place) + block[r][c]),
                                    _ => store_unchecked(simd, place, block[r][c]),
                                }
                            }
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
    unsafe fn block<S: Simd, const ROWS: usize, const COLUMNS: usize, const MODE: Mode>(
        self,
        simd: S,
        first_row: usize,
        first_column: usize,
    ) -> [[S::f32s; COLUMNS]; ROWS] {
        let (mut rows, mut sums) = ([self.left.as_ptr(); ROWS], [[splat(simd, 0.0); COLUMNS]; ROWS]);
        for (r, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(self.rows.get((first_row + r).min(self.rows.count() - 1)));
            if MODE == STORE_BIASED {
                // SAFETY: in this mode the caller has counted one more step.
                sums[r] = [splat(simd, unsafe { *row.add(self.steps.places() * self.step_stride) }); COLUMNS];
            }
        }
        let mut columns = [self.right.as_ptr(); COLUMNS];
        for (c, column) in columns.iter_mut().enumerate() {
            *column = column.wrapping_add(self.columns.get((first_column + c).min(self.columns.count() - 1)));
        }
        for step in 0..self.steps.count() {
            let (left_at, right_at) = (self.steps.place(step) * self.step_stride, self.steps.get(step));
            let mut right = [splat(simd, 0.0); COLUMNS];
            for (vector, column) in right.iter_mut().zip(columns) {
                // SAFETY: the column and the step are each within their bound, which the caller has checked.
                *vector = unsafe { load_unchecked(simd, column.add(right_at)) };
            }
            for (sums, row) in sums.iter_mut().zip(rows) {
                // SAFETY: likewise for the row and the step.
                let left = unsafe {
                    if MODE == ADD_LANES {
                        load_unchecked(simd, row.add(left_at))
                    } else {
                        splat(simd, *row.add(left_at))
                    }
                };
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = left.mul_add(right, *sum);
                }
            }
        }
        sums
    }
}
