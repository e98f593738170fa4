//! Weights and data travel and are stored in parts, under the digest of the whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::Result;
use derby_protocol::wire::{BlobPart, Reason, Refusal};
use sha2::{Digest, Sha256};

use super::files;

/// The most bytes in a blob that is put together in memory, which is room for the weights of the largest net.
pub(crate) const MOST_BYTES_IN_MEMORY: u64 = 4 << 30;

/// Returns the most bytes of a data set that are held in memory. `DERBY_SET_MEMORY` gives them in megabytes.
pub(crate) fn set_memory() -> u64 {
    let megabytes = std::env::var("DERBY_SET_MEMORY").ok().and_then(|text| text.trim().parse::<u64>().ok());
    megabytes.unwrap_or(256).saturating_mul(1_000_000)
}

/// Says whether so many bytes stay on the disk, where they are verified only once.
pub(crate) fn is_large(bytes: u64) -> bool {
    bytes > set_memory()
}

/// Says whether the rest of a file has this digest.
pub(crate) fn matches(mut file: &File, digest: &str) -> io::Result<bool> {
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    while let read @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hex::encode(hash.finalize()) == digest)
}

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
    file.seek(SeekFrom::Start(bytes_of(part)))?;
    file.take(BlobPart::BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Some(BlobPart::new(digest, part, parts, &bytes)))
}

/// Returns the most bytes that this many parts can have.
pub(crate) fn bytes_of(parts: usize) -> u64 {
    (parts as u64).saturating_mul(BlobPart::BYTES as u64)
}

pub(crate) fn malformed(problem: &str) -> Refusal {
    Refusal::new(Reason::Malformed, format!("The blob {problem}. Send it again."))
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
        if bytes_of(part.parts) > MOST_BYTES_IN_MEMORY {
            let message = format!("The upload is over the limit of {} GiB.", MOST_BYTES_IN_MEMORY >> 30);
            return Err(Refusal::new(Reason::Limit, message));
        }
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
        let Self { sink, mut hash, expected } = std::mem::take(self);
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
