//! Lowers a spec to the graph that engines read. This is the one place that turns layers into operations.

use std::ops::Range;

use derby_graph::random::{Key, Stream};
use derby_graph::{self as graph, Dropout, Graph, Operator, Pointwise, UpdateRule, Value, Window};

use crate::net::LayerKind;
use crate::{Optimizer, Spec};

impl Spec {
    /// Returns the net as a graph, with one operation for each layer. A residual's comes after those of its branches.
    #[doc(hidden)]
    pub fn graph(&self) -> Graph {
        let input = self.input_shape();
        let pixel_values = (0..input.channels).map(|channel| self.channel_values(channel)).collect();
        let smoothing = self.document.label_smoothing;
        let mut graph = Graph::new(input, pixel_values, smoothing, optimizer(self.optimizer()), self.seed());
        self.lower(0..self.net().len(), graph.input(), &mut graph);
        graph
    }

    /// Adds the layers with these numbers, which are one list with all that nests in it, and returns their output.
    fn lower(&self, mut numbers: Range<usize>, mut value: Value, graph: &mut Graph) -> Value {
        while let Some(number) = numbers.next() {
            let layer = &self.net()[number];
            let operator = operator(layer.kind, Key::new(self.seed(), Stream::Dropout).derive(number));
            let branch = |length| {
                numbers.start += length;
                self.lower(numbers.start - length..numbers.start, value, graph)
            };
            let inputs = if operator == Operator::Add { layer.branch_lengths.map(branch).into() } else { vec![value] };
            value = graph.push(number, layer.tensor_prefix(), operator, &inputs, layer.output);
        }
        value
    }
}

/// `key` is the layer's key for dropout.
fn operator(kind: LayerKind, key: Key) -> Operator {
    let dropout = |p, per_channel| Operator::Pointwise(Pointwise::Dropout(Dropout { p, per_channel, key }));
    match kind {
        LayerKind::Conv2d { kernel, stride, padding, bias, channels: _ } => {
            Operator::Conv2d { window: Window { size: kernel, stride, padding }, bias }
        }
        LayerKind::MaxPool { size, stride, padding } => Operator::MaxPool(Window { size, stride, padding }),
        LayerKind::AvgPool { size, stride, padding } => Operator::AvgPool(Window { size, stride, padding }),
        LayerKind::GlobalAvgPool => Operator::GlobalAvgPool,
        LayerKind::Linear { bias, units: _ } => Operator::Linear { bias },
        LayerKind::Flatten => Operator::Pointwise(Pointwise::Flatten),
        LayerKind::Relu => Operator::Pointwise(Pointwise::Relu),
        LayerKind::Gelu => Operator::Pointwise(Pointwise::Gelu),
        LayerKind::Tanh => Operator::Pointwise(Pointwise::Tanh),
        LayerKind::Sigmoid => Operator::Pointwise(Pointwise::Sigmoid),
        LayerKind::BatchNorm => Operator::BatchNorm,
        LayerKind::Dropout { p } => dropout(p, false),
        LayerKind::Dropout2d { p } => dropout(p, true),
        LayerKind::Residual => Operator::Add,
    }
}

fn optimizer(optimizer: Optimizer) -> graph::Optimizer {
    let (rule, weight_decay) = match optimizer {
        Optimizer::Sgd { momentum, nesterov, weight_decay, lr: _ } => {
            (UpdateRule::Sgd { momentum, nesterov }, weight_decay)
        }
        Optimizer::Adam { betas, eps, weight_decay, lr: _ } => {
            (UpdateRule::Adam { betas, eps, decoupled: false }, weight_decay)
        }
        Optimizer::AdamW { betas, eps, weight_decay, lr: _ } => {
            (UpdateRule::Adam { betas, eps, decoupled: true }, weight_decay)
        }
        Optimizer::Adadelta { rho, eps, weight_decay, lr: _ } => (UpdateRule::Adadelta { rho, eps }, weight_decay),
    };
    graph::Optimizer { rule, weight_decay }
}
