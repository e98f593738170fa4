//! A spec's fields with every default filled in. Their serialized form is what the digest covers,
//! so a new field must stay out of it while it has its default.

use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::Source;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Document {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub seed: u32,
    pub data: Data,
    pub layers: Vec<LayerKind>,
    pub optimizer: Optimizer,
    pub schedule: Schedule,
    pub batch_size: usize,
    pub epochs: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eval_every: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Data {
    pub dataset: String,
    pub mean: f64,
    pub std: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train_limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// A `LayerKind` says what a layer computes. Each means what its PyTorch namesake means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum_discriminants(name(LayerType), derive(IntoStaticStr, VariantArray), strum(serialize_all = "snake_case"))]
#[non_exhaustive]
pub enum LayerKind {
    Conv2d { channels: usize, kernel: usize, stride: usize, padding: usize },
    MaxPool { size: usize, stride: usize },
    AvgPool { size: usize, stride: usize },
    Linear { units: usize },
    Flatten,
    Relu,
    Tanh,
    Sigmoid,
    BatchNorm,
    Dropout { p: f64 },
    Dropout2d { p: f64 },
}

impl LayerKind {
    /// Returns the layer's `type` in JSON.
    pub fn name(&self) -> &'static str {
        LayerType::from(self).into()
    }
}

impl LayerType {
    /// Every type of layer is in this list.
    pub const ALL: &[Self] = Self::VARIANTS;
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
#[derive(Clone, Debug, PartialEq, Serialize, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "lowercase")]
#[strum_discriminants(
    name(ScheduleType),
    vis(pub(crate)),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "lowercase")
)]
pub enum Schedule {
    Constant,
    Step { every: usize, gamma: f64 },
    Milestones { epochs: Vec<usize>, gamma: f64 },
    Cosine { warmup_steps: usize },
}
