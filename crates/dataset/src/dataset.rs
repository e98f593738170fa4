use derby_spec::Plan;
use sha2::{Digest, Sha256};

use crate::{DataError, Images, PIXELS, Samples};

static NO_SAMPLES: Samples = Samples { pixels: Vec::new(), labels: Vec::new() };

/// A `Dataset` holds exactly the samples that a plan uses, each with a label that the net can predict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dataset {
    train: Images,
    test: Images,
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
    ///
    /// For a spec with `data.synthetic`, this is the set that it describes.
    pub fn synthetic(plan: &Plan) -> Self {
        let size = plan.data();
        let shape = plan.spec().image_shape();
        if plan.spec().synthetic().is_some() || !plan.has_version_1_data() {
            let description = [shape.channels, shape.rows, shape.columns, size.classes, size.train, size.test];
            let description = description.map(|number| (number as u64).to_le_bytes());
            return Self {
                train: Images::synthetic(shape, 0, size.train, size.classes),
                test: Images::synthetic(shape, 1, size.test, size.classes),
                digest: hex::encode(
                    Sha256::new_with_prefix("synthetic").chain_update(description.as_flattened()).finalize(),
                ),
            };
        }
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

    /// Takes the first samples of a version 2 blob. Their digest follows from the blob's, so no pixel is read for it.
    pub(crate) fn of_blob(blob_digest: &str, [train, test]: [Images; 2]) -> Self {
        let counts = [&train, &test].map(|part| (part.len() as u64).to_le_bytes());
        let digest = Sha256::new_with_prefix(blob_digest).chain_update(counts.as_flattened()).finalize();
        Self { train, test, digest: hex::encode(digest) }
    }

    /// Returns the training part and the test part.
    #[doc(hidden)]
    pub fn parts(&self) -> [&Images; 2] {
        [&self.train, &self.test]
    }

    /// Returns the training samples of a version 1 set. Any other set has none in this form.
    pub fn train(&self) -> &Samples {
        self.train.grey().unwrap_or(&NO_SAMPLES)
    }

    /// Returns the test samples of a version 1 set. Any other set has none in this form.
    pub fn test(&self) -> &Samples {
        self.test.grey().unwrap_or(&NO_SAMPLES)
    }

    /// Returns SHA-256 in hex of each part's count (64 bits, little-endian), pixels and labels; training part first.
    ///
    /// For a set that version 1 cannot hold, it covers the digest of the set's blob and the two counts.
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
        Self { digest: hex::encode(hash.finalize()), train: train.into(), test: test.into() }
    }
}
