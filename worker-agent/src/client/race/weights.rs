//! Keeps the weights of a race's lanes on this machine, until it is known which of them are wanted.

use std::{fs, io};

use tempfile::TempDir;

use crate::host::blob;

/// A temporary folder of trained weights, since those of a whole sweep may not fit in memory.
pub(crate) struct WeightStore(TempDir);

impl WeightStore {
    pub(crate) fn new() -> io::Result<Self> {
        tempfile::tempdir().map(Self)
    }

    /// Returns the digest under which the weights are kept.
    pub(super) fn keep(&self, weights: &[u8]) -> io::Result<String> {
        let digest = blob::digest(weights);
        fs::write(self.0.path().join(&digest), weights).map(|()| digest)
    }

    pub(super) fn read(&self, digest: &str) -> io::Result<Vec<u8>> {
        fs::read(self.0.path().join(digest))
    }
}
