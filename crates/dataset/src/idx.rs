//! IDX, MNIST's own format: a magic number, big-endian dimensions, then bytes.

use std::io::{self, Read, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::{DataError, PIXELS, Samples};

const IMAGES: &str = "images";
const LABELS: &str = "labels";
const IMAGES_MAGIC: usize = 0x803;
const LABELS_MAGIC: usize = 0x801;

/// Taken on a header's word, which saves copying as the samples grow. It holds MNIST.
const RESERVED_BYTES: u64 = 48 << 20;

impl Samples {
    /// Reads at most `limit` samples from a pair of IDX files, gzipped or not. The rest is not decoded.
    pub fn from_idx(images: &[u8], labels: &[u8], limit: usize) -> Result<Self, DataError> {
        let (mut images, mut labels) = (unzipped(images), unzipped(labels));
        let count = label_count(&mut labels)?;
        expect_images(&mut images, count)?;
        let (mut samples, wanted) = (Self::default(), count.min(limit));
        append(&mut labels, LABELS, wanted, 1, &mut samples.labels)?;
        append(&mut images, IMAGES, wanted, PIXELS, &mut samples.pixels)?;
        if wanted == count {
            verify_checksum(&mut labels, LABELS)?;
            verify_checksum(&mut images, IMAGES)?;
        }
        Ok(samples)
    }

    /// Joins pieces that [`Samples::piece`] made.
    pub fn from_pieces(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, DataError> {
        let (mut samples, mut pieces) = (Self::default(), pieces.into_iter());
        while let Some(piece) = pieces.next() {
            let mut piece = unzipped(piece.as_ref());
            let count = label_count(&mut piece)?;
            let expected = (count as u64 * PIXELS as u64).saturating_mul(1 + pieces.size_hint().0 as u64);
            samples.pixels.reserve(expected.min(RESERVED_BYTES) as usize);
            append(&mut piece, LABELS, count, 1, &mut samples.labels)?;
            expect_images(&mut piece, count)?;
            append(&mut piece, IMAGES, count, PIXELS, &mut samples.pixels)?;
            verify_checksum(&mut piece, IMAGES)?;
        }
        Ok(samples)
    }

    /// Returns some samples as one download: their IDX labels and then their IDX images, gzipped together.
    pub fn piece(&self, range: Range<usize>) -> Vec<u8> {
        let header = |words: &[usize]| words.iter().flat_map(|&word| (word as u32).to_be_bytes()).collect::<Vec<_>>();
        let plain = [
            &header(&[LABELS_MAGIC, range.len()]),
            &self.labels[range.clone()],
            &header(&[IMAGES_MAGIC, range.len(), 28, 28]),
            self.images()[range].as_flattened(),
        ];
        let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
        zipped.write_all(&plain.concat()).and_then(|()| zipped.finish()).expect("writing to memory cannot fail")
    }
}

/// Decides by the bytes, since browsers and servers unzip files without renaming them.
fn unzipped(bytes: &[u8]) -> Box<dyn Read + '_> {
    if bytes.starts_with(&[0x1F, 0x8B]) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) }
}

fn word(file: &mut impl Read, what: &'static str) -> Result<usize, DataError> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes).map_err(|cause| DataError::Damaged { what, cause })?;
    Ok(u32::from_be_bytes(bytes) as usize)
}

fn label_count(file: &mut impl Read) -> Result<usize, DataError> {
    match word(file, LABELS)? {
        LABELS_MAGIC => word(file, LABELS),
        _ => Err(DataError::NotIdx(LABELS)),
    }
}

fn expect_images(file: &mut impl Read, labels: usize) -> Result<(), DataError> {
    if word(file, IMAGES)? != IMAGES_MAGIC {
        return Err(DataError::NotIdx(IMAGES));
    }
    match (word(file, IMAGES)?, word(file, IMAGES)?, word(file, IMAGES)?) {
        (images, 28, 28) if images == labels => Ok(()),
        (images, 28, 28) => Err(DataError::CountsDiffer { images, labels }),
        (_, rows, columns) => Err(DataError::ImageSize { rows, columns }),
    }
}

/// Past `RESERVED_BYTES`, memory grows with the bytes that are really there, whatever count the header claims.
fn append(
    file: &mut impl Read,
    what: &'static str,
    count: usize,
    size: usize,
    to: &mut Vec<u8>,
) -> Result<(), DataError> {
    let wanted = count as u64 * size as u64;
    to.reserve(wanted.min(RESERVED_BYTES) as usize);
    match file.take(wanted).read_to_end(to) {
        Ok(read) if read as u64 == wanted => Ok(()),
        Ok(read) => Err(DataError::Damaged { what, cause: io::Error::other(format!("{} of {count}", read / size)) }),
        Err(cause) => Err(DataError::Damaged { what, cause }),
    }
}

/// gzip compares its checksum only when a read reaches the end, and damage can leave bytes before it.
fn verify_checksum(file: &mut impl Read, what: &'static str) -> Result<(), DataError> {
    const MOST_SPARE_BYTES: u64 = 1 << 20;
    match io::copy(&mut file.take(MOST_SPARE_BYTES), &mut io::sink()) {
        Ok(MOST_SPARE_BYTES) => Err(DataError::Damaged { what, cause: io::Error::other("more than the header says") }),
        spare => spare.map(drop).map_err(|cause| DataError::Damaged { what, cause }),
    }
}
