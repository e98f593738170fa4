use std::f64::consts::PI;

use crate::data::GREY_28;
use crate::document::Decay;
use crate::error::{WHOLE_SPEC, excerpt, layer_place};
use crate::limits::{self, Limits};
use crate::net::{Layer, LayerKind};
use crate::{DataSize, Spec, SpecError, random};

/// A `Plan` is a spec that fits its data and the limits: every step's samples and learning rate follow from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    spec: Spec,
    used: DataSize,
}

impl Plan {
    /// Plans a run on the data set that the spec names, of those that are `known`, or on its own `source` or synthetic set.
    pub fn among(spec: Spec, known: &[(&str, DataSize)]) -> Result<Self, SpecError> {
        let named = known.iter().find(|(name, _)| *name == spec.dataset()).map(|&(_, size)| size);
        match spec.data_size().or(named) {
            Some(available) => Self::new(spec, available),
            None => {
                let names: Vec<_> = known.iter().map(|(name, _)| format!("\"{name}\"")).collect();
                let problem = format!("unknown `dataset` \"{}\"; use {}", excerpt(spec.dataset()), names.join(" or "));
                Err(SpecError::new("data", problem))
            }
        }
    }

    /// Plans a run on a data set of this size.
    pub fn new(spec: Spec, available: DataSize) -> Result<Self, SpecError> {
        let data = &spec.document.data;
        let used = DataSize {
            train: available.train.min(data.train_limit.unwrap_or(usize::MAX)),
            test: available.test.min(data.test_limit.unwrap_or(usize::MAX)),
            classes: available.classes,
        };
        if used.train == 0 || used.test == 0 {
            return Err(SpecError::new("data", "the set lacks training or test samples; use one that has both"));
        }
        let plan = Self { spec, used };
        plan.check_classes()?;
        plan.check_batch_norm()?;
        plan.check_limits()?;
        Ok(plan)
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Returns the numbers of samples that the run uses, after the spec's limits.
    pub fn data(&self) -> DataSize {
        self.used
    }

    /// Says whether version 1 can hold the run's data: 28×28 grey images, with a byte for each label.
    #[doc(hidden)]
    pub fn has_version_1_data(&self) -> bool {
        let whole_set = self.spec.data_size().unwrap_or(self.used);
        self.spec.document.data.shape() == GREY_28 && Limits::VERSION_1.admit(whole_set)
    }

    /// Returns the number of samples in a full batch, which is never more than there are.
    pub fn batch_size(&self) -> usize {
        self.spec.document.batch_size.min(self.used.train)
    }

    /// Returns the number of samples in an epoch's last batch.
    pub fn last_batch_size(&self) -> usize {
        (self.used.train - 1) % self.batch_size() + 1
    }

    /// Returns how many test samples to predict at once. It changes no result.
    pub fn test_batch_size(&self) -> usize {
        let fitting = limits::ACTIVATION_BYTES / 16 / self.spec.network.activation_bytes;
        (fitting.max(self.batch_size() as u64).min(256) as usize).min(self.used.test)
    }

    pub fn epoch_steps(&self) -> usize {
        self.used.train.div_ceil(self.batch_size())
    }

    pub fn total_steps(&self) -> usize {
        self.epoch_steps() * self.spec.epochs()
    }

    /// Returns how many steps are done at the first evaluation after `done` steps.
    pub fn next_evaluation(&self, done: usize) -> usize {
        let next_multiple = |period: usize| (done / period + 1).saturating_mul(period);
        next_multiple(self.epoch_steps()).min(self.spec.document.eval_every.map_or(usize::MAX, next_multiple))
    }

    /// Returns at most how many evaluations the run has.
    pub fn most_evaluations(&self) -> usize {
        let by_step = self.spec.document.eval_every.map_or(0, |every| self.total_steps() / every);
        (self.spec.epochs() + by_step).min(self.total_steps())
    }

    /// Returns the training samples in the order that this epoch visits them.
    pub fn sample_order(&self, epoch: usize) -> Vec<u32> {
        random::sample_order(self.spec.seed(), epoch, self.used.train)
    }

    pub fn learning_rate(&self, step: usize) -> f64 {
        let epoch = step / self.epoch_steps();
        let document = &self.spec.document;
        let warmup = document.schedule.warmup_steps();
        let rise = if step < warmup { (step + 1) as f64 / warmup as f64 } else { 1.0 };
        let done =
            step.checked_sub(warmup).map_or(0.0, |since| since as f64 / (self.total_steps() as f64 - warmup as f64));
        let decay = match document.schedule.decay {
            Decay::Constant => 1.0,
            Decay::Step { every, gamma } => gamma.powf((epoch / every) as f64),
            Decay::Milestones { ref epochs, gamma } => {
                gamma.powf(epochs.iter().filter(|&&e| e <= epoch).count() as f64)
            }
            Decay::Cosine => (1.0 + (PI * done).cos()) / 2.0,
            Decay::Linear => 1.0 - done,
        };
        self.spec.rate_at(step) * (rise * decay)
    }

    fn check_classes(&self) -> Result<(), SpecError> {
        let (outputs, classes) = (self.spec.network.output.size(), self.used.classes);
        if outputs == classes {
            return Ok(());
        }
        let mismatch = format!("the net has {outputs} outputs, and the data has {classes} classes");
        Err(match self.spec.net().iter().rfind(|layer| matches!(layer.kind, LayerKind::Linear { .. })) {
            Some(layer) => {
                SpecError::new(layer_place(&layer.path, "linear"), format!("{mismatch}; set `units` to {classes}"))
            }
            None => SpecError::new(WHOLE_SPEC, format!("{mismatch}; end `layers` with a `linear` of {classes} units")),
        })
    }

    fn check_batch_norm(&self) -> Result<(), SpecError> {
        let lone_values = |layer: &&Layer| layer.kind == LayerKind::BatchNorm && layer.input.area() == 1;
        match self.spec.net().iter().find(lone_values) {
            Some(layer) if self.last_batch_size() == 1 => Err(SpecError::new(
                layer_place(&layer.path, "batch_norm"),
                format!(
                    "{} samples in batches of {} leave a batch of one, and a single value has no variance; \
                     change `batch_size` or `data.train_limit`",
                    self.used.train,
                    self.batch_size()
                ),
            )),
            _ => Ok(()),
        }
    }

    fn check_limits(&self) -> Result<(), SpecError> {
        let refuse = |problem| Err(SpecError::new(WHOLE_SPEC, problem));
        let per_sample = self.spec.network.activation_bytes;
        let largest_batch = self.spec.limits.batch_bytes.map_or(u64::MAX, |bytes| bytes / per_sample);
        if self.batch_size() as u64 > largest_batch {
            return refuse(format!(
                "a batch of {} needs {:.1} GiB of memory for activations, over the limit of {} GiB; \
                 use a `batch_size` of {largest_batch} or less, or a smaller net",
                self.batch_size(),
                self.batch_size() as f64 * per_sample as f64 / f64::from(1 << 30),
                limits::ACTIVATION_BYTES >> 30
            ));
        }
        let steps = (self.epoch_steps() as u64).saturating_mul(self.spec.epochs() as u64);
        if steps > limits::STEPS {
            return refuse(format!(
                "{steps} steps are over the limit of {}; use fewer `epochs` or a larger `batch_size`",
                limits::STEPS
            ));
        }
        Ok(())
    }
}
