//! A spec's fields with every default filled in. Their serialized form is what the digest covers,
//! so a new field must stay out of it while it has its default.

use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::data::{DataSize, GREY_28, Source, Synthetic};
use crate::net::Entry;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Document {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub seed: u32,
    pub data: Data,
    #[serde(skip_serializing_if = "is_default")]
    pub augment: Augment,
    pub layers: Vec<Entry>,
    #[serde(skip_serializing_if = "is_default")]
    pub label_smoothing: f64,
    pub optimizer: Optimizer,
    pub schedule: Schedule,
    #[serde(skip_serializing_if = "is_default")]
    pub rate_changes: Vec<RateChange>,
    pub batch_size: usize,
    pub epochs: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eval_every: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Data {
    pub dataset: String,
    pub mean: PerChannel,
    pub std: PerChannel,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train_limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthetic: Option<Synthetic>,
}

impl Data {
    pub(crate) fn shape(&self) -> [usize; 3] {
        let synthetic = self.synthetic.map(|synthetic| synthetic.shape);
        synthetic.or(self.source.as_ref().map(|source| source.shape)).unwrap_or(GREY_28)
    }

    /// Returns the set's size, unless it is known by its name alone.
    pub(crate) fn size(&self) -> Option<DataSize> {
        self.synthetic.map(Synthetic::size).or(self.source.as_ref().map(Source::size))
    }
}

/// A mean or a deviation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum PerChannel {
    Shared(f64),
    Each(Vec<f64>),
}

impl PerChannel {
    pub(crate) fn of(&self, channel: usize) -> f64 {
        match self {
            Self::Shared(value) => *value,
            Self::Each(values) => values[channel],
        }
    }
}

/// Says through which window the net sees each image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Augment {
    /// The window's side. Without it, the window has the image's own size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crop: Option<usize>,
    pub pad: usize,
    pub flip: bool,
}

/// From `step` on, `lr` stands in for the optimizer's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RateChange {
    pub step: usize,
    pub lr: f64,
}

/// An `Optimizer` is an update rule with its settings, as in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "lowercase")]
#[strum_discriminants(
    name(OptimizerType),
    vis(pub(crate)),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "lowercase")
)]
#[non_exhaustive]
pub enum Optimizer {
    Sgd { lr: f64, momentum: f64, nesterov: bool, weight_decay: f64 },
    Adam { lr: f64, betas: [f64; 2], eps: f64, weight_decay: f64 },
    AdamW { lr: f64, betas: [f64; 2], eps: f64, weight_decay: f64 },
    Adadelta { lr: f64, rho: f64, eps: f64, weight_decay: f64 },
}

impl Optimizer {
    /// Returns the learning rate before the schedule scales it.
    pub fn lr(&self) -> f64 {
        let (Self::Sgd { lr, .. } | Self::Adam { lr, .. } | Self::AdamW { lr, .. } | Self::Adadelta { lr, .. }) = *self;
        lr
    }
}

/// A `Schedule` says how the learning rate changes during a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Schedule {
    #[serde(flatten)]
    pub decay: Decay,
    /// Version 1 has it for `cosine`, even as 0. Any other type has it only above 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) warmup_steps: Option<usize>,
}

impl Schedule {
    pub fn warmup_steps(&self) -> usize {
        self.warmup_steps.unwrap_or(0)
    }
}

/// A `Decay` is a schedule's `type`, with its own settings.
#[derive(Clone, Debug, PartialEq, Serialize, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "lowercase")]
#[strum_discriminants(
    name(ScheduleType),
    vis(pub(crate)),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "lowercase")
)]
pub enum Decay {
    Constant,
    Step { every: usize, gamma: f64 },
    Milestones { epochs: Vec<usize>, gamma: f64 },
    Cosine,
    Linear,
}
