//! The transforms of Winograd's F(4×4, 3×3), at the points 0, ±A, ±B and ∞:
//!
//! `output = Aᵀ [(G · weights · Gᵀ) ⊙ (Bᵀ · input · B)] A`
//!
//! Each function is one side's matrix. The weights' gradient uses the transposes of two of them. F(2, 5) has the same points,
//! and so the same transform of its input.

use fearless_simd::prelude::*;

use super::splat;

/// These points round several times less than the usual 1 and 2 do.
const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;

/// For 0, ±A and ±B: one over the product of its distances from the other finite points.
const SCALES: [f32; 3] = [1.0 / (A2 * B2), 1.0 / (2.0 * A2 * (A2 - B2)), 1.0 / (2.0 * B2 * (B2 - A2))];

/// Applies a transform down the columns of a square and then along its rows. Places count row by row.
#[inline(always)]
pub(crate) fn both_ways<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    read: impl Fn(usize) -> S::f32s,
    transform: impl Fn([S::f32s; FROM]) -> [S::f32s; TO],
    mut write: impl FnMut(usize, S::f32s),
) {
    let mut rows = [[splat(simd, 0.0); FROM]; TO];
    for column in 0..FROM {
        let mut line = [splat(simd, 0.0); FROM];
        for (row, value) in line.iter_mut().enumerate() {
            *value = read(row * FROM + column);
        }
        for (row, value) in rows.iter_mut().zip(transform(line)) {
            row[column] = value;
        }
    }
    for (row, line) in rows.iter().enumerate() {
        for (column, &value) in transform(*line).iter().enumerate() {
            write(row * TO + column, value);
        }
    }
}

/// `sum + factor · value`
#[inline(always)]
fn plus<S: Simd>(simd: S, sum: S::f32s, factor: f32, value: S::f32s) -> S::f32s {
    value.mul_add(splat(simd, factor), sum)
}

/// `Bᵀ`
#[inline(always)]
pub(crate) fn input<S: Simd>(simd: S, d: [S::f32s; 6]) -> [S::f32s; 6] {
    let (even_a, odd_a) = (plus(simd, d[4], -B2, d[2]), plus(simd, d[3], -B2, d[1]));
    let (even_b, odd_b) = (plus(simd, d[4], -A2, d[2]), plus(simd, d[3], -A2, d[1]));
    [
        plus(simd, plus(simd, d[4], -(A2 + B2), d[2]), A2 * B2, d[0]),
        plus(simd, even_a, A, odd_a),
        plus(simd, even_a, -A, odd_a),
        plus(simd, even_b, B, odd_b),
        plus(simd, even_b, -B, odd_b),
        plus(simd, plus(simd, d[5], -(A2 + B2), d[3]), A2 * B2, d[1]),
    ]
}

/// `G`
#[inline(always)]
pub(crate) fn weights<S: Simd>(simd: S, g: [S::f32s; 3]) -> [S::f32s; 6] {
    let (even_a, even_b) = (plus(simd, g[0], A2, g[2]), plus(simd, g[0], B2, g[2]));
    let (scale_a, scale_b) = (splat(simd, SCALES[1]), splat(simd, SCALES[2]));
    [
        g[0] * splat(simd, SCALES[0]),
        plus(simd, even_a, A, g[1]) * scale_a,
        plus(simd, even_a, -A, g[1]) * scale_a,
        plus(simd, even_b, B, g[1]) * scale_b,
        plus(simd, even_b, -B, g[1]) * scale_b,
        g[2],
    ]
}

/// `Aᵀ`
#[inline(always)]
pub(crate) fn output<S: Simd>(simd: S, m: [S::f32s; 6]) -> [S::f32s; 4] {
    let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
    let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
    [
        m[0] + even_a + even_b,
        plus(simd, odd_a * splat(simd, A), B, odd_b),
        plus(simd, even_a * splat(simd, A2), B2, even_b),
        plus(simd, plus(simd, m[5], A * A2, odd_a), B * B2, odd_b),
    ]
}

/// `A`
#[inline(always)]
pub(crate) fn output_gradient<S: Simd>(simd: S, y: [S::f32s; 4]) -> [S::f32s; 6] {
    let (even_a, odd_a) = (plus(simd, y[0], A2, y[2]), plus(simd, y[1], A2, y[3]));
    let (even_b, odd_b) = (plus(simd, y[0], B2, y[2]), plus(simd, y[1], B2, y[3]));
    [
        y[0],
        plus(simd, even_a, A, odd_a),
        plus(simd, even_a, -A, odd_a),
        plus(simd, even_b, B, odd_b),
        plus(simd, even_b, -B, odd_b),
        y[3],
    ]
}

/// `Gᵀ`
#[inline(always)]
pub(crate) fn weight_gradient<S: Simd>(simd: S, u: [S::f32s; 6]) -> [S::f32s; 3] {
    let (scale_a, scale_b) = (splat(simd, SCALES[1]), splat(simd, SCALES[2]));
    let (even_a, odd_a) = ((u[1] + u[2]) * scale_a, (u[1] - u[2]) * scale_a);
    let (even_b, odd_b) = ((u[3] + u[4]) * scale_b, (u[3] - u[4]) * scale_b);
    [
        plus(simd, even_a + even_b, SCALES[0], u[0]),
        plus(simd, odd_a * splat(simd, A), B, odd_b),
        plus(simd, plus(simd, u[5], A2, even_a), B2, even_b),
    ]
}

/// `G` of F(2, 5)
pub(super) fn five_weights(g: &[f32; 5]) -> [f32; 6] {
    let (even_a, odd_a) = (g[0] + A2 * (g[2] + A2 * g[4]), A * (g[1] + A2 * g[3]));
    let (even_b, odd_b) = (g[0] + B2 * (g[2] + B2 * g[4]), B * (g[1] + B2 * g[3]));
    let [at_0, at_a, at_b] = SCALES;
    [
        g[0] * at_0,
        (even_a + odd_a) * at_a,
        (even_a - odd_a) * at_a,
        (even_b + odd_b) * at_b,
        (even_b - odd_b) * at_b,
        g[4],
    ]
}

/// `Aᵀ` of F(2, 5)
#[inline(always)]
pub(super) fn two_outputs<S: Simd>(simd: S, m: [S::f32s; 6]) -> [S::f32s; 2] {
    [m[0] + (m[1] + m[2]) + (m[3] + m[4]), plus(simd, plus(simd, m[5], A, m[1] - m[2]), B, m[3] - m[4])]
}
