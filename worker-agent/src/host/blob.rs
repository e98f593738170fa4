//! Weights and data travel and are stored in parts, under the digest of the whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::Result;
use derby_protocol::wire::{BlobPart, Reason, Refusal};
use sha2::{Digest, Sha256};

use super::files;

/// The most bytes in a blob, which is room for the largest data set, and for the weights of the largest net.
pub(crate) const MOST_BYTES: usize = 768 << 20;

/// Returns the SHA-256 in hex, which is a blob's name.
pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns one part of the blob in a file, or `None` if it has no such part.
pub(crate) fn part_of(mut file: File, digest: &str, part: usize) -> io::Result<Option<BlobPart>> {
    let parts = file.metadata()?.len().div_ceil(BlobPart::BYTES as u64) as usize;
    if part >= parts {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start((part * BlobPart::BYTES) as u64))?;
    file.take(BlobPart::BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Some(BlobPart::new(digest, part, parts, &bytes)))
}

/// Returns the most bytes that this part's whole blob can have. It refuses a blob that is over the limit.
pub(crate) fn most_bytes_of(part: &BlobPart) -> Result<u64, Refusal> {
    if part.parts > MOST_BYTES / BlobPart::BYTES {
        return Err(Refusal::new(Reason::Limit, format!("The upload is over the limit of {} MiB.", MOST_BYTES >> 20)));
    }
    Ok((part.parts * BlobPart::BYTES) as u64)
}

/// A blob that is arriving.
pub(crate) struct Assembly<W> {
    /// Where the bytes go. It is `None` between blobs.
    sink: Option<W>,
    hash: Sha256,
    /// The next part, and how many the first one announced.
    expected: (usize, usize),
}

impl<W> Default for Assembly<W> {
    fn default() -> Self {
        Self { sink: None, hash: Sha256::new(), expected: (0, 0) }
    }
}

impl Assembly<Vec<u8>> {
    /// Takes the next part, and returns the blob once it is whole and has its digest.
    pub(crate) fn add(&mut self, part: &BlobPart) -> Result<Option<Vec<u8>>, Refusal> {
        self.add_to(part, || Ok(Vec::new()))
    }
}

impl<W: Write> Assembly<W> {
    /// Returns the sink once the blob is whole and has its digest. Part 0 starts afresh, in the sink that `open` gives.
    pub(crate) fn add_to(
        &mut self,
        part: &BlobPart,
        open: impl FnOnce() -> Result<W, Refusal>,
    ) -> Result<Option<W>, Refusal> {
        let malformed = |problem: &str| Refusal::new(Reason::Malformed, format!("The blob {problem}. Send it again."));
        let Self { sink, mut hash, expected } = std::mem::take(self);
        most_bytes_of(part)?;
        let mut sink = match sink {
            _ if part.part == 0 && part.parts > 0 => {
                hash.reset();
                open()?
            }
            Some(sink) if (part.part, part.parts) == expected => sink,
            _ => return Err(malformed("has a part out of order")),
        };
        let bytes = part.bytes().ok_or_else(|| malformed("has a part that is not base64 of at most 256 KiB"))?;
        sink.write_all(&bytes).map_err(cannot_store)?;
        hash.update(bytes);
        if part.part + 1 < part.parts {
            *self = Self { sink: Some(sink), hash, expected: (part.part + 1, part.parts) };
            return Ok(None);
        }
        if hex::encode(hash.finalize()) == part.digest {
            Ok(Some(sink))
        } else {
            Err(malformed("does not match its digest"))
        }
    }
}

/// Turns a failure to write a blob into a refusal with its cure.
pub(crate) fn cannot_store(error: io::Error) -> Refusal {
    let cure = files::cure(&error);
    Refusal::new(
        Reason::Storage,
        format!("The blob could not be stored ({error}). On the machine that took it, {cure}."),
    )
}
