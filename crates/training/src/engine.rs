use std::ops::Range;

use derby_protocol::Device;
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_spec::Weights;

use crate::{EngineError, RunState, Step};

/// An `Engine` does the arithmetic of one plan on one data set, on one device.
///
/// An engine starts with [`Weights::initial`]. Each call returns only when the device has finished
/// the work, because the caller times it.
#[expect(async_fn_in_trait, reason = "an engine stays on one thread, and WebGPU's futures are not Send")]
pub trait Engine {
    /// Describes the hardware and the engine.
    fn device(&self) -> Device;

    /// Takes the steps in order, and returns each one's mean loss from before its update.
    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError>;

    /// Returns the logits of some test samples in evaluation mode, as `[sample, class]`.
    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError>;

    /// Returns the parameters and the running statistics.
    async fn weights(&mut self) -> Result<Weights, EngineError>;

    /// Replaces the weights with others of the same net, and clears the optimizer's state.
    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError>;

    /// Returns the run's whole state. Every engine of Digit Derby does; one from elsewhere need not.
    async fn state(&mut self) -> Result<RunState, EngineError> {
        Err(EngineError::new("This engine cannot give a run's state. Use one of Digit Derby's own."))
    }

    /// Goes on from a state that any engine has given for the same spec.
    async fn set_state(&mut self, _state: &RunState) -> Result<(), EngineError> {
        Err(EngineError::new("This engine cannot take a run's state. Use one of Digit Derby's own."))
    }

    /// Asks the next [`train`](Self::train) to copy the weights aside on the device whenever one of these numbers of
    /// steps is done. An engine that returns `false` has its chunks cut there, which costs a read-back each time.
    #[doc(hidden)]
    fn copy_weights_after(&mut self, _steps: &[usize]) -> bool {
        false
    }

    /// Returns those copies, in order.
    #[doc(hidden)]
    async fn copied_weights(&mut self) -> Result<Vec<Weights>, EngineError> {
        Ok(Vec::new())
    }

    /// Says whether one small batch warms the engine up for all sizes, since it compiles and allocates nothing for each.
    fn is_warm_at_any_size(&self) -> bool {
        false
    }

    /// Lists the devices that split each batch, if there are several.
    fn ranks(&self) -> Vec<Rank> {
        Vec::new()
    }

    /// Says on which device each stage of a step runs.
    fn placement(&self) -> Vec<Placement> {
        Vec::new()
    }

    /// Returns the time that the ranks have spent on communication since the last [`reset`](Self::reset).
    fn communication_seconds(&self) -> Option<f64> {
        None
    }

    /// Measures the devices' load and memory. The loop asks about once a second, with the clocks stopped.
    async fn usage(&mut self) -> Result<Vec<DeviceUsage>, EngineError> {
        Ok(Vec::new())
    }
}
