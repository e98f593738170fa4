//! The arithmetic. Unless a kernel says otherwise, its slices are whole tiles: `[tile][channel][row][column][lane]`.
//!
//! Every function that touches a vector is `#[inline(always)]`: that is how it comes to be compiled
//! for the instruction set that the caller chose at run time.

pub(crate) mod activation;
pub(crate) mod conv;
pub(crate) mod dropout;
pub(crate) mod ends;
pub(crate) mod linear;
pub(crate) mod norm;
pub(crate) mod optimizer;
pub(crate) mod pad;
pub(crate) mod pool;
mod product;

use fearless_simd::prelude::*;

/// Samples in a tile.
pub(crate) const fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

#[inline(always)]
fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..][..S::f32s::LEN])
}

#[inline(always)]
fn store<S: Simd>(_: S, values: &mut [f32], at: usize, vector: S::f32s) {
    vector.store_slice(&mut values[at..][..S::f32s::LEN]);
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, values: &mut [f32], at: usize, vector: S::f32s) {
    let place = &mut values[at..][..S::f32s::LEN];
    (S::f32s::from_slice(simd, place) + vector).store_slice(place);
}

/// The sum of some whole vectors.
#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    let mut total = splat(simd, 0.0);
    for vector in values.chunks_exact(S::f32s::LEN) {
        total += S::f32s::from_slice(simd, vector);
    }
    total
}
