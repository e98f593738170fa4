use derby_graph::Shape;
use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

/// A `LayerKind` says what a layer computes. Each means what its PyTorch namesake means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum_discriminants(name(LayerType), derive(IntoStaticStr, VariantArray), strum(serialize_all = "snake_case"))]
pub enum LayerKind {
    Conv2d {
        channels: usize,
        kernel: usize,
        stride: usize,
        padding: usize,
        #[serde(skip_serializing_if = "is_true")]
        bias: bool,
    },
    MaxPool {
        size: usize,
        stride: usize,
        #[serde(skip_serializing_if = "is_zero")]
        padding: usize,
    },
    AvgPool {
        size: usize,
        stride: usize,
        #[serde(skip_serializing_if = "is_zero")]
        padding: usize,
    },
    Linear {
        units: usize,
        #[serde(skip_serializing_if = "is_true")]
        bias: bool,
    },
    Flatten,
    Relu,
    Tanh,
    Sigmoid,
    BatchNorm,
    Dropout {
        p: f64,
    },
    Dropout2d {
        p: f64,
    },
    Gelu,
    GlobalAvgPool,
    /// The sum of two lists of layers on one input.
    Residual,
}

fn is_true(flag: &bool) -> bool {
    *flag
}

fn is_zero(number: &usize) -> bool {
    *number == 0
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

/// One item of a spec's `layers`, as it is written.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub kind: LayerKind,
    /// A residual has them, and nothing else does.
    #[serde(flatten)]
    pub branches: Option<Branches>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Branches {
    pub layers: Vec<Entry>,
    pub shortcut: Vec<Entry>,
}

impl Entry {
    pub(crate) fn remove_names(&mut self) {
        self.name = None;
        if let Some(Branches { layers, shortcut }) = &mut self.branches {
            layers.iter_mut().chain(shortcut).for_each(Self::remove_names);
        }
    }
}

/// A `Layer` is known to fit its input. A net lists its layers depth first: a residual, its `layers`, its `shortcut`.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// This is as in the spec, except that a stride beyond the input's sides is cut to them, which changes nothing.
    pub kind: LayerKind,
    /// Where it stands in the spec, such as `3` or `3.shortcut.1`.
    pub path: String,
    pub name: Option<String>,
    pub input: Shape,
    pub output: Shape,
    /// How many of the layers after it belong to its `layers`, and then to its `shortcut`, at any depth.
    pub branch_lengths: [usize; 2],
}

impl Layer {
    /// Returns what its tensors' names start with.
    pub fn tensor_prefix(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.path)
    }

    /// Returns the number of residuals around it.
    pub fn depth(&self) -> usize {
        self.path.matches('.').count() / 2
    }

    /// Returns the number of weights for each output channel, or `None` for a layer without parameters of its own.
    /// Batch norm's weight and bias are its scale and shift.
    pub fn fan_in(&self) -> Option<usize> {
        self.weights_and_biases().map(|(fan_in, _)| fan_in)
    }

    pub fn parameters(&self) -> u64 {
        let each = self.weights_and_biases().map_or(0, |(fan_in, has_bias)| fan_in as u64 + u64::from(has_bias));
        each * self.output.channels as u64
    }

    /// Counts the multiplications and additions with weights in one sample's forward pass.
    pub fn flops(&self) -> u64 {
        self.fan_in().map_or(0, |fan_in| 2 * fan_in as u64 * self.output.size() as u64)
    }

    fn weights_and_biases(&self) -> Option<(usize, bool)> {
        match self.kind {
            LayerKind::Conv2d { kernel, bias, .. } => Some((self.input.channels * kernel * kernel, bias)),
            LayerKind::Linear { bias, .. } => Some((self.input.size(), bias)),
            LayerKind::BatchNorm => Some((1, true)),
            LayerKind::MaxPool { .. }
            | LayerKind::AvgPool { .. }
            | LayerKind::GlobalAvgPool
            | LayerKind::Flatten
            | LayerKind::Relu
            | LayerKind::Gelu
            | LayerKind::Tanh
            | LayerKind::Sigmoid
            | LayerKind::Dropout { .. }
            | LayerKind::Dropout2d { .. }
            | LayerKind::Residual => None,
        }
    }
}
