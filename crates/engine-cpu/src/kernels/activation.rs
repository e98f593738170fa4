//! Activation functions, in place. Each one's derivative follows from its output. NaN passes through, so
//! that a diverged net shows in its loss.

use fearless_simd::prelude::*;

use super::splat;

#[derive(Clone, Copy)]
pub(crate) enum Activation {
    Relu,
    Tanh,
    Sigmoid,
}

impl Activation {
    #[inline(always)]
    pub(crate) fn forward<S: Simd>(self, simd: S, values: &mut [f32]) {
        let (zero, one, two) = (splat(simd, 0.0), splat(simd, 1.0), splat(simd, 2.0));
        for place in values.chunks_exact_mut(S::f32s::LEN) {
            let x = S::f32s::from_slice(simd, place);
            let y = match self {
                Self::Relu => x.simd_lt(zero).select(zero, x),
                Self::Tanh => {
                    let e = exp_minus_one(simd, x + x);
                    e / (e + two)
                }
                Self::Sigmoid => one / (exp_minus_one(simd, -x) + two),
            };
            y.store_slice(place);
        }
    }

    /// Turns the output's gradient into the input's.
    #[inline(always)]
    pub(crate) fn backward<S: Simd>(self, simd: S, y: &[f32], gradient: &mut [f32]) {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        for (y, place) in y.chunks_exact(S::f32s::LEN).zip(gradient.chunks_exact_mut(S::f32s::LEN)) {
            let (y, dy) = (S::f32s::from_slice(simd, y), S::f32s::from_slice(simd, place));
            let dx = match self {
                Self::Relu => y.simd_gt(zero).select(dy, zero),
                Self::Tanh => dy * (one - y * y),
                Self::Sigmoid => dy * y * (one - y),
            };
            dx.store_slice(place);
        }
    }
}

/// With `x = n·ln 2 + r` and `|r| ≤ ln 2 / 2`: `eˣ − 1 = 2ⁿ·(eʳ − 1) + (2ⁿ − 1)`, and seven terms of
/// Taylor's series give `eʳ − 1` to float32's precision.
#[inline(always)]
pub(super) fn exp_minus_one<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    /// Both functions have long saturated here, and 2ⁿ is still a normal float.
    const LIMIT: f32 = 80.0;
    /// A head with few bits, so that `n` times it is exact.
    const LN_2_HEAD: f32 = 355.0 / 512.0;
    const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - LN_2_HEAD as f64) as f32;
    /// Adding this rounds to a whole number, and leaves that number plus the exponent's bias in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;

    let (low, high) = (splat(simd, -LIMIT), splat(simd, LIMIT));
    let x = x.simd_lt(low).select(low, x.simd_gt(high).select(high, x));
    let shifted = x.mul_add(splat(simd, std::f32::consts::LOG2_E), splat(simd, ROUNDER));
    let n = shifted - splat(simd, ROUNDER);
    let r = n.mul_add(splat(simd, -LN_2_TAIL), n.mul_add(splat(simd, -LN_2_HEAD), x));
    let mut series = splat(simd, 1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0] {
        series = series.mul_add(r, splat(simd, 1.0 / factorial));
    }
    let power = S::f32s::from_bits(shifted.to_bits() << 23);
    power.mul_add(series * r, power - splat(simd, 1.0))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    fn forward(activation: Activation, mut values: Vec<f32>) -> Vec<f32> {
        dispatch!(Level::new(), simd => activation.forward(simd, &mut values));
        values
    }

    #[test]
    fn tanh_and_sigmoid_are_within_a_few_last_places() {
        let inputs: Vec<f32> = (-4096..4096).map(|i| (i as f32 / 1000.0).powi(3)).collect();
        let sigmoid: fn(f64) -> f64 = |x| 1.0 / (1.0 + (-x).exp());
        for (activation, exact) in [(Activation::Tanh, f64::tanh as fn(f64) -> f64), (Activation::Sigmoid, sigmoid)] {
            for (&x, y) in inputs.iter().zip(forward(activation, inputs.clone())) {
                let exact = exact(x.into());
                assert!((f64::from(y) - exact).abs() <= 4e-7 * exact.abs(), "at {x}: {y}, not {exact}");
            }
        }
    }

    #[test]
    fn infinities_saturate_and_nan_survives() {
        let run = |activation, x| forward(activation, vec![x; 16])[0];
        assert_eq!([run(Activation::Tanh, f32::INFINITY), run(Activation::Tanh, f32::NEG_INFINITY)], [1.0, -1.0]);
        assert_eq!(run(Activation::Sigmoid, f32::INFINITY), 1.0);
        for activation in [Activation::Relu, Activation::Tanh, Activation::Sigmoid] {
            assert!(run(activation, f32::NAN).is_nan());
        }
    }
}
