//! The counter-based generator behind first weights, sample order and dropout.
//!
//! Any draw can be computed on its own in wrapping 32-bit arithmetic, so threads and shaders need no shared state.

const GOLDEN: u32 = 0x9E37_79B9;

#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x85EB_CA6B);
    x = (x ^ (x >> 13)).wrapping_mul(0xC2B2_AE35);
    x ^ (x >> 16)
}

fn key(seed: u32, words: &[usize]) -> u32 {
    words.iter().fold(mix(seed.wrapping_add(GOLDEN)), |k, &word| mix(k.wrapping_add(GOLDEN).wrapping_add(word as u32)))
}

#[inline(always)]
fn draw(key: u32, index: u32) -> u32 {
    mix(key.wrapping_add(index.wrapping_add(1).wrapping_mul(GOLDEN)))
}

/// A layer's first weights (`slot` 0) or biases (`slot` 1), uniform within ±1/√`fan_in`.
pub(crate) fn first_values(seed: u32, layer: usize, slot: usize, count: usize, fan_in: usize) -> Vec<f32> {
    let (key, root) = (key(seed, &[1, layer, slot]), (fan_in as f64).sqrt());
    (0..count as u32).map(|i| ((2.0 * f64::from(draw(key, i) >> 8) / f64::from(1 << 24) - 1.0) / root) as f32).collect()
}

/// `0..count`, shuffled.
pub fn sample_order(seed: u32, epoch: usize, count: usize) -> Vec<u32> {
    let key = key(seed, &[2, epoch]);
    let mut order: Vec<u32> = (0..count as u32).collect();
    for i in (1..count).rev() {
        order.swap(i, ((u64::from(draw(key, i as u32)) * (i as u64 + 1)) >> 32) as usize);
    }
    order
}

/// One dropout layer's mask at one step.
#[derive(Clone, Copy, Debug)]
pub struct DropoutMask {
    key: u32,
    threshold: u32,
    scale: f32,
}

impl DropoutMask {
    pub fn new(seed: u32, layer: usize, step: usize, p: f64) -> Self {
        Self {
            key: key(seed, &[3, layer, step]),
            threshold: (p * 2f64.powi(32)) as u32,
            scale: (1.0 / (1.0 - p)) as f32,
        }
    }

    /// What multiplies element `index` of the whole batch: 0, or `1 / (1 − p)` if it is kept.
    #[inline(always)]
    pub fn factor(&self, index: u32) -> f32 {
        if draw(self.key, index) >= self.threshold { self.scale } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_documented_check_values() {
        assert_eq!(mix(1), 0x514E_28B7);
        let k = key(42, &[1, 0, 0]);
        assert_eq!(k, 0x0ED0_93BD);
        assert_eq!([0, 1, 2].map(|i| draw(k, i)), [669_474_721, 820_633_690, 2_351_240_052]);
        assert_eq!(sample_order(42, 0, 10), [8, 5, 4, 6, 1, 0, 9, 2, 3, 7]);
    }
}
