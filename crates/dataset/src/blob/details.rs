//! What is known of a set beside its samples.

use serde::{Deserialize, Serialize};

/// Holds a set's statistics and its classes' names. A version 2 blob ends with them, and a version 1 blob lacks them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Each channel's mean over the training part, on a scale of 0 to 1, to four places.
    pub mean: Vec<f64>,
    /// The same for the standard deviation.
    pub std: Vec<f64>,
    /// There is one for each class, or none at all. They are users' text.
    pub class_names: Vec<String>,
}

// Neither counting nor JSON gives a NaN.
impl Eq for Details {}

/// Adds up each channel's bytes and their squares. Whole numbers give every machine the same result.
pub(super) struct Moments {
    sums: Vec<[u64; 2]>,
    /// In each channel.
    count: u64,
}

impl Moments {
    pub(super) fn new(channels: usize) -> Self {
        Self { sums: vec![[0; 2]; channels], count: 0 }
    }

    pub(super) fn add(&mut self, image: &[u8]) {
        let area = image.len() / self.sums.len();
        self.count += area as u64;
        for (plane, [sum, squares]) in image.chunks(area).zip(&mut self.sums) {
            // So few squares fit in 32 bits, of which a vector holds more.
            for bytes in plane.chunks(1 << 16) {
                *sum += u64::from(bytes.iter().fold(0u32, |sum, &byte| sum.wrapping_add(byte.into())));
                let square = |&byte: &u8| u32::from(byte).wrapping_mul(byte.into());
                *squares += u64::from(bytes.iter().map(square).fold(0, u32::wrapping_add));
            }
        }
    }

    pub(super) fn details(&self, class_names: Vec<String>) -> Details {
        let rounded = |bytes: f64| (bytes / 255.0 * 1e4).round() / 1e4;
        let channels = self.sums.iter().map(|sums| {
            let [mean, mean_square] = sums.map(|sum| sum as f64 / self.count.max(1) as f64);
            (rounded(mean), rounded((mean_square - mean * mean).max(0.0).sqrt()))
        });
        let (mean, std) = channels.unzip();
        Details { mean, std, class_names }
    }
}
