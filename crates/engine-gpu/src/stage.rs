//! A graph's operations in groups that each have one kernel forward. Offsets and sizes count `vec4f`s.

use std::ops::Range;

use derby_graph::{Graph, Operation, Operator, Parameters, Pointwise, Shape, Window};

use crate::tiling::{Style, Tiling};

/// Threads in a workgroup of every kernel but the products.
pub(crate) const THREADS: usize = 64;

/// The family of kernels that computes a stage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Turns the images' bytes into the net's input.
    Fetch,
    /// A convolution, or a linear layer, which is a convolution on a single pixel.
    Product {
        window: Window,
        padding: usize,
    },
    Pool {
        window: Window,
        is_max: bool,
    },
    Norm,
}

pub(crate) struct Stage {
    pub kind: Kind,
    /// Where its tensors lie in a run's state.
    pub tensors: Option<Parameters>,
    /// The pointwise operators that follow, each with its input's shape.
    pub chain: Vec<(Pointwise, Shape)>,
    pub input: Shape,
    pub output: Shape,
    /// The output's place in `values`, and its gradient's in `value_gradients`.
    pub at: usize,
    /// In `values`: a pool's winners, or batch norm's sums.
    pub saved: usize,
    /// In `parameters`: one row for each output channel, of its weights and then its bias, padded with zeros.
    pub rows: Range<usize>,
    /// In `gradients`: `parts` copies of the rows' shape, which the update adds up.
    pub gradients: usize,
    pub parts: usize,
    /// In `parameters`: batch norm's running mean and variance for each channel.
    pub running: usize,
    /// Something at or before this stage has parameters.
    pub needs_gradient: bool,
}

impl Stage {
    /// Groups a graph's operations. Each stage reads the one before it, and none has its places in the buffers yet.
    pub(crate) fn all(graph: &Graph) -> Vec<Self> {
        let needs_gradient = graph.needs_gradient();
        let mut stages = vec![Self::new(Kind::Fetch, [graph.input().shape; 2], None)];
        for group in graph.fusion_groups(|_, next| next.pointwise().is_some()) {
            let first = &group[0];
            let kind = match first.operator {
                Operator::Conv2d { window, .. } => Kind::Product { window, padding: window.padding },
                Operator::GlobalAvgPool | Operator::Add => unimplemented!(),
                Operator::Linear { .. } => {
                    Kind::Product { window: Window { size: 1, stride: 1, padding: 0 }, padding: 0 }
                }
                Operator::MaxPool(window) => Kind::Pool { window, is_max: true },
                Operator::AvgPool(window) => Kind::Pool { window, is_max: false },
                Operator::BatchNorm => Kind::Norm,
                Operator::Pointwise(_) => {
                    assert_eq!(first.input(), graph.input(), "only the images' own stage can take a chain by itself");
                    stages[0].chain = chain(group);
                    continue;
                }
            };
            let stage = Self::new(kind, [first.input().shape, first.output.shape], first.parameters.clone());
            stages.push(Self { chain: chain(group), needs_gradient: needs_gradient[first.output.number], ..stage });
        }
        stages
    }

    fn new(kind: Kind, [input, output]: [Shape; 2], tensors: Option<Parameters>) -> Self {
        Self {
            kind,
            tensors,
            chain: Vec::new(),
            input,
            output,
            at: 0,
            saved: 0,
            rows: 0..0,
            gradients: 0,
            parts: 0,
            running: 0,
            needs_gradient: false,
        }
    }

    /// Returns the window that it slides over its input, and that input's padding.
    pub(crate) fn window(&self) -> (Window, usize) {
        match self.kind {
            Kind::Product { window, padding } => (window, padding),
            Kind::Pool { window, .. } => (window, 0),
            Kind::Fetch | Kind::Norm => (Window { size: 1, stride: 1, padding: 0 }, 0),
        }
    }

    pub(crate) fn row_size(&self) -> usize {
        self.tensors.as_ref().map_or(0, |tensors| (tensors.fan_in() + 1).div_ceil(4))
    }

    /// Returns how many copies of the rows' shape it has in `gradients`. Batch norm adds its parts up by itself.
    pub(crate) fn gradient_copies(&self) -> usize {
        if self.kind == Kind::Norm { 1 } else { self.parts }
    }

    /// Of the product that gives the weights' gradient.
    pub(crate) fn weights_tiling(&self, style: Style, quads: usize) -> Tiling {
        let depth = (self.output.area() * quads).div_ceil(self.parts);
        Tiling::new(style, self.output.channels.div_ceil(4), self.row_size(), depth, self.parts)
    }

    pub(crate) fn choose_parts(&self, quads: usize) -> usize {
        let values = self.output.area() * quads;
        match self.kind {
            Kind::Norm => (values / (8 * THREADS)).min(1024usize.div_ceil(self.output.channels)).clamp(1, THREADS),
            Kind::Product { .. } => Tiling::parts(self.output.channels.div_ceil(4), self.row_size(), values),
            Kind::Fetch | Kind::Pool { .. } => 0,
        }
    }
}

/// Flattening moves no value, so it is left out.
fn chain(group: &[Operation]) -> Vec<(Pointwise, Shape)> {
    let links = group.iter().filter_map(|operation| Some((operation.operator.pointwise()?, operation.input().shape)));
    links.filter(|(pointwise, _)| *pointwise != Pointwise::Flatten).collect()
}
