//! The arithmetic. Unless a kernel says otherwise, its slices are whole tiles: `[tile][channel][row][column][lane]`.
//!
//! Every function that touches a vector is `#[inline(always)]`: that is how it comes to be compiled
//! for the instruction set that the caller chose at run time.

pub(crate) mod activation;
pub(crate) mod conv;
pub(crate) mod conv5_pool;
pub(crate) mod conv_pool;
pub(crate) mod dropout;
pub(crate) mod ends;
pub(crate) mod entries;
pub(crate) mod gelu;
pub(crate) mod linear;
pub(crate) mod matrix;
pub(crate) mod norm;
mod offsets;
pub(crate) mod optimizer;
pub(crate) mod pad;
pub(crate) mod pool;
mod product;
pub(crate) mod sparse;
pub(crate) mod tally;
pub(crate) mod winograd;

use fearless_simd::prelude::*;

const MOST_LANES: usize = 16;

/// Compiles `work` as a function of its own. Inlined among its callers' variables, a loop's sums spill from their registers.
macro_rules! apart {
    ($simd:expr, $work:expr) => {
        $crate::kernels::not_inlined(
            $simd,
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use apart;

#[inline(never)]
pub(crate) fn not_inlined<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Says whether the instruction set of this width has 32 vector registers, as AVX-512 and NEON do. Others have 16.
pub(crate) const fn has_32_registers(lanes: usize) -> bool {
    lanes == 16 || cfg!(target_arch = "aarch64")
}

/// Samples in a tile.
pub(crate) const fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..][..S::f32s::LEN])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(_: S, values: &mut [f32], at: usize, vector: S::f32s) {
    vector.store_slice(&mut values[at..][..S::f32s::LEN]);
}

/// # Safety
///
/// A whole vector can be read at `from`.
#[inline(always)]
#[expect(unsafe_code, reason = "for loops whose bounds are checked once")]
pub(crate) unsafe fn load_unchecked<S: Simd>(simd: S, from: *const f32) -> S::f32s {
    // SAFETY: the caller's promise. Without the hint, a pointer from `wrapping_add` is tested for null at each load.
    unsafe {
        std::hint::assert_unchecked(!from.is_null());
        S::f32s::from_slice(simd, std::slice::from_raw_parts(from, S::f32s::LEN))
    }
}

/// # Safety
///
/// A whole vector can be written at `to`.
#[inline(always)]
#[expect(unsafe_code, reason = "for loops whose bounds are checked once")]
pub(crate) unsafe fn store_unchecked<S: Simd>(_: S, to: *mut f32, vector: S::f32s) {
    // SAFETY: the caller's promise.
    unsafe {
        std::hint::assert_unchecked(!to.is_null());
        vector.store_slice(std::slice::from_raw_parts_mut(to, S::f32s::LEN));
    }
}

/// Reads as many vectors as one has lanes, and writes their columns.
#[inline(always)]
fn transpose<S: Simd>(simd: S, read: impl Fn(usize) -> S::f32s, mut write: impl FnMut(usize, S::f32s)) {
    let (lanes, mut rows) = (S::f32s::LEN, [splat(simd, 0.0); MOST_LANES]);
    for (index, row) in rows[..lanes].iter_mut().enumerate() {
        *row = read(index);
    }
    for _ in 0..lanes.ilog2() {
        let before = rows;
        for index in 0..lanes / 2 {
            (rows[2 * index], rows[2 * index + 1]) = before[index].interleave(before[index + lanes / 2]);
        }
    }
    for (index, &column) in rows[..lanes].iter().enumerate() {
        write(index, column);
    }
}

#[inline(always)]
pub(crate) fn add_to<S: Simd>(simd: S, values: &mut [f32], at: usize, vector: S::f32s) {
    let place = &mut values[at..][..S::f32s::LEN];
    (S::f32s::from_slice(simd, place) + vector).store_slice(place);
}

/// The sum of some whole vectors.
#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    // Four sums under way hide an addition's delay.
    let mut totals = [splat(simd, 0.0); 4];
    let fours = values.chunks_exact(4 * S::f32s::LEN);
    for vector in fours.remainder().chunks_exact(S::f32s::LEN) {
        totals[0] += S::f32s::from_slice(simd, vector);
    }
    for four in fours {
        for (index, total) in totals.iter_mut().enumerate() {
            *total += load(simd, four, index * S::f32s::LEN);
        }
    }
    (totals[0] + totals[1]) + (totals[2] + totals[3])
}
