//! An operation's tensors: their names, shapes, first values, and places in the net's one list of weights.

use std::ops::Range;

use crate::operator::Operator;
use crate::random::Key;
use crate::value::Shape;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Initializer {
    Constant(f32),
    /// Within ±1/√`fan_in`.
    Uniform {
        key: Key,
        fan_in: usize,
    },
}

/// One float32 entry of a PyTorch `state_dict`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// `weight`, `bias`, `running_mean` or `running_var`.
    pub name: &'static str,
    /// In PyTorch's order: `[out, in, row, column]`, `[out, in]` or `[out]`.
    pub shape: Vec<usize>,
    /// Where its values lie in the net's list of weights.
    pub place: Range<usize>,
    initializer: Initializer,
}

impl Tensor {
    /// Returns the values with which a run starts.
    pub fn initial_values(&self) -> Vec<f32> {
        match self.initializer {
            Initializer::Constant(value) => vec![value; self.place.len()],
            Initializer::Uniform { key, fan_in } => {
                let root = (fan_in as f64).sqrt();
                let unit = |index| f64::from(key.draw(index) >> 8) / f64::from(1 << 24);
                (0..self.place.len() as u32).map(|index| ((2.0 * unit(index) - 1.0) / root) as f32).collect()
            }
        }
    }
}

/// The tensors of one operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    /// For batch norm, this is the scale.
    pub weight: Tensor,
    /// For batch norm, this is the shift, which it always has.
    pub bias: Option<Tensor>,
    /// Batch norm's running mean and variance, which the optimizer does not touch.
    pub running: Option<[Tensor; 2]>,
}

impl Parameters {
    /// Lays an operator's tensors out from position `start` on. `key` is its layer's key for first weights.
    pub(crate) fn of(operator: Operator, [input, output]: [Shape; 2], key: Key, start: usize) -> Option<Self> {
        let mut end = start;
        let mut tensor = |name, shape: Vec<usize>, initializer| {
            let start = end;
            end += shape.iter().product::<usize>();
            Tensor { name, shape, place: start..end, initializer }
        };
        let (shape, has_bias) = match operator {
            Operator::Conv2d { window, bias } => {
                (vec![output.channels, input.channels, window.size, window.size], bias)
            }
            Operator::Linear { bias } => (vec![output.channels, input.channels], bias),
            Operator::BatchNorm => {
                let mut constant = |name, value| tensor(name, vec![output.channels], Initializer::Constant(value));
                return Some(Self {
                    weight: constant("weight", 1.0),
                    bias: Some(constant("bias", 0.0)),
                    running: Some([constant("running_mean", 0.0), constant("running_var", 1.0)]),
                });
            }
            Operator::MaxPool(_)
            | Operator::AvgPool(_)
            | Operator::GlobalAvgPool
            | Operator::Add
            | Operator::Pointwise(_) => return None,
        };
        let fan_in = shape[1..].iter().product();
        let uniform = |slot| Initializer::Uniform { key: key.derive(slot), fan_in };
        Some(Self {
            weight: tensor("weight", shape, uniform(0)),
            bias: has_bias.then(|| tensor("bias", vec![output.channels], uniform(1))),
            running: None,
        })
    }

    /// Returns the tensors in the order in which they lie.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.trained().chain(self.running.iter().flatten())
    }

    /// Returns the tensors that the optimizer updates.
    pub fn trained(&self) -> impl Iterator<Item = &Tensor> {
        [&self.weight].into_iter().chain(&self.bias)
    }

    /// Returns the number of output channels.
    pub fn channels(&self) -> usize {
        self.weight.shape[0]
    }

    /// Returns the number of weights that each output channel has.
    pub fn fan_in(&self) -> usize {
        self.weight.place.len() / self.channels()
    }

    /// Maps the net's list to a matrix with a row for each channel, of its weights and then any bias.
    ///
    /// Each item is a run of the list, and the position in the matrix at which that run starts.
    /// Rows start `row_length` apart.
    pub fn rows(&self, row_length: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let fan_in = self.fan_in();
        (0..self.channels()).flat_map(move |channel| {
            let weights = self.weight.place.start + channel * fan_in;
            let bias = self.bias.as_ref().map(|bias| bias.place.start + channel);
            let bias = bias.map(|bias| (bias..bias + 1, channel * row_length + fan_in));
            [(weights..weights + fan_in, channel * row_length)].into_iter().chain(bias)
        })
    }
}
