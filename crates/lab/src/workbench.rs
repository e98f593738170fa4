use derby_protocol::Device;
use derby_protocol::cue::Timing;
use derby_training::EngineError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Copies the left matrix to the device, and waits.
    Send,
    /// Copies it back, and waits.
    Fetch,
    /// With both matrices on the device, and the product left there.
    Multiply,
    /// Copies both there, multiplies, and copies the product back.
    RoundTrip,
}

/// A `Workbench` holds two square float32 matrices on one device.
#[expect(async_fn_in_trait, reason = "a workbench stays on one thread, and WebGPU's futures are not Send")]
pub trait Workbench {
    /// Fills in what opening the device has shown.
    fn describe(&self, device: Device) -> Device {
        device
    }

    /// Returns the longest side that fits.
    fn largest(&self) -> usize {
        usize::MAX
    }

    /// Returns how far each value of its products may be off, as a share of that value. Float32's products are exact.
    #[doc(hidden)]
    fn rounding(&self) -> f64 {
        0.0
    }

    /// Says whether it computes on the host's own memory, so that a product needs no copies.
    fn is_host(&self) -> bool;

    /// Takes two matrices, row by row, in place of the last. `side` is a multiple of 4.
    ///
    /// In a split, which [`measure`](crate::measure) never carries out, the left one has fewer rows, and so has the product.
    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError>;

    /// Returns the seconds until the device has done `work` so many times; `None` if it cannot do that apart from the rest.
    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError>;

    /// Does [`Work::RoundTrip`] once, and times its stages apart as far as the device allows.
    #[doc(hidden)]
    async fn time_stages(&mut self) -> Result<Timing, EngineError> {
        let multiply_seconds = self.time(Work::RoundTrip, 1).await?.unwrap_or_default();
        let copy = self.is_host().then_some(0.0);
        Ok(Timing { send_seconds: copy, multiply_seconds, fetch_seconds: copy })
    }

    /// Returns what came back after [`Work::Fetch`], or else the product.
    async fn result(&mut self) -> Result<Vec<f32>, EngineError>;
}
