//! The public items of `derby_lab`.

use std::fmt::Debug;

use derby_dataset::Dataset;
use derby_lab::{Treadmill, Work, Workbench};
use derby_protocol::lab::Experiment;
use derby_protocol::{Device, Event, EventKind};
use derby_spec::Plan;
use derby_training::{Engine, EngineError};

use crate::checks::AutoTraits;

functions!(derby_lab {
    async fn images_per_second(plan: &Plan, engine: impl Engine) -> Result<f64, EngineError>;
    fn zeros(count: usize) -> Result<Vec<f32>, EngineError>;
    async fn measure<B: Workbench>(
        experiment: &Experiment, device: Device, open: impl AsyncFnOnce() -> Result<B, EngineError>,
        speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>, emit: impl FnMut(Event),
    ) -> EventKind;
});

implements!(Treadmill: AutoTraits);
functions!(Treadmill {
    async fn warm(plan: &Plan, engine: &mut impl Engine, round_seconds: f64) -> Result<Treadmill, EngineError>;
    async fn round(this: &mut Treadmill, engine: &mut impl Engine) -> Result<f64, EngineError>;
});

variants!(Work { Send, Fetch, Multiply, RoundTrip });
implements!(Work: AutoTraits, Copy, Debug, Eq);

functions!(Workbench {
    fn describe(this: &impl Workbench, device: Device) -> Device;
    fn largest(this: &impl Workbench) -> usize;
    fn is_host(this: &impl Workbench) -> bool;
    async fn load(this: &mut impl Workbench, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError>;
    async fn time(this: &mut impl Workbench, work: Work, repeats: usize) -> Result<Option<f64>, EngineError>;
    async fn result(this: &mut impl Workbench) -> Result<Vec<f32>, EngineError>;
});
