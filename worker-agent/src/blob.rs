//! Weights travel and are stored in parts, under the digest of the whole.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use derby_protocol::wire::{BlobPart, Reason, Refusal};
use sha2::{Digest, Sha256};

pub(crate) const PART_BYTES: usize = 256 << 10;

/// Room for the weights of the largest net that a spec may have.
pub(crate) const MOST_BYTES: usize = 512 << 20;

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn part(digest: &str, part: usize, parts: usize, bytes: &[u8]) -> BlobPart {
    let mut message = BlobPart::default();
    (message.digest, message.part, message.parts, message.data) =
        (digest.to_owned(), part, parts, STANDARD.encode(bytes));
    message
}

/// A blob that is arriving.
#[derive(Default)]
pub(crate) struct Assembly {
    bytes: Vec<u8>,
    parts: usize,
}

impl Assembly {
    /// Returns the blob once it is whole and has its digest. Part 0 starts afresh.
    pub(crate) fn add(&mut self, part: &BlobPart) -> Result<Option<Vec<u8>>, Refusal> {
        let malformed = |problem: &str| Refusal::new(Reason::Malformed, format!("The blob {problem}. Send it again."));
        if part.parts > MOST_BYTES / PART_BYTES {
            return Err(Refusal::new(
                Reason::Limit,
                format!("The upload is over the limit of {} MiB.", MOST_BYTES >> 20),
            ));
        }
        if part.part == 0 {
            *self = Self::default();
        }
        if part.part != self.parts || part.part >= part.parts {
            return Err(malformed("has a part out of order"));
        }
        let bytes = STANDARD.decode(&part.data).ok().filter(|bytes| bytes.len() <= PART_BYTES);
        self.bytes.extend(bytes.ok_or_else(|| malformed("has a part that is not base64 of at most 256 KiB"))?);
        self.parts += 1;
        if self.parts < part.parts {
            return Ok(None);
        }
        let whole = std::mem::take(self).bytes;
        if digest(&whole) == part.digest { Ok(Some(whole)) } else { Err(malformed("does not match its digest")) }
    }
}
