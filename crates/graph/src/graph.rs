use crate::operation::Operation;
use crate::operator::Operator;
use crate::optimizer::Optimizer;
use crate::parameters::{Parameters, Tensor};
use crate::random::{Key, Stream};
use crate::value::{Shape, Value};

/// All that an engine must know to train a net, from pixels to the update.
///
/// The operations are in an order in which they can run. The last one's output is the logits, and the loss is
/// their softmax cross-entropy.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    input: Value,
    pixel_values: Vec<[f32; 256]>,
    label_smoothing: f64,
    pub(crate) operations: Vec<Operation>,
    optimizer: Optimizer,
    weights_key: Key,
    weight_count: usize,
}

impl Graph {
    /// Starts a graph with no operations. `pixel_values` is the net's input for each channel and byte of an image.
    pub fn new(
        image: Shape,
        pixel_values: Vec<[f32; 256]>,
        label_smoothing: f64,
        optimizer: Optimizer,
        seed: u32,
    ) -> Self {
        Self {
            input: Value { number: 0, shape: image },
            pixel_values,
            label_smoothing,
            operations: Vec::new(),
            optimizer,
            weights_key: Key::new(seed, Stream::Weights),
            weight_count: 0,
        }
    }

    /// Adds an operation for the spec's `layer`, and returns its output. The caller has checked that the shapes fit.
    pub fn push(&mut self, layer: usize, name: &str, operator: Operator, inputs: &[Value], output: Shape) -> Value {
        let key = self.weights_key.derive(layer);
        let parameters = Parameters::of(operator, [inputs[0].shape, output], key, self.weight_count);
        let output = Value { number: self.value_count(), shape: output };
        let operation = Operation { operator, layer, name: name.into(), inputs: inputs.into(), output, parameters };
        self.weight_count += operation.tensors().map(|tensor| tensor.place.len()).sum::<usize>();
        self.operations.push(operation);
        output
    }

    pub fn input(&self) -> Value {
        self.input
    }

    /// Returns the logits.
    pub fn output(&self) -> Value {
        self.operations.last().map_or(self.input, |operation| operation.output)
    }

    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Returns the number of values, the input included.
    pub fn value_count(&self) -> usize {
        self.operations.len() + 1
    }

    /// Returns the net's input for each channel and byte of an image.
    pub fn pixel_values(&self) -> &[[f32; 256]] {
        &self.pixel_values
    }

    /// Returns the share of the training loss's target that is spread evenly over all classes.
    pub fn label_smoothing(&self) -> f64 {
        self.label_smoothing
    }

    pub fn optimizer(&self) -> Optimizer {
        self.optimizer
    }

    /// Returns every tensor, in the order of the net's list of weights. No pass changes that order.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.operations.iter().flat_map(Operation::tensors)
    }

    /// Returns the length of the net's list of weights, which holds its parameters and its running statistics.
    pub fn weight_count(&self) -> usize {
        self.weight_count
    }

    /// Returns the list of weights with which a run starts.
    pub fn initial_weights(&self) -> Vec<f32> {
        let mut weights = Vec::with_capacity(self.weight_count);
        self.tensors().for_each(|tensor| weights.extend(tensor.initial_values()));
        weights
    }
}
