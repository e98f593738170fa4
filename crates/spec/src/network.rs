//! Shapes and sizes of a list of layers.

use std::fmt;

use crate::error::{WHOLE_SPEC, layer_place};
use crate::{LayerKind, SpecError, limits};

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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network {
    pub layers: Vec<Layer>,
    pub parameters: u64,
    /// Bytes for each sample, as `limits::ACTIVATION_BYTES` counts them.
    pub activation_bytes: u64,
}

impl Network {
    fn empty() -> Self {
        Self { layers: Vec::new(), parameters: 0, activation_bytes: 4 * Shape::INPUT.size() as u64 }
    }

    /// The layers before the first that does not fit.
    pub(crate) fn as_far_as_sound(mut kinds: impl Iterator<Item = LayerKind>) -> Vec<Layer> {
        let mut network = Self::empty();
        kinds.all(|kind| network.push(kind).is_ok());
        network.layers
    }

    pub(crate) fn check(kinds: &[LayerKind]) -> Result<Self, SpecError> {
        let mut network = Self::empty();
        for (index, &kind) in kinds.iter().enumerate() {
            network.push(kind).map_err(|problem| SpecError::new(layer_place(index, kind.name()), problem))?;
        }
        let problem = match network.output() {
            _ if network.parameters == 0 => {
                "`layers` has nothing to train; add a `flatten` and a `linear` layer".into()
            }
            Shape::Flat { .. } => return Ok(network),
            image => format!(
                "`layers` ends in a {image} image; end with `flatten` and a `linear` layer with a unit for each class"
            ),
        };
        Err(SpecError::new(WHOLE_SPEC, problem))
    }

    pub(crate) fn output(&self) -> Shape {
        self.layers.last().map_or(Shape::INPUT, |layer| layer.output)
    }

    fn push(&mut self, mut kind: LayerKind) -> Result<(), String> {
        let input = self.output();
        let expect_image = || match input {
            Shape::Image { .. } => Ok(()),
            Shape::Flat { .. } => {
                Err(format!("it needs an image, and gets {input} flat values; move it before `flatten`"))
            }
        };
        let output = match &mut kind {
            LayerKind::Conv2d { channels, kernel, stride, padding } => {
                expect_image()?;
                let padded = input.side() as u64 + 2 * *padding as u64;
                if *padding > 0 {
                    self.reserve(input.channels(), padded)?;
                }
                let side = slide(*kernel, stride, padded as usize).ok_or_else(|| {
                    format!(
                        "kernel {kernel} is larger than its {padded}×{padded} input; use a kernel of {padded} or less, or add padding"
                    )
                })?;
                Shape::Image { channels: *channels, side }
            }
            LayerKind::MaxPool { size, stride } | LayerKind::AvgPool { size, stride } => {
                expect_image()?;
                let within = input.side();
                let side = slide(*size, stride, within).ok_or_else(|| {
                    format!("size {size} is larger than its {within}×{within} input; use a size of {within} or less")
                })?;
                Shape::Image { channels: input.channels(), side }
            }
            LayerKind::Linear { .. } if matches!(input, Shape::Image { .. }) => {
                return Err(format!("it needs flat values, and gets a {input} image; add a `flatten` layer before it"));
            }
            LayerKind::Linear { units } => Shape::Flat { features: *units },
            LayerKind::Flatten => Shape::Flat { features: input.size() },
            LayerKind::Dropout2d { .. } => expect_image().map(|()| input)?,
            LayerKind::Relu
            | LayerKind::Tanh
            | LayerKind::Sigmoid
            | LayerKind::BatchNorm
            | LayerKind::Dropout { .. } => input,
        };
        // Once the input has passed `reserve`, the fan-in fits in 32 bits.
        let layer = Layer { kind, input, output };
        self.parameters += layer.parameters();
        if self.parameters > limits::PARAMETERS {
            return Err(format!(
                "it brings the net to {} parameters, over the limit of {}; use fewer units or channels, or pool before it",
                self.parameters,
                limits::PARAMETERS
            ));
        }
        self.reserve(output.channels(), output.side() as u64)?;
        self.layers.push(layer);
        Ok(())
    }

    /// Counts one more buffer, and refuses it if not even the smallest batch would fit.
    fn reserve(&mut self, channels: usize, side: u64) -> Result<(), String> {
        let bytes = (4 * channels as u64).saturating_mul(side).saturating_mul(side);
        self.activation_bytes = self.activation_bytes.saturating_add(bytes);
        if self.activation_bytes > limits::ACTIVATION_BYTES / limits::SMALLEST_COUNTED_BATCH {
            return Err(format!(
                "its activations take the net over the memory limit of {} GiB at any batch size; use fewer channels or less padding",
                limits::ACTIVATION_BYTES >> 30
            ));
        }
        Ok(())
    }
}

/// How many places a window takes along a side. Cuts the stride to the side, so that no engine's offsets overflow.
fn slide(window: usize, stride: &mut usize, side: usize) -> Option<usize> {
    *stride = (*stride).min(side);
    Some(side.checked_sub(window)? / *stride + 1)
}
