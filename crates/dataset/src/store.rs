//! Images that are too many for memory.

use std::fmt::Debug;
use std::io;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// An `ImageStore` keeps one part's images outside memory, and reads ahead those that it is told of.
pub trait ImageStore: Debug + Send + Sync + RefUnwindSafe {
    /// Starts to read these samples, in this order, and lets go of all others.
    fn request(&self, samples: &[u32]);

    /// Waits a moment at most for these samples, which were requested, and says whether they are all in memory.
    fn wait_for(&self, samples: &[u32]) -> io::Result<bool>;

    /// Returns an image, even one that was not requested. One that cannot be read is blank, and `check` then fails.
    fn image(&self, sample: usize) -> Arc<Vec<u8>>;

    /// Fails if any read has.
    fn check(&self) -> io::Result<()>;
}
