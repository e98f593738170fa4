//! The start of a blob, from which the place of every label and pixel follows.

use std::io::Read;

use derby_graph::Shape;
use derby_spec::DataSize;
use derby_spec::limits::{self, Limits};

use crate::error::DataError;

const MAGIC: &[u8; 8] = b"DERBYSET";

/// Describes a blob. A `part` is 0 for training and 1 for test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    pub size: DataSize,
    pub shape: Shape,
}

impl Header {
    /// Picks the oldest version that can hold the set.
    pub fn new(size: DataSize, shape: Shape) -> Self {
        let is_version_1 = shape == Shape::image(1, 28, 28) && Limits::VERSION_1.admit(size);
        Self { version: if is_version_1 { 1 } else { 2 }, size, shape }
    }

    /// Returns the bytes before the details, which are all of a version 1 blob.
    pub fn samples_end(self) -> u64 {
        self.labels_at(2)
    }

    pub(super) fn read(blob: &mut dyn Read) -> Result<Self, DataError> {
        let mut magic = [0; 8];
        if blob.read_exact(&mut magic).is_err() || magic != *MAGIC {
            return Err(DataError::NotPack);
        }
        let mut word = || {
            let mut bytes = [0; 4];
            blob.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes) as usize).map_err(|_| DataError::NotPack)
        };
        let version = word()? as u32;
        let classes = word()?;
        let size = DataSize::new(word()?, word()?, classes);
        let shape = match version {
            0 => return Err(DataError::NotPack),
            1 => Shape::image(1, 28, 28),
            2 => Shape::image(word()?, word()?, word()?),
            newer => return Err(DataError::NewerPack(newer)),
        };
        let is_sound = (1..=limits::CHANNELS).contains(&shape.channels)
            && [shape.rows, shape.columns].iter().all(|side| (1..=limits::SIDE).contains(side))
            && Limits::LATEST.admit(size);
        is_sound.then_some(Self { version, size, shape }).ok_or(DataError::NotPack)
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        let Self { version, size, shape } = self;
        let words = [version as usize, size.classes, size.train, size.test, shape.channels, shape.rows, shape.columns];
        let words = words.into_iter().take(self.words()).flat_map(|word| (word as u32).to_le_bytes());
        MAGIC.iter().copied().chain(words).collect()
    }

    pub(super) fn counts(self) -> [usize; 2] {
        [self.size.train, self.size.test]
    }

    pub(super) fn label_bytes(self) -> usize {
        if self.version == 1 { 1 } else { 4 }
    }

    pub(super) fn labels_at(self, part: usize) -> u64 {
        let samples: usize = self.counts()[..part].iter().sum();
        (MAGIC.len() + 4 * self.words()) as u64 + samples as u64 * (self.label_bytes() + self.shape.size()) as u64
    }

    pub(super) fn pixels_at(self, part: usize) -> u64 {
        self.labels_at(part) + (self.counts()[part] * self.label_bytes()) as u64
    }

    fn words(self) -> usize {
        if self.version == 1 { 4 } else { 7 }
    }
}
