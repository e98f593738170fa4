//! The parts in which large things travel.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// Carries one part of a blob, which is a file that is named by its digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BlobPart {
    /// This is the SHA-256, in hex, of the whole blob.
    pub digest: String,
    /// Parts count from 0.
    pub part: usize,
    pub parts: usize,
    /// These are the part's bytes in base64.
    pub data: String,
}

impl BlobPart {
    /// Each part but the last has this many bytes.
    pub const BYTES: usize = 256 << 10;

    /// Makes part number `part` of a blob that has `parts` in all.
    pub fn new(digest: &str, part: usize, parts: usize, bytes: &[u8]) -> Self {
        Self { digest: digest.into(), part, parts, data: STANDARD.encode(bytes) }
    }

    /// Decodes the part. It returns `None` unless `data` is base64 of at most [`Self::BYTES`].
    pub fn bytes(&self) -> Option<Vec<u8>> {
        STANDARD.decode(&self.data).ok().filter(|bytes| bytes.len() <= Self::BYTES)
    }
}
