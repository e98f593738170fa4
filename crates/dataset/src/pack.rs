//! Release 1's view of a set's blob, which knows only version 1. The product uses [`blob`](crate::blob).
//!
//! After the magic come the version, the classes, and the training and test counts, each 32 bits and little-endian.
//! Then each part has its labels and its pixels.

use derby_spec::{DataSize, Plan};

use crate::{DataError, Dataset, PIXELS, Samples};

const MAGIC: &[u8; 8] = b"DERBYSET";
const VERSION: u32 = 1;

/// A `Pack` is a view of the blob that holds a user's data set.
#[derive(Clone, Copy)]
pub struct Pack<'a> {
    size: DataSize,
    body: &'a [u8],
}

impl<'a> Pack<'a> {
    pub fn encode(train: &Samples, test: &Samples, classes: usize) -> Vec<u8> {
        let header = [VERSION, classes as u32, train.len() as u32, test.len() as u32].map(u32::to_le_bytes);
        [MAGIC, header.as_flattened(), &train.labels, &train.pixels, &test.labels, &test.pixels].concat()
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, DataError> {
        let (header, body) =
            bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk::<16>).ok_or(DataError::NotPack)?;
        let [version, classes, train, test] =
            std::array::from_fn(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        if version != VERSION || (u64::from(train) + u64::from(test)) * (PIXELS as u64 + 1) != body.len() as u64 {
            return Err(DataError::NotPack);
        }
        Ok(Self { size: DataSize::new(train as usize, test as usize, classes as usize), body })
    }

    pub fn size(self) -> DataSize {
        self.size
    }

    /// Returns the first `limit` test samples.
    pub fn test(self, limit: usize) -> Samples {
        part(&self.body[self.size.train * (PIXELS + 1)..], self.size.test, limit)
    }

    pub fn for_plan(self, plan: &Plan) -> Result<Dataset, DataError> {
        Dataset::for_plan(plan, part(self.body, self.size.train, plan.data().train), self.test(plan.data().test))
    }
}

fn part(bytes: &[u8], count: usize, limit: usize) -> Samples {
    let kept = count.min(limit);
    Samples { labels: bytes[..kept].into(), pixels: bytes[count..][..kept * PIXELS].into() }
}
