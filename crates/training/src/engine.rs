use std::ops::Range;

use derby_protocol::Device;
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_spec::Weights;

/// One optimizer step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// Counted from 0 across epochs. Dropout masks and Adam's bias correction follow from it.
    pub index: usize,
    /// Positions in the training set; at least one, and at most the plan's batch size.
    pub samples: &'a [u32],
    pub learning_rate: f64,
}

impl<'a> Step<'a> {
    pub fn new(index: usize, samples: &'a [u32], learning_rate: f64) -> Self {
        Self { index, samples, learning_rate }
    }
}

/// A device's failure, in words for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct EngineError(String);

impl EngineError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// The arithmetic of one plan on one data set, on one device.
///
/// An engine starts with [`Weights::initial`]. Each call returns only when the device has finished
/// the work, because the caller times it.
#[expect(async_fn_in_trait, reason = "an engine stays on one thread, and WebGPU's futures are not Send")]
pub trait Engine {
    fn device(&self) -> Device;

    /// Takes the steps in order, and returns each one's mean loss from before its update.
    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError>;

    /// The logits of some test samples in evaluation mode, as `[sample, class]`.
    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError>;

    async fn weights(&mut self) -> Result<Weights, EngineError>;

    /// Replaces the weights with others of the same net, and clears the optimizer's state.
    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError>;

    /// Whether one small batch warms the engine up for all sizes, since it compiles and allocates nothing for each.
    fn is_warm_at_any_size(&self) -> bool {
        false
    }

    /// The devices that split each batch, if there are several.
    fn ranks(&self) -> Vec<Rank> {
        Vec::new()
    }

    fn placement(&self) -> Vec<Placement> {
        Vec::new()
    }

    /// What the ranks have spent on exchanging figures since the last [`reset`](Self::reset).
    fn communication_seconds(&self) -> Option<f64> {
        None
    }

    /// Asked about once a second, with the clocks stopped.
    async fn usage(&mut self) -> Result<Vec<DeviceUsage>, EngineError> {
        Ok(Vec::new())
    }
}
