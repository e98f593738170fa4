//! A spec's layers on Burn's tensors. Activations are always `[batch, channels, rows, columns]`; flat ones have one row and column.

use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::module::{avg_pool2d, batch_norm, batch_norm_train, conv2d, max_pool2d};
use burn::tensor::ops::{AvgPoolOptions, ConvOptions, MaxPoolOptions};
use burn::tensor::{Device, Gradients, Tensor, TensorData};
use derby_spec::random::DropoutMask;
use derby_spec::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, Layer, LayerKind, Spec, Weights};
use derby_training::{EngineError, Step};

use crate::parameter::Parameter;

struct LayerState {
    /// None, or weight and bias.
    parameters: Vec<Parameter>,
    /// None, or batch norm's mean and variance.
    running: Vec<Tensor<1>>,
}

pub(crate) struct Net<'a> {
    spec: &'a Spec,
    gpu: Device,
    layers: Vec<LayerState>,
}

impl<'a> Net<'a> {
    pub(crate) fn new(spec: &'a Spec, weights: &Weights, gpu: &Device) -> Self {
        let layers = (0..spec.layers().len()).map(|index| {
            let mut tensors =
                weights.layer(index).iter().map(|tensor| Tensor::from_data(tensor.values.as_slice(), gpu));
            LayerState {
                parameters: tensors.by_ref().take(2).map(Parameter::new).collect(),
                running: tensors.collect(),
            }
        });
        Self { spec, gpu: gpu.clone(), layers: layers.collect() }
    }

    /// Each tensor with its layer and its slot, as `Weights` counts them.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = (usize, usize, Tensor<1>)> {
        self.layers.iter().enumerate().flat_map(|(layer, state)| {
            let tensors = state.parameters.iter().map(Parameter::value).chain(state.running.iter().cloned());
            tensors.enumerate().map(move |(slot, tensor)| (layer, slot, tensor))
        })
    }

    /// Logits as `[batch, classes]`. With a `step` it trains, and `x` must have autodiff; without, nothing is tracked.
    pub(crate) fn forward(&mut self, mut x: Tensor<4>, step: Option<usize>) -> Result<Tensor<2>, EngineError> {
        for (index, layer) in self.spec.layers().iter().enumerate() {
            x = self.layer(index, layer, x, step)?;
        }
        let [batch, classes, ..] = x.dims();
        Ok(x.reshape([batch, classes]))
    }

    pub(crate) fn update(&mut self, mut gradients: Gradients, step: &Step) -> Result<(), EngineError> {
        let mut parameters = self.layers.iter_mut().flat_map(|layer| &mut layer.parameters);
        parameters.try_for_each(|parameter| parameter.update(&mut gradients, self.spec.optimizer(), step))
    }

    fn layer(
        &mut self,
        index: usize,
        layer: &Layer,
        x: Tensor<4>,
        step: Option<usize>,
    ) -> Result<Tensor<4>, EngineError> {
        let ([batch, inputs, rows, columns], outputs) = (x.dims(), layer.output.channels());
        let LayerState { parameters, running } = &mut self.layers[index];
        let parameter =
            |slot: usize| if step.is_some() { parameters[slot].tracked() } else { parameters[slot].value() };
        let dropout = |x: Tensor<4>, p, shape: [usize; 4]| {
            let Some(step) = step else { return x };
            let mask = DropoutMask::new(self.spec.seed(), index, step, p);
            let factors = (0..shape.iter().product::<usize>() as u32).map(|element| mask.factor(element));
            x * Tensor::from_data(TensorData::new(factors.collect(), shape), &self.gpu).autodiff()
        };
        Ok(match layer.kind {
            LayerKind::Conv2d { kernel, stride, padding, .. } => {
                let weight = parameter(0).reshape([outputs, inputs, kernel, kernel]);
                conv2d(x, weight, Some(parameter(1)), ConvOptions::new([stride; 2], [padding; 2], [1; 2], 1))
            }
            LayerKind::MaxPool { size, stride } => {
                max_pool2d(x, MaxPoolOptions::new([size; 2]).with_stride([stride; 2]))
            }
            LayerKind::AvgPool { size, stride } => {
                avg_pool2d(x, AvgPoolOptions::new([size; 2]).with_stride([stride; 2]))
            }
            LayerKind::Linear { .. } => {
                let product = x.reshape([batch, inputs]).matmul(parameter(0).reshape([outputs, inputs]).transpose());
                (product + parameter(1).reshape([1, outputs])).reshape([batch, outputs, 1, 1])
            }
            LayerKind::Flatten => x.reshape([batch, outputs, 1, 1]),
            LayerKind::Relu => relu(x),
            LayerKind::Tanh => x.tanh(),
            LayerKind::Sigmoid => sigmoid(x),
            LayerKind::Dropout { p } => dropout(x, p, [batch, inputs, rows, columns]),
            LayerKind::Dropout2d { p } => dropout(x, p, [batch, inputs, 1, 1]),
            LayerKind::BatchNorm if step.is_some() => {
                let normed = batch_norm_train(x, parameter(0), parameter(1), BATCH_NORM_EPSILON);
                let count = (batch * rows * columns) as f64;
                let now = [normed.mean.inner(), normed.variance.inner() * (count / (count - 1.0))];
                for (running, now) in running.iter_mut().zip(now) {
                    *running = running.clone() * (1.0 - BATCH_NORM_MOMENTUM) + now * BATCH_NORM_MOMENTUM;
                }
                normed.output
            }
            LayerKind::BatchNorm => {
                batch_norm(x, parameter(0), parameter(1), running[0].clone(), running[1].clone(), BATCH_NORM_EPSILON)
            }
            other => return Err(EngineError::new(format!("The Burn engine lacks `{}` layers.", other.name()))),
        })
    }
}
