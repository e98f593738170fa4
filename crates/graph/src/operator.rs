//! What an operation computes. Each operator means what its PyTorch namesake means.

use serde::Serialize;

use crate::random::{Key, Mask};
use crate::value::Shape;

/// Batch norm adds this to the variance.
pub const BATCH_NORM_EPSILON: f64 = 1e-5;

/// Batch norm's running statistics move this far toward a batch's in one step.
pub const BATCH_NORM_MOMENTUM: f64 = 0.1;

/// A kind of computation with its settings. The number of channels that it makes is in its output's shape.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Operator {
    /// The padding is zeros.
    Conv2d {
        #[serde(flatten)]
        window: Window,
        bias: bool,
    },
    Linear {
        bias: bool,
    },
    /// The padding never wins.
    MaxPool(Window),
    /// The padding counts as zeros.
    AvgPool(Window),
    /// Each channel's mean, as an image of one pixel.
    GlobalAvgPool,
    /// The sum of two inputs of one shape, which may be the same value twice.
    Add,
    BatchNorm,
    #[serde(untagged)]
    Pointwise(Pointwise),
}

impl Operator {
    /// Returns the pointwise operator that this is, if it is one.
    pub fn pointwise(self) -> Option<Pointwise> {
        if let Self::Pointwise(pointwise) = self { Some(pointwise) } else { None }
    }
}

/// A square that slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    /// The border that the image gets on every side.
    pub padding: usize,
}

/// An operator whose every output depends on just the input at the same position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Pointwise {
    /// Changes the shape, and moves no value.
    Flatten,
    Relu,
    Tanh,
    Sigmoid,
    Dropout(Dropout),
    Gelu,
}

impl Pointwise {
    /// Says whether a max pool gives the same values and gradients before this operator as after it.
    /// That holds if the operator is one function for a whole channel, and that function never falls.
    pub(crate) fn commutes_with_max_pool(self) -> bool {
        match self {
            Self::Relu | Self::Tanh | Self::Sigmoid => true,
            Self::Dropout(dropout) => dropout.per_channel,
            Self::Flatten | Self::Gelu => false,
        }
    }
}

/// Zeroes values at random in training, and scales the others up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Dropout {
    /// The chance that a value is zeroed.
    pub p: f64,
    /// Whether a whole channel is zeroed at once.
    pub per_channel: bool,
    /// Each step's key is derived from this one.
    pub key: Key,
}

impl Dropout {
    /// Returns the mask of one step.
    pub fn mask(self, step: usize) -> Mask {
        Mask::new(self.key.derive(step), self.p)
    }

    /// Returns how many neighbouring values share one random draw.
    pub fn span(self, shape: Shape) -> usize {
        if self.per_channel { shape.area() } else { 1 }
    }
}
