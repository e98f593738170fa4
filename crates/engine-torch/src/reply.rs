//! Reading the frames with which the Python package answers.

use derby_process::Frame;
use derby_training::EngineError;
use serde::de::DeserializeOwned;

/// A reply has its fields in its header, and its numbers in its payload.
pub(crate) trait Reply {
    /// Reads the header as a `T`.
    fn parse<T: DeserializeOwned>(&self) -> Result<T, EngineError>;

    /// Reads the payload as little-endian `f32` numbers.
    fn floats(&self) -> impl ExactSizeIterator<Item = f32>;
}

impl Reply for Frame {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, EngineError> {
        T::deserialize(self.header()).map_err(|error| EngineError::new(format!("A rank sent a broken reply: {error}.")))
    }

    fn floats(&self) -> impl ExactSizeIterator<Item = f32> {
        self.payload().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
    }
}
