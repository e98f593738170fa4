//! Lowers a spec to the graph that engines read. This is the one place that turns layers into operations.

use derby_graph::random::{Key, Stream};
use derby_graph::{self as graph, Dropout, Graph, Operator, Pointwise, UpdateRule, Window};

use crate::{LayerKind, Optimizer, Shape, Spec};

impl Spec {
    /// Returns the net as a graph, with one operation for each layer.
    #[doc(hidden)]
    pub fn graph(&self) -> Graph {
        let mut graph = Graph::new(shape(Shape::INPUT), self.pixel_values(), optimizer(self.optimizer()), self.seed());
        for (index, layer) in self.layers().iter().enumerate() {
            let key = Key::new(self.seed(), Stream::Dropout).derive(index);
            graph.push(index, operator(layer.kind, key), graph.output(), shape(layer.output));
        }
        graph
    }
}

fn shape(shape: Shape) -> graph::Shape {
    match shape {
        Shape::Image { channels, side } => graph::Shape::image(channels, side, side),
        Shape::Flat { features } => graph::Shape::flat(features),
    }
}

/// `key` is the layer's key for dropout.
fn operator(kind: LayerKind, key: Key) -> Operator {
    let dropout = |p, per_channel| Operator::Pointwise(Pointwise::Dropout(Dropout { p, per_channel, key }));
    match kind {
        LayerKind::Conv2d { kernel, stride, padding, channels: _ } => {
            Operator::Conv2d { window: Window { size: kernel, stride }, padding }
        }
        LayerKind::MaxPool { size, stride } => Operator::MaxPool(Window { size, stride }),
        LayerKind::AvgPool { size, stride } => Operator::AvgPool(Window { size, stride }),
        LayerKind::Linear { units: _ } => Operator::Linear,
        LayerKind::Flatten => Operator::Pointwise(Pointwise::Flatten),
        LayerKind::Relu => Operator::Pointwise(Pointwise::Relu),
        LayerKind::Tanh => Operator::Pointwise(Pointwise::Tanh),
        LayerKind::Sigmoid => Operator::Pointwise(Pointwise::Sigmoid),
        LayerKind::BatchNorm => Operator::BatchNorm,
        LayerKind::Dropout { p } => dropout(p, false),
        LayerKind::Dropout2d { p } => dropout(p, true),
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
