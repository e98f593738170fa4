//! Weights and data travel and are stored in parts, under the digest of the whole.

use std::io::Write;

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use sha2::{Digest, Sha256};

/// Room for the largest data set, and for the weights of the largest net.
pub(crate) const MOST_BYTES: usize = 768 << 20;

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A blob that is arriving.
pub(crate) struct Assembly<W> {
    /// `None` between blobs.
    sink: Option<W>,
    hash: Sha256,
    parts: usize,
}

impl<W> Default for Assembly<W> {
    fn default() -> Self {
        Self { sink: None, hash: Sha256::new(), parts: 0 }
    }
}

impl Assembly<Vec<u8>> {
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
        let Self { sink, mut hash, parts } = std::mem::take(self);
        if part.parts > MOST_BYTES / BlobPart::BYTES {
            return Err(Refusal::new(
                Reason::Limit,
                format!("The upload is over the limit of {} MiB.", MOST_BYTES >> 20),
            ));
        }
        let mut sink = match sink {
            _ if part.part == 0 && part.parts > 0 => {
                hash.reset();
                open()?
            }
            Some(sink) if part.part == parts && part.part < part.parts => sink,
            _ => return Err(malformed("has a part out of order")),
        };
        let bytes = part.bytes().ok_or_else(|| malformed("has a part that is not base64 of at most 256 KiB"))?;
        sink.write_all(&bytes).map_err(cannot_store)?;
        hash.update(bytes);
        if part.part + 1 < part.parts {
            *self = Self { sink: Some(sink), hash, parts: part.part + 1 };
            return Ok(None);
        }
        if hex::encode(hash.finalize()) == part.digest {
            Ok(Some(sink))
        } else {
            Err(malformed("does not match its digest"))
        }
    }
}

pub(crate) fn cannot_store(error: std::io::Error) -> Refusal {
    Refusal::new(
        Reason::Storage,
        format!("The blob could not be stored ({error}). Free some space in the state folder."),
    )
}
