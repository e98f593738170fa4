//! A confusion matrix that holds only the cells that are not zero, and its bytes.
//!
//! The bytes are [`MAGIC`] and then little-endian `u32` numbers: the format's version, the number of classes, the
//! number of cells, and each cell's label, prediction and count. Cells are sorted by label and then by prediction,
//! so a matrix has only one form, and one digest.

use std::collections::BTreeMap;

const MAGIC: &[u8] = b"DERBYCNF";
const VERSION: u32 = 1;

/// Counts how often each label was predicted as each class. Its size grows with the mistakes, not with the classes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfusionMatrix {
    classes: u32,
    /// The key is the label and the prediction. No count is zero.
    counts: BTreeMap<(u32, u32), u32>,
}

/// Says why bytes are not a confusion matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfusionError {
    #[error("this is not a confusion matrix")]
    OtherFormat,
    #[error("the confusion matrix has version {0} of its format, and this program reads version {VERSION}; update it")]
    Version(u32),
    #[error("the confusion matrix is damaged; fetch it again")]
    Damaged,
}

impl ConfusionMatrix {
    /// A matrix of up to this many classes travels inside its event. A larger one travels as a blob.
    pub const MOST_CLASSES_IN_EVENT: u32 = 256;

    /// Makes a matrix that has counted no sample yet.
    pub fn new(classes: u32) -> Self {
        Self { classes, counts: BTreeMap::new() }
    }

    /// Returns the number of rows, which is also the number of columns.
    pub fn classes(&self) -> u32 {
        self.classes
    }

    /// Counts one sample.
    ///
    /// # Panics
    ///
    /// It panics if `label` or `prediction` is not one of the classes.
    pub fn add(&mut self, label: u32, prediction: u32) {
        assert!(label.max(prediction) < self.classes, "({label}, {prediction}) is outside {} classes", self.classes);
        *self.counts.entry((label, prediction)).or_default() += 1;
    }

    /// Lists the cells that are not zero as `[label, prediction, count]`, sorted by label and then by prediction.
    pub fn cells(&self) -> impl Iterator<Item = [u32; 3]> {
        self.counts.iter().map(|(&(label, prediction), &count)| [label, prediction, count])
    }

    /// Returns every count as `[label][prediction]`, or `None` if there are too many classes for an event.
    pub fn to_rows(&self) -> Option<Vec<Vec<u32>>> {
        if self.classes > Self::MOST_CLASSES_IN_EVENT {
            return None;
        }
        let mut rows = vec![vec![0; self.classes as usize]; self.classes as usize];
        for [label, prediction, count] in self.cells() {
            rows[label as usize][prediction as usize] = count;
        }
        Some(rows)
    }

    /// Writes the blob. An event names it by the SHA-256 of these bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [VERSION, self.classes, self.counts.len() as u32];
        let numbers = header.into_iter().chain(self.cells().flatten());
        MAGIC.iter().copied().chain(numbers.flat_map(u32::to_le_bytes)).collect()
    }

    /// Reads a blob. It accepts only what [`to_bytes`](Self::to_bytes) can write.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ConfusionError> {
        let (words, remainder) = bytes.strip_prefix(MAGIC).ok_or(ConfusionError::OtherFormat)?.as_chunks();
        let numbers: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
        if let Some(&version) = numbers.first().filter(|&&version| version != VERSION) {
            return Err(ConfusionError::Version(version));
        }
        let (&[_, classes, length], cells) = numbers.split_first_chunk().ok_or(ConfusionError::Damaged)?;
        let (cells, partial_cell) = cells.as_chunks::<3>();
        let is_whole = remainder.is_empty() && partial_cell.is_empty() && cells.len() == length as usize;
        let is_sorted = cells.is_sorted_by(|before, after| before[..2] < after[..2]);
        let is_in_range = cells.iter().all(|&[label, prediction, count]| label.max(prediction) < classes && count > 0);
        if !(is_whole && is_sorted && is_in_range) {
            return Err(ConfusionError::Damaged);
        }
        let counts = cells.iter().map(|&[label, prediction, count]| ((label, prediction), count)).collect();
        Ok(Self { classes, counts })
    }
}
