//! The largest spec that is accepted. Each limit is checked by arithmetic alone.

/// A spec has at most this many bytes of JSON.
pub const TEXT_BYTES: usize = 256 * 1024;

/// `layers` has at most this many entries.
pub const LAYERS: usize = 256;

/// A net has at most this many trainable numbers.
pub const PARAMETERS: u64 = 50_000_000;

/// One batch's layer outputs and padded inputs take at most this many bytes as float32.
pub const ACTIVATION_BYTES: u64 = 4 << 30;

/// A smaller batch counts as this many samples, since an engine works on whole vectors of them.
pub(crate) const SMALLEST_COUNTED_BATCH: u64 = 16;

/// A run has at most this many optimizer steps.
pub const STEPS: u64 = 10_000_000;

/// A data set has at most this many images, training and test together. EMNIST's largest set has 814,255.
pub const IMAGES: usize = 1_000_000;

/// A data set has at most this many classes, since a label is one byte.
pub const CLASSES: usize = 256;
