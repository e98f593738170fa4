//! Release 1's types for a list of layers on square images. They cannot grow, and are kept for its programs.

use std::fmt;

use serde::Serialize;
use strum::IntoStaticStr;

use crate::net;

/// A `LayerKind` says what a layer computes. Each means what its PyTorch namesake means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
    }
}

/// A `Shape` is the extent of one sample's values between two layers. Images are always square.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Image { channels: usize, side: usize },
    Flat { features: usize },
}

impl Shape {
    /// The first layer receives this shape.
    pub const INPUT: Self = Self::Image { channels: 1, side: 28 };

    /// Returns the channels, or features when flat.
    pub fn channels(self) -> usize {
        let (Self::Image { channels, .. } | Self::Flat { features: channels }) = self;
        channels
    }

    /// Returns the rows, which equal columns; 1 when flat.
    pub fn side(self) -> usize {
        match self {
            Self::Image { side, .. } => side,
            Self::Flat { .. } => 1,
        }
    }

    /// Returns the number of values in one channel.
    pub fn area(self) -> usize {
        self.side() * self.side()
    }

    /// Returns the number of values in all channels.
    pub fn size(self) -> usize {
        self.channels() * self.area()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Image { channels, side } => write!(f, "{channels}×{side}×{side}"),
            Self::Flat { features } => write!(f, "{features}"),
        }
    }
}

/// A `Layer` is known to fit its input.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layer {
    /// This is as in the spec, except that a stride beyond the input's side is cut to it, which changes nothing.
    pub kind: LayerKind,
    pub input: Shape,
    pub output: Shape,
}

impl Layer {
    /// Returns the number of weights for each output channel, or `None` for a layer without parameters.
    /// Each channel also has one bias; batch norm's weight and bias are its scale and shift.
    pub fn fan_in(&self) -> Option<usize> {
        match self.kind {
            LayerKind::Conv2d { kernel, .. } => Some(self.input.channels() * kernel * kernel),
            LayerKind::Linear { .. } => Some(self.input.size()),
            LayerKind::BatchNorm => Some(1),
            LayerKind::MaxPool { .. }
            | LayerKind::AvgPool { .. }
            | LayerKind::Flatten
            | LayerKind::Relu
            | LayerKind::Tanh
            | LayerKind::Sigmoid
            | LayerKind::Dropout { .. }
            | LayerKind::Dropout2d { .. } => None,
        }
    }

    pub fn parameters(&self) -> u64 {
        self.fan_in().map_or(0, |fan_in| (fan_in as u64 + 1) * self.output.channels() as u64)
    }

    /// Counts the multiplications and additions with weights in one sample's forward pass.
    pub fn flops(&self) -> u64 {
        self.fan_in().map_or(0, |fan_in| 2 * fan_in as u64 * self.output.size() as u64)
    }
}

/// Converts the layers up to the first that version 1 cannot describe.
pub(crate) fn version_1_layers(layers: &[net::Layer]) -> Vec<Layer> {
    let convert = |layer: &net::Layer| {
        Some(Layer { kind: version_1_kind(layer.kind)?, input: square(layer.input), output: square(layer.output) })
    };
    layers.iter().map_while(convert).collect()
}

fn square(shape: derby_graph::Shape) -> Shape {
    match shape.is_flat {
        true => Shape::Flat { features: shape.channels },
        false => Shape::Image { channels: shape.channels, side: shape.rows },
    }
}

pub(crate) fn version_1_kind(kind: net::LayerKind) -> Option<LayerKind> {
    use net::LayerKind as New;
    match kind {
        New::Conv2d { channels, kernel, stride, padding, bias } => {
            bias.then_some(LayerKind::Conv2d { channels, kernel, stride, padding })
        }
        New::MaxPool { size, stride, padding } => (padding == 0).then_some(LayerKind::MaxPool { size, stride }),
        New::AvgPool { size, stride, padding } => (padding == 0).then_some(LayerKind::AvgPool { size, stride }),
        New::Linear { units, bias } => bias.then_some(LayerKind::Linear { units }),
        New::Flatten => Some(LayerKind::Flatten),
        New::Relu => Some(LayerKind::Relu),
        New::Tanh => Some(LayerKind::Tanh),
        New::Sigmoid => Some(LayerKind::Sigmoid),
        New::BatchNorm => Some(LayerKind::BatchNorm),
        New::Dropout { p } => Some(LayerKind::Dropout { p }),
        New::Dropout2d { p } => Some(LayerKind::Dropout2d { p }),
        New::Gelu | New::GlobalAvgPool | New::Residual => None,
    }
}
