//! A graph's operations on Burn's tensors. Activations are always `[batch, channels, rows, columns]`; flat ones have one row and column.

use std::collections::BTreeMap;

use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::module::{avg_pool2d, batch_norm, batch_norm_train, conv2d, max_pool2d};
use burn::tensor::ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions};
use burn::tensor::{Device, Gradients, Tensor, TensorData};
use derby_graph::{
    BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, Graph, Operation, Operator, Parameters, Pointwise, Value, Window,
};
use derby_training::{EngineError, RunState, Step};

use crate::parameter::Parameter;

/// One operation's tensors on the device.
struct Tensors {
    /// None, or the weight and any bias.
    parameters: Vec<Parameter>,
    /// None, or batch norm's mean and variance.
    running: Vec<Tensor<1>>,
}

pub(crate) struct Net {
    graph: Graph,
    gpu: Device,
    /// For each operation.
    tensors: Vec<Tensors>,
    last_uses: Vec<Vec<Value>>,
}

impl Net {
    /// `state` fits the graph.
    pub(crate) fn new(graph: Graph, state: &RunState, gpu: &Device) -> Self {
        let upload = |list: &[f32], tensor: &derby_graph::Tensor| Tensor::from_data(&list[tensor.place.clone()], gpu);
        let parameter = |tensor| {
            Parameter::new(upload(state.weights(), tensor), state.optimizer().iter().map(|slot| upload(slot, tensor)))
        };
        let tensors = graph.operations().iter().map(|operation| Tensors {
            parameters: operation.parameters.iter().flat_map(Parameters::trained).map(parameter).collect(),
            running: (operation.parameters.iter().flat_map(|own| own.running.iter().flatten()))
                .map(|tensor| upload(state.weights(), tensor))
                .collect(),
        });
        Self { tensors: tensors.collect(), last_uses: graph.last_uses(), gpu: gpu.clone(), graph }
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Returns the tensors that make up the list of weights, in its order.
    pub(crate) fn weights(&self) -> impl Iterator<Item = Tensor<1>> {
        self.tensors
            .iter()
            .flat_map(|own| own.parameters.iter().map(Parameter::value).chain(own.running.iter().cloned()))
    }

    /// Returns those of one of the optimizer's slots.
    pub(crate) fn slot(&self, slot: usize) -> impl Iterator<Item = Tensor<1>> {
        self.tensors.iter().flat_map(move |own| {
            let slots = own.parameters.iter().map(move |parameter| parameter.slots[slot].clone());
            slots.chain(own.running.iter().map(Tensor::zeros_like))
        })
    }

    /// Returns the logits as `[batch, classes]`. With a `step` it trains, and `images` must have autodiff; without, nothing is tracked.
    pub(crate) fn forward(&mut self, images: Tensor<4>, step: Option<usize>) -> Tensor<2> {
        let mut values = BTreeMap::from([(self.graph.input().number, images)]);
        for ((operation, tensors), ended) in self.graph.operations().iter().zip(&mut self.tensors).zip(&self.last_uses)
        {
            let inputs = operation.inputs.iter().map(|input| values[&input.number].clone()).collect();
            // Burn can work in place only on a tensor that nobody else holds.
            values.retain(|number, _| ended.iter().all(|value| value.number != *number));
            values.insert(operation.output.number, tensors.apply(operation, inputs, step, &self.gpu));
        }
        let logits = values[&self.graph.output().number].clone();
        let [batch, classes, ..] = logits.dims();
        logits.reshape([batch, classes])
    }

    pub(crate) fn update(&mut self, mut gradients: Gradients, step: &Step) -> Result<(), EngineError> {
        let mut parameters = self.tensors.iter_mut().flat_map(|own| &mut own.parameters);
        parameters.try_for_each(|parameter| parameter.update(&mut gradients, self.graph.optimizer(), step))
    }
}

impl Tensors {
    fn apply(
        &mut self,
        operation: &Operation,
        mut operands: Vec<Tensor<4>>,
        step: Option<usize>,
        gpu: &Device,
    ) -> Tensor<4> {
        let x = operands.remove(0);
        let [batch, inputs, rows, columns] = x.dims();
        let outputs = operation.output.shape.channels;
        let Self { parameters, running } = self;
        let parameter =
            |slot: usize| if step.is_some() { parameters[slot].tracked() } else { parameters[slot].value() };
        match operation.operator {
            Operator::Conv2d { window: Window { size, stride, padding }, bias } => {
                let weight = parameter(0).reshape([outputs, inputs, size, size]);
                conv2d(x, weight, bias.then(|| parameter(1)), ConvOptions::new([stride; 2], [padding; 2], [1; 2], 1))
            }
            Operator::MaxPool(Window { size, stride, padding }) => {
                max_pool2d(x, MaxPoolOptions::new([size; 2]).with_stride([stride; 2]).with_padding([padding; 2]))
            }
            Operator::AvgPool(Window { size, stride, padding }) => {
                let options = AvgPoolOptions::new([size; 2]).with_stride([stride; 2]).with_padding([padding; 2]);
                avg_pool2d(x, options.with_count_include_pad(true))
            }
            Operator::GlobalAvgPool => {
                x.reshape([batch, inputs, rows * columns]).mean_dim(2).reshape([batch, outputs, 1, 1])
            }
            Operator::Add => x + operands.remove(0),
            Operator::Linear { bias } => {
                let product = x.reshape([batch, inputs]).matmul(parameter(0).reshape([outputs, inputs]).transpose());
                let sum = if bias { product + parameter(1).reshape([1, outputs]) } else { product };
                sum.reshape([batch, outputs, 1, 1])
            }
            Operator::Pointwise(pointwise) => match pointwise {
                Pointwise::Flatten => x.reshape([batch, outputs, 1, 1]),
                Pointwise::Relu => relu(x),
                Pointwise::Tanh => x.tanh(),
                Pointwise::Sigmoid => sigmoid(x),
                // The backward pass of Burn's own `gelu` is that of the `tanh` approximation.
                Pointwise::Gelu => x.clone() * ((x * std::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5,
                Pointwise::Dropout(dropout) => {
                    let Some(mask) = step.map(|step| dropout.mask(step)) else { return x };
                    let shape =
                        if dropout.per_channel { [batch, inputs, 1, 1] } else { [batch, inputs, rows, columns] };
                    let factors = (0..shape.iter().product::<usize>() as u32).map(|element| mask.factor(element));
                    x * Tensor::from_data(TensorData::new(factors.collect(), shape), gpu).autodiff()
                }
            },
            Operator::BatchNorm if step.is_some() => {
                let normed = batch_norm_train(x, parameter(0), parameter(1), BATCH_NORM_EPSILON);
                let count = (batch * rows * columns) as f64;
                let now = [normed.mean.inner(), normed.variance.inner() * (count / (count - 1.0))];
                for (running, now) in running.iter_mut().zip(now) {
                    *running = running.clone() * (1.0 - BATCH_NORM_MOMENTUM) + now * BATCH_NORM_MOMENTUM;
                }
                normed.output
            }
            Operator::BatchNorm => {
                batch_norm(x, parameter(0), parameter(1), running[0].clone(), running[1].clone(), BATCH_NORM_EPSILON)
            }
        }
    }
}
