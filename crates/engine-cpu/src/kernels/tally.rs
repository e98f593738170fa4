//! Counts the multiply-adds that this thread's products really do, to set them against the processor's peak.
//!
//! Terms that a kernel skips, or that Winograd's algorithm saves, are not counted. Nor are transforms and pointwise layers.

use std::cell::Cell;

thread_local! {
    static MULTIPLY_ADDS: Cell<u64> = const { Cell::new(0) };
}

/// Counts the product of some loops' lengths. Call it outside those loops.
#[inline(always)]
pub(crate) fn add<const N: usize>(lengths: [usize; N]) {
    MULTIPLY_ADDS.set(MULTIPLY_ADDS.get().wrapping_add(lengths.iter().map(|&length| length as u64).product()));
}

/// Returns the multiply-adds that `work` does on this thread.
pub(crate) fn of(work: impl FnOnce()) -> u64 {
    let before = MULTIPLY_ADDS.get();
    work();
    MULTIPLY_ADDS.get().wrapping_sub(before)
}
