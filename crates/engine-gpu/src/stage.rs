//! A graph's operations in groups that each have one kernel forward.

use derby_graph::{Graph, Operation, Operator, Parameters, Pointwise, Shape, Window};

use crate::tiling::{Style, Tiling};

/// Threads in a workgroup of every kernel but the products.
pub(crate) const THREADS: usize = 64;

/// A sum of more terms than this is shared among a workgroup's threads. That keeps it accurate, and its loop short.
const MOST_TERMS: usize = 256;

const ONE_PIXEL: Window = Window { size: 1, stride: 1, padding: 0 };

/// The family of kernels that computes a stage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Turns the images' bytes into the net's input.
    Fetch,
    /// A convolution, or a linear layer, which is a convolution on a single pixel.
    Product(Window),
    Pool {
        window: Window,
        is_max: bool,
    },
    GlobalPool,
    Norm,
    Add,
    /// Only a chain, on a value that something else reads too.
    Pointwise,
}

/// Where the backward pass finds the derivative of a stage's chain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Derivative {
    /// It is 1, or nothing needs it.
    None,
    /// The chain is a ReLU, so the output tells.
    FromOutput,
    /// The forward pass stores it.
    Stored,
}

pub(crate) struct Stage {
    pub kind: Kind,
    /// The stages whose outputs it reads.
    pub sources: Vec<usize>,
    /// Where its tensors lie in a run's state.
    pub tensors: Option<Parameters>,
    /// The pointwise operators that follow, each with its input's shape.
    pub chain: Vec<(Pointwise, Shape)>,
    pub input: Shape,
    pub output: Shape,
    /// Into how many separate sums a product cuts its weights' gradient, or batch norm each channel.
    pub parts: usize,
    /// Its output depends on a parameter.
    pub needs_gradient: bool,
}

impl Stage {
    /// Groups a graph's operations, for training on so many quads at once. The first stage fetches the images, and the
    /// last gives the logits.
    pub(crate) fn all(graph: &Graph, quads: usize) -> Vec<Self> {
        let needs_gradient = graph.needs_gradient();
        let images_have_one_reader = graph.reader_counts()[graph.input().number] == 1;
        let mut stages = vec![Self::fetch(graph.input().shape)];
        let mut stage_of = vec![0; graph.value_count()];
        for group in graph.fusion_groups(|_, next| next.pointwise().is_some()) {
            let first = &group[0];
            let result = group[group.len() - 1].output.number;
            let sources: Vec<_> = first.inputs.iter().map(|input| stage_of[input.number]).collect();
            let chain = chain(group);
            let kind = match first.operator {
                Operator::Conv2d { window, bias: _ } => Kind::Product(window),
                Operator::Linear { bias: _ } => Kind::Product(ONE_PIXEL),
                Operator::MaxPool(window) => Kind::Pool { window, is_max: true },
                Operator::AvgPool(window) => Kind::Pool { window, is_max: false },
                Operator::GlobalAvgPool => Kind::GlobalPool,
                Operator::BatchNorm => Kind::Norm,
                Operator::Add => Kind::Add,
                Operator::Pointwise(_) if chain.is_empty() => {
                    stage_of[result] = sources[0];
                    continue;
                }
                Operator::Pointwise(_) if first.input() == graph.input() && images_have_one_reader => {
                    stages[0].chain = chain;
                    continue;
                }
                Operator::Pointwise(_) => Kind::Pointwise,
            };
            let stage = Self {
                kind,
                sources,
                tensors: first.parameters.clone(),
                chain,
                input: first.input().shape,
                output: first.output.shape,
                parts: 0,
                needs_gradient: needs_gradient[result],
            };
            stage_of[result] = stages.len();
            stages.push(Self { parts: stage.choose_parts(quads), ..stage });
        }
        stages
    }

    fn fetch(image: Shape) -> Self {
        Self {
            kind: Kind::Fetch,
            sources: Vec::new(),
            tensors: None,
            chain: Vec::new(),
            input: image,
            output: image,
            parts: 0,
            needs_gradient: false,
        }
    }

    /// Returns the window that it slides over its input.
    pub(crate) fn window(&self) -> Window {
        let window = match self.kind {
            Kind::Product(window) | Kind::Pool { window, .. } => window,
            Kind::Fetch | Kind::GlobalPool | Kind::Norm | Kind::Add | Kind::Pointwise => ONE_PIXEL,
        };
        // Any longer stride gives the same one output, and could overflow a kernel's 32 bits.
        let padded = self.input.padded(window.padding);
        Window { stride: window.stride.min(padded.rows.max(padded.columns)), ..window }
    }

    pub(crate) fn derivative(&self) -> Derivative {
        if self.chain.is_empty() || !self.needs_gradient {
            Derivative::None
        } else if self.chain.iter().all(|&(pointwise, _)| pointwise == Pointwise::Relu) {
            Derivative::FromOutput
        } else {
            Derivative::Stored
        }
    }

    pub(crate) fn has_bias(&self) -> bool {
        self.tensors.as_ref().is_some_and(|tensors| tensors.bias.is_some())
    }

    /// Returns the `vec4f`s of one output channel's weights and then any bias, padded with zeros.
    pub(crate) fn row_size(&self) -> usize {
        self.tensors.as_ref().map_or(0, |tensors| (tensors.fan_in() + usize::from(self.has_bias())).div_ceil(4))
    }

    /// Returns how many copies of the rows' shape its gradient has. Batch norm adds its parts up by itself.
    pub(crate) fn gradient_copies(&self) -> usize {
        if self.kind == Kind::Norm { 1 } else { self.parts }
    }

    /// Returns the depth of the product that gives one part of the weights' gradient.
    pub(crate) fn weights_depth(&self, quads: usize) -> usize {
        (self.output.area() * quads).div_ceil(self.parts)
    }

    /// Returns the tiling of that product.
    pub(crate) fn weights_tiling(&self, style: Style, quads: usize) -> Tiling {
        Tiling::new(style, self.output.channels.div_ceil(4), self.row_size(), self.weights_depth(quads), self.parts)
    }

    fn choose_parts(&self, quads: usize) -> usize {
        // A batch that overflows this is refused later.
        let values = self.output.area().saturating_mul(quads);
        match self.kind {
            Kind::Norm => {
                let to_fill_the_gpu = (values / (8 * THREADS)).min(1024usize.div_ceil(self.output.channels));
                to_fill_the_gpu.max(values.div_ceil(MOST_TERMS * THREADS)).clamp(1, THREADS)
            }
            Kind::Product(_) => Tiling::parts(self.output.channels.div_ceil(4), self.row_size(), values),
            Kind::Fetch | Kind::Pool { .. } | Kind::GlobalPool | Kind::Add | Kind::Pointwise => 0,
        }
    }
}

/// Returns how many threads share a sum of so many terms: `TEAM` in `wgsl/team.wgsl`.
pub(crate) fn team(terms: usize) -> usize {
    if terms > MOST_TERMS { THREADS } else { 1 }
}

/// Flattening moves no value, so it is left out.
fn chain(group: &[Operation]) -> Vec<(Pointwise, Shape)> {
    let links = group.iter().filter_map(|operation| Some((operation.operator.pointwise()?, operation.input().shape)));
    links.filter(|(pointwise, _)| *pointwise != Pointwise::Flatten).collect()
}
