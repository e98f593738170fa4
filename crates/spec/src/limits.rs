//! The largest spec that is accepted. Each limit is checked by arithmetic alone.
//!
//! A spec that passes a limit of version 1 is of version 2. Whether a run fits is then its device's to say.

use crate::data::DataSize;

/// A spec has at most this many bytes of JSON.
pub const TEXT_BYTES: usize = 256 * 1024;

/// A run has at most this many optimizer steps.
pub const STEPS: u64 = 10_000_000;

/// In version 1, `layers` has at most this many entries.
pub const LAYERS: usize = 256;

/// In version 1, a net has at most this many trainable numbers.
pub const PARAMETERS: u64 = 50_000_000;

/// In release 1, one batch's layer outputs and padded inputs take at most this many bytes as float32.
pub const ACTIVATION_BYTES: u64 = 4 << 30;

/// In version 1, a data set has at most this many images, training and test together.
pub const IMAGES: usize = 1_000_000;

/// In version 1, a data set has at most this many classes, since a label is one byte.
pub const CLASSES: usize = 256;

/// Residuals nest at most this deep.
pub(crate) const NESTING: usize = 8;

/// An image has at most this many channels.
#[doc(hidden)]
pub const CHANNELS: usize = 4;

/// An image has at most this many rows or columns, and its border is at most this wide.
#[doc(hidden)]
pub const SIDE: usize = 4096;

/// The limits that differ between versions.
#[doc(hidden)]
#[derive(Debug)]
pub struct Limits {
    pub version: u32,
    /// At any depth.
    pub layers: usize,
    pub parameters: u64,
    /// One sample's layer outputs and padded inputs, as float32.
    pub sample_bytes: u64,
    /// The same for a whole batch.
    pub batch_bytes: Option<u64>,
    /// Training and test together.
    pub images: usize,
    pub classes: usize,
}

impl Limits {
    pub const VERSION_1: Self = Self {
        version: 1,
        layers: LAYERS,
        parameters: PARAMETERS,
        // A smaller batch counts as 16 samples, since an engine works on whole vectors of them.
        sample_bytes: ACTIVATION_BYTES / 16,
        batch_bytes: Some(ACTIVATION_BYTES),
        images: IMAGES,
        classes: CLASSES,
    };

    pub const LATEST: Self = Self {
        version: 2,
        layers: 1024,
        parameters: 500_000_000,
        sample_bytes: 2 << 30,
        batch_bytes: None,
        images: 20_000_000,
        classes: 65_536,
    };

    /// Says whether a data set of this size is within them.
    pub fn admit(&self, size: DataSize) -> bool {
        size.train.saturating_add(size.test) <= self.images && size.classes <= self.classes
    }
}
