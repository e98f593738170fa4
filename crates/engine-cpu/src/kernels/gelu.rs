//! GELU in its exact form, `x·Φ(x)`. Its derivative does not follow from its output, so its input is kept.

use fearless_simd::prelude::*;

use super::activation::exp_minus_one;
use super::splat;

#[inline(always)]
pub(crate) fn forward<S: Simd>(simd: S, x: &[f32], y: &mut [f32]) {
    for (x, place) in x.chunks_exact(S::f32s::LEN).zip(y.chunks_exact_mut(S::f32s::LEN)) {
        let x = S::f32s::from_slice(simd, x);
        let (below, _) = normal(simd, x);
        (x * below).store_slice(place);
    }
}

/// Turns the output's gradient into the input's.
#[inline(always)]
pub(crate) fn backward<S: Simd>(simd: S, x: &[f32], gradient: &mut [f32]) {
    for (x, place) in x.chunks_exact(S::f32s::LEN).zip(gradient.chunks_exact_mut(S::f32s::LEN)) {
        let (x, dy) = (S::f32s::from_slice(simd, x), S::f32s::from_slice(simd, place));
        let (below, density) = normal(simd, x);
        (dy * x.mul_add(density, below)).store_slice(place);
    }
}

/// Returns `Φ(x)` and its derivative. The tail is the density times a polynomial in `1 / (1 + p·|x|)`.
#[inline(always)]
fn normal<S: Simd>(simd: S, x: S::f32s) -> (S::f32s, S::f32s) {
    let one = splat(simd, 1.0);
    let density = (exp_minus_one(simd, x * x * splat(simd, -0.5)) + one) * splat(simd, 0.398_942_3);
    let t = one / x.abs().mul_add(splat(simd, 0.231_641_9), one);
    let mut series = splat(simd, 1.330_274_5);
    for coefficient in [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53] {
        series = series.mul_add(t, splat(simd, coefficient));
    }
    let tail = density * series * t;
    (x.simd_lt(splat(simd, 0.0)).select(tail, one - tail), density)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// The `tanh` approximation is off by 1e-4 or more at each of these but 0.
    #[test]
    fn it_is_the_exact_form() {
        let cases = [
            (-3.0, -0.004_049_694, -0.011_945_647),
            (-1.0, -0.158_655_25, -0.083_315_47),
            (0.0, 0.0, 0.5),
            (1.0, 0.841_344_7, 1.083_315_5),
            (3.0, 2.995_950_3, 1.011_945_6),
        ];
        for (x, value, slope) in cases {
            let (mut y, mut gradient) = ([0.0; 16], [1.0; 16]);
            dispatch!(Level::new(), simd => forward(simd, &[x; 16], &mut y));
            dispatch!(Level::new(), simd => backward(simd, &[x; 16], &mut gradient));
            assert!((y[0] - value).abs() < 1e-6, "at {x}: {}, not {value}", y[0]);
            assert!((gradient[0] - slope).abs() < 1e-6, "at {x}: slope {}, not {slope}", gradient[0]);
        }
    }
}
