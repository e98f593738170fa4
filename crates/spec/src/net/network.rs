//! Checks that each layer fits its input, and adds up the net's sizes.

use std::collections::BTreeMap;

use derby_graph::Shape;

use super::layer::{Entry, Layer, LayerKind};
use crate::SpecError;
use crate::error::{WHOLE_SPEC, excerpt, layer_place};
use crate::limits::Limits;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network {
    /// Depth first.
    pub layers: Vec<Layer>,
    pub output: Shape,
    pub parameters: u64,
    /// Bytes of one sample's layer outputs and padded inputs, as float32.
    pub activation_bytes: u64,
}

impl Network {
    fn empty(input: Shape) -> Self {
        Self { layers: Vec::new(), output: input, parameters: 0, activation_bytes: 4 * input.size() as u64 }
    }

    /// The layers before the first top-level one that does not fit.
    pub(super) fn as_far_as_sound(entries: impl Iterator<Item = Entry>, input: Shape, limits: &Limits) -> Vec<Layer> {
        let mut network = Self::empty(input);
        for (index, entry) in entries.enumerate() {
            let sound = network.layers.len();
            let Ok(output) = network.push(&entry, index.to_string(), network.output, limits) else {
                network.layers.truncate(sound);
                break;
            };
            network.output = output;
        }
        network.layers
    }

    pub(crate) fn check(entries: &[Entry], input: Shape, limits: &Limits) -> Result<Self, SpecError> {
        let count = count(entries);
        if count > limits.layers {
            let problem = format!("{count} layers are over the limit of {}; use fewer `layers`", limits.layers);
            return Err(SpecError::new(WHOLE_SPEC, problem));
        }
        let mut network = Self::empty(input);
        network.output = network.chain(entries, "", input, limits)?;
        network.check_names()?;
        let problem = match network.output {
            _ if network.parameters == 0 => {
                "`layers` has nothing to train; add a `flatten` and a `linear` layer".into()
            }
            Shape { is_flat: true, .. } => return Ok(network),
            image => format!(
                "`layers` ends in a {image} image; end with `flatten` and a `linear` layer with a unit for each class"
            ),
        };
        Err(SpecError::new(WHOLE_SPEC, problem))
    }

    /// Adds layers that follow each other, and returns the last one's output.
    fn chain(&mut self, entries: &[Entry], prefix: &str, input: Shape, limits: &Limits) -> Result<Shape, SpecError> {
        let mut entries = entries.iter().enumerate();
        entries.try_fold(input, |shape, (index, entry)| self.push(entry, format!("{prefix}{index}"), shape, limits))
    }

    fn push(&mut self, entry: &Entry, path: String, input: Shape, limits: &Limits) -> Result<Shape, SpecError> {
        let refuse = |problem| SpecError::new(layer_place(&path, entry.kind.name()), problem);
        let mut kind = entry.kind;
        let output = self.output_shape(&mut kind, input, limits).map_err(refuse)?;
        // Once the input has passed `reserve`, the fan-in fits in 32 bits.
        let layer = Layer { kind, path: path.clone(), name: entry.name.clone(), input, output, branch_lengths: [0; 2] };
        self.parameters += layer.parameters();
        if self.parameters > limits.parameters {
            return Err(refuse(format!(
                "it brings the net to {} parameters, over the limit of {}; use fewer units or channels, or pool before it",
                self.parameters, limits.parameters
            )));
        }
        let number = self.layers.len();
        self.layers.push(layer);
        if let Some(branches) = &entry.branches {
            let main = self.chain(&branches.layers, &format!("{path}.layers."), input, limits)?;
            let shortcut = self.chain(&branches.shortcut, &format!("{path}.shortcut."), input, limits)?;
            if main != shortcut {
                return Err(refuse(unequal_branches(input, main, shortcut)));
            }
            self.layers[number].output = main;
            self.layers[number].branch_lengths = [count(&branches.layers), count(&branches.shortcut)];
        }
        let output = self.layers[number].output;
        self.reserve(output.channels, [output.rows as u64, output.columns as u64], limits).map_err(refuse)?;
        Ok(output)
    }

    /// For a residual, this is its input's shape until its branches are known.
    fn output_shape(&mut self, kind: &mut LayerKind, input: Shape, limits: &Limits) -> Result<Shape, String> {
        let expect_image = || match input.is_flat {
            false => Ok(()),
            true => Err(format!("it needs an image, and gets {input} flat values; move it before `flatten`")),
        };
        let mut padded = |padding: usize| {
            expect_image()?;
            if padding > 0 {
                let sides = [input.rows, input.columns].map(|side| side as u64 + 2 * padding as u64);
                self.reserve(input.channels, sides, limits)?;
            }
            Ok::<_, String>(input.padded(padding))
        };
        let too_large = |field: &str, size: usize, Shape { rows, columns, .. }| {
            let most = rows.min(columns);
            format!("{field} {size} is larger than its {rows}×{columns} input; use a {field} of {most} or less")
        };
        match kind {
            LayerKind::Conv2d { channels, kernel, stride, padding, bias: _ } => {
                let padded = padded(*padding)?;
                slide(*channels, *kernel, stride, padded)
                    .ok_or_else(|| too_large("kernel", *kernel, padded) + ", or add padding")
            }
            LayerKind::MaxPool { size, stride, padding } | LayerKind::AvgPool { size, stride, padding } => {
                let padded = padded(*padding)?;
                slide(input.channels, *size, stride, padded).ok_or_else(|| too_large("size", *size, padded))
            }
            LayerKind::GlobalAvgPool => expect_image().map(|()| Shape::image(input.channels, 1, 1)),
            LayerKind::Linear { .. } if !input.is_flat => {
                Err(format!("it needs flat values, and gets a {input} image; add a `flatten` layer before it"))
            }
            LayerKind::Linear { units, bias: _ } => Ok(Shape::flat(*units)),
            LayerKind::Flatten => Ok(Shape::flat(input.size())),
            LayerKind::Dropout2d { .. } => expect_image().map(|()| input),
            LayerKind::Relu
            | LayerKind::Gelu
            | LayerKind::Tanh
            | LayerKind::Sigmoid
            | LayerKind::BatchNorm
            | LayerKind::Dropout { .. }
            | LayerKind::Residual => Ok(input),
        }
    }

    /// Counts one more buffer, and refuses it if not even the smallest batch would fit.
    fn reserve(&mut self, channels: usize, [rows, columns]: [u64; 2], limits: &Limits) -> Result<(), String> {
        let bytes = (4 * channels as u64).saturating_mul(rows).saturating_mul(columns);
        self.activation_bytes = self.activation_bytes.saturating_add(bytes);
        if self.activation_bytes > limits.sample_bytes {
            return Err(format!(
                "its activations take the net over the memory limit of {} GiB at any batch size; use fewer channels or less padding",
                limits.batch_bytes.unwrap_or(limits.sample_bytes) >> 30
            ));
        }
        Ok(())
    }

    /// No two layers' tensors may get the same names on disk.
    fn check_names(&self) -> Result<(), SpecError> {
        let unnamed = self.layers.iter().filter(|layer| layer.name.is_none() && layer.parameters() > 0);
        let mut owners: BTreeMap<_, _> = unnamed.map(|layer| (&layer.path, &layer.path)).collect();
        for layer in &self.layers {
            if let Some((name, other)) =
                layer.name.as_ref().and_then(|name| Some((name, owners.insert(name, &layer.path)?)))
            {
                let problem = format!("`name` \"{}\" is also that of layer {other}; give each its own", excerpt(name));
                return Err(SpecError::new(layer_place(&layer.path, layer.kind.name()), problem));
            }
        }
        Ok(())
    }
}

/// Counts layers at any depth.
fn count(entries: &[Entry]) -> usize {
    let branches = entries.iter().flat_map(|entry| &entry.branches);
    entries.len() + branches.map(|branches| count(&branches.layers) + count(&branches.shortcut)).sum::<usize>()
}

fn unequal_branches(input: Shape, main: Shape, shortcut: Shape) -> String {
    let strided = |stride: usize| [input.rows, input.columns].map(|side| side.div_ceil(stride));
    let cure = match (1..=input.rows).find(|&stride| strided(stride) == [main.rows, main.columns]) {
        _ if main.is_flat && input.is_flat => {
            format!(r#"make the shortcut [{{"type": "linear", "units": {}}}]"#, main.channels)
        }
        _ if main.is_flat || shortcut.is_flat => "move `flatten` outside the residual".into(),
        Some(stride) => format!(
            r#"make the shortcut [{{"type": "conv2d", "channels": {}, "kernel": 1, "stride": {stride}}}]"#,
            main.channels
        ),
        None => "pad each convolution by half of its kernel, so that it keeps the image's size".into(),
    };
    format!("`layers` gives {main} and `shortcut` gives {shortcut}, which cannot be added; {cure}")
}

/// The image of all places that a window takes. Cuts the stride to the longer side, so that no engine's offsets overflow.
fn slide(channels: usize, window: usize, stride: &mut usize, image: Shape) -> Option<Shape> {
    *stride = (*stride).min(image.rows.max(image.columns));
    let places = |side: usize| Some(side.checked_sub(window)? / *stride + 1);
    Some(Shape::image(channels, places(image.rows)?, places(image.columns)?))
}
