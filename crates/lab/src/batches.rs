//! Training speed on made-up data, and how it changes with the batch size.

use derby_dataset::Dataset;
use derby_protocol::EventKind;
use derby_protocol::lab::{Experiment, Measured};
use derby_spec::{DataSize, Plan, Spec, SpecError};
use derby_training::{Engine, EngineError, Step};
use web_time::Instant;

use crate::recorder::Recorder;

const BATCH_SIZES: [usize; 7] = [1, 4, 16, 64, 256, 1024, 4096];
const MOST_STEPS: usize = 4096;

/// Times an engine on rounds of full batches, at a learning rate of zero.
pub struct StepTimer {
    order: Vec<u32>,
    batch_size: usize,
    taken: usize,
    /// In a round.
    steps: usize,
}

impl StepTimer {
    /// Warms the engine up, and finds how many steps take at least `round_seconds`.
    pub async fn warm(plan: &Plan, engine: &mut impl Engine, round_seconds: f64) -> Result<Self, EngineError> {
        let mut timer = Self::new(plan, 1);
        timer.round(engine).await?;
        timer.lengthen(engine, round_seconds).await?;
        Ok(timer)
    }

    /// Takes one round of steps, and returns its images a second.
    pub async fn round(&mut self, engine: &mut impl Engine) -> Result<f64, EngineError> {
        Ok((self.steps * self.batch_size) as f64 / self.seconds(engine, self.steps).await?.max(1e-6))
    }

    /// Makes a timer whose rounds have so many steps, and leaves the warm-up to the caller.
    #[doc(hidden)]
    pub fn new(plan: &Plan, steps: usize) -> Self {
        Self { order: plan.sample_order(0), batch_size: plan.batch_size(), taken: 0, steps }
    }

    /// Returns the number of steps in a round.
    #[doc(hidden)]
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Doubles a round's steps until they take at least `round_seconds`.
    #[doc(hidden)]
    pub async fn lengthen(&mut self, engine: &mut impl Engine, round_seconds: f64) -> Result<(), EngineError> {
        while self.seconds(engine, self.steps).await? < round_seconds && self.steps < MOST_STEPS {
            self.steps = MOST_STEPS.min(2 * self.steps);
        }
        Ok(())
    }

    /// Takes some steps, and returns their time.
    #[doc(hidden)]
    pub async fn seconds(&mut self, engine: &mut impl Engine, count: usize) -> Result<f64, EngineError> {
        let batch = |index: usize| index % (self.order.len() / self.batch_size) * self.batch_size;
        // Noise has nothing to teach, and a net that diverged on it would time other arithmetic.
        let step = |index| Step::new(index, &self.order[batch(index)..][..self.batch_size], 0.0);
        let steps: Vec<_> = (self.taken..).take(count).map(step).collect();
        let began = Instant::now();
        for chunk in steps.chunks(MOST_STEPS) {
            engine.train(chunk).await?;
        }
        self.taken += count;
        Ok(began.elapsed().as_secs_f64())
    }
}

/// Warms the engine up, and returns the median speed of three short rounds.
pub async fn images_per_second(plan: &Plan, mut engine: impl Engine) -> Result<f64, EngineError> {
    let (mut timer, mut speeds) = (StepTimer::warm(plan, &mut engine, 0.1).await?, [0.0; 3]);
    for speed in &mut speeds {
        *speed = timer.round(&mut engine).await?;
    }
    speeds.sort_by(f64::total_cmp);
    Ok(speeds[1])
}

/// A size that the net cannot take, such as 1 with batch norm, is left out, and so are those that the device has no room for.
pub(crate) async fn measure(
    experiment: &Experiment,
    mut speed: impl AsyncFnMut(&Plan, &Dataset) -> Result<f64, EngineError>,
    recorder: &mut Recorder<impl FnMut(EventKind)>,
) -> Result<(), EngineError> {
    let spec = Spec::read(experiment.spec.clone().unwrap_or_default().to_string())
        .map_err(|error| EngineError::new(format!("The experiment's spec cannot run: {error}.")))?;
    let mut seconds_an_image = None;
    let is_allowed = |&size: &usize| experiment.largest_batch.is_none_or(|largest| size <= largest);
    for plan in BATCH_SIZES.into_iter().filter(is_allowed).filter_map(|size| timing_plan(&spec, size, 1024).ok()) {
        // Two steps to warm up, and three rounds.
        if seconds_an_image.is_some_and(|each| !recorder.has_time_for(5.0 * each * plan.batch_size() as f64)) {
            break;
        }
        let mut point = Measured::default();
        point.size = plan.batch_size();
        point.images_per_second = match speed(&plan, &Dataset::synthetic(&plan)).await {
            Err(error) if error.is_lack_of_memory() && seconds_an_image.is_some() => break,
            speed => Some(speed?),
        };
        seconds_an_image = point.images_per_second.map(f64::recip);
        recorder.record(point);
    }
    Ok(())
}

/// Plans one epoch of full batches of this size, on a made-up set of at least `images`.
#[doc(hidden)]
pub fn timing_plan(spec: &Spec, batch_size: usize, images: usize) -> Result<Plan, SpecError> {
    let mut changed = spec.clone().with_limits(None, None).to_value();
    (changed["batch_size"], changed["epochs"]) = (batch_size.into(), 1.into());
    let classes = spec.graph().output().shape.size();
    Plan::new(Spec::read(changed.to_string())?, DataSize::new(images.next_multiple_of(batch_size), 1, classes))
}
