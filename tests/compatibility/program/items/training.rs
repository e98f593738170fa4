//! The public items of `derby_training`.

use std::error::Error;
use std::fmt::Debug;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_protocol::{Device, Event, EventKind};
use derby_spec::{Plan, Weights};
use derby_training::{Engine, EngineError, Host, Order, Step, Trial};

use crate::checks::AutoTraits;

functions!(derby_training {
    async fn run(
        plan: &Plan, data: &Dataset, engine: &mut impl Engine, host: &mut impl Host, setup_seconds: f64,
    ) -> EventKind;
});

functions!(Engine {
    fn device(this: &impl Engine) -> Device;
    async fn train(this: &mut impl Engine, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError>;
    async fn predict(this: &mut impl Engine, samples: Range<usize>) -> Result<Vec<f32>, EngineError>;
    async fn weights(this: &mut impl Engine) -> Result<Weights, EngineError>;
    async fn reset(this: &mut impl Engine, weights: &Weights) -> Result<(), EngineError>;
    fn is_warm_at_any_size(this: &impl Engine) -> bool;
    fn ranks(this: &impl Engine) -> Vec<Rank>;
    fn placement(this: &impl Engine) -> Vec<Placement>;
    fn communication_seconds(this: &impl Engine) -> Option<f64>;
    async fn usage(this: &mut impl Engine) -> Result<Vec<DeviceUsage>, EngineError>;
});

implements!(EngineError: AutoTraits, Clone, Error);
functions!(EngineError {
    fn new(message: impl Into<String>) -> EngineError;
});

fields!(Step { index: usize, samples: &[u32], learning_rate: f64, .. });
implements!(Step<'_>: AutoTraits, Copy, Debug);
functions!(Step {
    fn new<'a>(index: usize, samples: &'a [u32], learning_rate: f64) -> Step<'a>;
});

functions!(Host {
    fn emit(this: &mut impl Host, event: Event);
    async fn stopped(this: &mut impl Host) -> bool;
    async fn order(this: &mut impl Host) -> Order;
    async fn next_order(this: &mut impl Host) -> Order;
});

variants!(Order { Continue, Step, Pause, Stop, .. });
implements!(Order: AutoTraits, Copy, Debug, Eq);

fields!(Trial { plan: Plan, data: Dataset, .. });
implements!(Trial: AutoTraits, Default);
functions!(Trial {
    async fn verify(this: &Trial, engine: &mut impl Engine) -> Result<(), EngineError>;
});
