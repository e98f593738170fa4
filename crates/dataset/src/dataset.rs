use derby_spec::Plan;
use sha2::{Digest, Sha256};

use crate::{DataError, PIXELS, Samples};

/// A `Dataset` holds exactly the samples that a plan uses, each with a label that the net can predict.
#[derive(Debug, PartialEq, Eq)]
pub struct Dataset {
    train: Samples,
    test: Samples,
    digest: String,
}

impl Dataset {
    /// Keeps the first samples of each part, as many as the plan needs.
    pub fn for_plan(plan: &Plan, mut train: Samples, mut test: Samples) -> Result<Self, DataError> {
        let size = plan.data();
        for (part, samples, needed) in [("training", &mut train, size.train), ("test", &mut test, size.test)] {
            if samples.len() < needed {
                return Err(DataError::TooFew { part, needed, found: samples.len() });
            }
            samples.truncate(needed);
            if let Some(sample) = samples.labels().iter().position(|&label| usize::from(label) >= size.classes) {
                return Err(DataError::Label { part, sample, label: samples.labels()[sample], classes: size.classes });
            }
        }
        Ok(Self::new(train, test))
    }

    /// Makes noise with arbitrary labels, the same on every machine: for checks and benchmarks that need no real data.
    pub fn synthetic(plan: &Plan) -> Self {
        let size = plan.data();
        let scrambled = |index: usize| {
            let spread = (index as u32).wrapping_mul(0x9E37_79B9);
            ((spread ^ (spread >> 15)).wrapping_mul(0x85EB_CA6B) >> 24) as u8
        };
        let part = |count: usize| Samples {
            pixels: (0..count * PIXELS).map(scrambled).collect(),
            labels: (0..count).map(|sample| (sample % size.classes) as u8).collect(),
        };
        Self::new(part(size.train), part(size.test))
    }

    pub fn train(&self) -> &Samples {
        &self.train
    }

    pub fn test(&self) -> &Samples {
        &self.test
    }

    /// Returns SHA-256 in hex of each part's count (64 bits, little-endian), pixels and labels; training part first.
    pub fn digest(&self) -> String {
        self.digest.clone()
    }

    fn new(train: Samples, test: Samples) -> Self {
        let mut hash = Sha256::new();
        for part in [&train, &test] {
            hash.update((part.len() as u64).to_le_bytes());
            // A browser switches to its optimised code only between calls.
            part.pixels.chunks(1 << 16).for_each(|pixels| hash.update(pixels));
            hash.update(&part.labels);
        }
        Self { digest: hex::encode(hash.finalize()), train, test }
    }
}
