//! Has the samples of a set outside memory read ahead of the engine.

use std::io;

use derby_dataset::{ImageStore, Images};

use crate::error::EngineError;

/// A chunk's images take at most this many bytes, unless one batch has more. As many again are read ahead.
const WINDOW_BYTES: usize = 16 << 20;

/// Tiny images cost more to keep track of than to hold.
const MOST_WINDOW_SAMPLES: usize = 1 << 14;

/// One part of a set that is kept outside memory.
#[derive(Clone, Copy)]
pub(crate) struct Feed<'a> {
    store: &'a dyn ImageStore,
    /// A whole number of batches, in samples.
    window: usize,
}

impl<'a> Feed<'a> {
    pub(crate) fn of(images: &'a Images, batch_size: usize) -> Option<Self> {
        let batches = (WINDOW_BYTES / images.shape().size()).min(MOST_WINDOW_SAMPLES) / batch_size;
        Some(Self { store: images.store()?, window: batches.max(1) * batch_size })
    }

    /// Returns the most samples that one call to the engine may take.
    pub(crate) fn window(self) -> usize {
        self.window
    }

    /// Has the first `count` of the `upcoming` samples read, and a window after them. Returns the former.
    pub(crate) fn request(self, upcoming: impl Iterator<Item = u32>, count: usize) -> Vec<u32> {
        let mut samples: Vec<_> = upcoming.take(count + self.window).collect();
        self.store.request(&samples);
        samples.truncate(count);
        samples
    }

    /// Waits a moment at most, and says whether these samples are in memory.
    pub(crate) fn wait_for(self, samples: &[u32]) -> Result<bool, EngineError> {
        self.store.wait_for(samples).map_err(unreadable)
    }

    /// Fails if the engine was handed a blank image in place of one that could not be read.
    pub(crate) fn check(self) -> Result<(), EngineError> {
        self.store.check().map_err(unreadable)
    }
}

fn unreadable(error: io::Error) -> EngineError {
    EngineError::new(format!(
        "The data set's file could not be read ({error}). Check its disk, and add or send the set again."
    ))
}
