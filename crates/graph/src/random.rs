//! The counter-based generator behind all of a run's random numbers. `docs/spec.md` defines it.
//!
//! Any draw can be computed on its own in wrapping 32-bit arithmetic, so threads and shaders need no shared state.

use serde::Serialize;

const GOLDEN: u32 = 0x9E37_79B9;

/// What random numbers are for. Each purpose has keys of its own.
#[derive(Clone, Copy)]
pub enum Stream {
    Weights = 1,
    SampleOrder = 2,
    Dropout = 3,
    Augmentation = 4,
    SyntheticPixels = 5,
    SyntheticLabels = 6,
}

/// Names one endless list of random numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Key(u32);

impl Key {
    pub fn new(seed: u32, stream: Stream) -> Self {
        Self(mix(seed.wrapping_add(GOLDEN))).derive(stream as usize)
    }

    /// Returns the key of one layer, epoch or step within this key's purpose.
    pub fn derive(self, word: usize) -> Self {
        Self(mix(self.0.wrapping_add(GOLDEN).wrapping_add(word as u32)))
    }

    /// Returns the number at `index` of the list.
    #[inline(always)]
    pub fn draw(self, index: u32) -> u32 {
        mix(self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(GOLDEN)))
    }

    /// Returns the number at `index` of the list, scaled to lie below `count`.
    pub fn draw_below(self, index: u32, count: usize) -> usize {
        ((u64::from(self.draw(index)) * count as u64) >> 32) as usize
    }

    /// Returns the key as a number, for a shader that draws by itself.
    pub fn bits(self) -> u32 {
        self.0
    }
}

#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x85EB_CA6B);
    x = (x ^ (x >> 13)).wrapping_mul(0xC2B2_AE35);
    x ^ (x >> 16)
}

/// One dropout operation's factors at one step.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    key: Key,
    /// A value is kept if its draw is at least this.
    pub threshold: u32,
    /// The factor of a value that is kept.
    pub scale: f32,
}

impl Mask {
    pub fn new(key: Key, p: f64) -> Self {
        Self { key, threshold: (p * 2f64.powi(32)) as u32, scale: (1.0 / (1.0 - p)) as f32 }
    }

    /// Returns what multiplies element `index` of the whole batch: 0, or `1 / (1 − p)` if it is kept.
    #[inline(always)]
    pub fn factor(&self, index: u32) -> f32 {
        if self.key.draw(index) >= self.threshold { self.scale } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_documented_check_values() {
        assert_eq!(mix(1), 0x514E_28B7);
        let key = Key::new(42, Stream::Weights).derive(0).derive(0);
        assert_eq!(key.bits(), 0x0ED0_93BD);
        assert_eq!([0, 1, 2].map(|index| key.draw(index)), [669_474_721, 820_633_690, 2_351_240_052]);
    }
}
