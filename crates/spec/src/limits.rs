//! The largest spec that is accepted. Each limit is checked by arithmetic alone.

/// Bytes of JSON.
pub const TEXT_BYTES: usize = 256 * 1024;

/// Entries in `layers`.
pub const LAYERS: usize = 256;

/// Trainable numbers.
pub const PARAMETERS: u64 = 50_000_000;

/// Bytes that one batch's layer outputs and padded inputs take as float32.
pub const ACTIVATION_BYTES: u64 = 4 << 30;

/// A smaller batch counts as this many samples, since an engine works on whole vectors of them.
pub(crate) const SMALLEST_COUNTED_BATCH: u64 = 16;

/// Optimizer steps in a run.
pub const STEPS: u64 = 10_000_000;

/// Images in a data set, training and test together. EMNIST's largest set has 814,255.
pub const IMAGES: usize = 1_000_000;

/// Classes in a data set, since a label is one byte.
pub const CLASSES: usize = 256;
