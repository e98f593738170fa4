//! The passes that take a slice forward and back, in order, and the tensors that each reads or writes.

use crate::stage::{Derivative, Kind, Stage};

/// Numbers on the device. Most belong to the stage with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tensor {
    Pixels,
    Order,
    /// For each slot, the shares of its loss.
    Losses,
    Output(usize),
    /// Of the stage's chain.
    Derivative(usize),
    /// Of the loss, by the stage's values before its chain.
    Gradient(usize),
    /// A max pool's winners.
    Winners(usize),
    /// Batch norm's sums, two `vec4f`s for each part of each channel.
    Sums(usize),
    /// One row of parameters for each output channel.
    Rows(usize),
    /// Copies of the rows' shape, which the update adds up.
    RowGradients(usize),
    /// Batch norm's running mean and variance for each channel.
    Running(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    /// Batch norm's sums, before its forward pass. Where a channel is one part, that pass takes them itself.
    Measure,
    Forward,
    Loss,
    /// Batch norm's sums, before its backward pass, with the same exception.
    MeasureGradient,
    Backward,
}

/// One kernel's work for one stage.
pub(crate) struct Pass {
    pub stage: usize,
    pub job: Job,
    /// Each has the name that the kernel's WGSL gives it.
    pub operands: Vec<(&'static str, Tensor)>,
    /// An earlier pass has begun the input's gradient, so this one adds to it.
    pub accumulates: bool,
}

impl Pass {
    fn new(stage: usize, job: Job, operands: Vec<(&'static str, Tensor)>) -> Self {
        Self { stage, job, operands, accumulates: false }
    }

    pub(crate) fn has(&self, operand: &str) -> bool {
        self.operands.iter().any(|&(name, _)| name == operand)
    }

    /// Lets the pass give a source its share of the gradient, if that needs one.
    fn passing_back(mut self, source: usize, stages: &[Stage]) -> Self {
        if stages[source].needs_gradient {
            self.operands.push(("input_gradient", Tensor::Gradient(source)));
            self.operands.extend(match stages[source].derivative() {
                Derivative::None => None,
                Derivative::FromOutput => Some(("rectified_input", Tensor::Output(source))),
                Derivative::Stored => Some(("input_derivative", Tensor::Derivative(source))),
            });
        }
        self
    }
}

/// Lists the passes. A value with several readers gets their shares of its gradient from the last reader to the first.
pub(crate) fn passes(stages: &[Stage]) -> Vec<Pass> {
    let last = stages.len() - 1;
    let mut passes: Vec<_> = (0..=last).flat_map(|index| forward(index, stages)).collect();
    let loss = vec![("logits", Tensor::Output(last)), ("order", Tensor::Order), ("losses", Tensor::Losses)];
    passes.push(Pass::new(last, Job::Loss, loss).passing_back(last, stages));
    passes.extend(
        (0..=last).rev().filter(|&index| stages[index].needs_gradient).flat_map(|index| backward(index, stages)),
    );

    let mut is_begun = vec![false; stages.len()];
    for pass in &mut passes {
        for &operand in &pass.operands {
            if let ("input_gradient", Tensor::Gradient(source)) = operand {
                pass.accumulates = std::mem::replace(&mut is_begun[source], true);
            }
        }
    }
    passes
}

fn forward(index: usize, stages: &[Stage]) -> Vec<Pass> {
    let stage = &stages[index];
    let inputs = stage.sources.iter().map(|&source| Tensor::Output(source));
    let mut operands: Vec<_> = ["input", "addend"].into_iter().zip(inputs).collect();
    operands.push(("output", Tensor::Output(index)));
    if stage.derivative() == Derivative::Stored {
        operands.push(("derivative", Tensor::Derivative(index)));
    }
    let mut passes = Vec::new();
    match stage.kind {
        Kind::Fetch => operands.extend([("pixels", Tensor::Pixels), ("order", Tensor::Order)]),
        Kind::Product(_) => operands.push(("rows", Tensor::Rows(index))),
        Kind::Pool { is_max: true, .. } if stage.needs_gradient => operands.push(("winners", Tensor::Winners(index))),
        Kind::Norm => {
            let sums = ("sums", Tensor::Sums(index));
            passes.extend((stage.parts > 1).then(|| Pass::new(index, Job::Measure, vec![operands[0], sums])));
            operands.extend([sums, ("rows", Tensor::Rows(index)), ("running", Tensor::Running(index))]);
        }
        Kind::Pool { .. } | Kind::GlobalPool | Kind::Add | Kind::Pointwise => {}
    }
    passes.push(Pass::new(index, Job::Forward, operands));
    passes
}

fn backward(index: usize, stages: &[Stage]) -> Vec<Pass> {
    let sources = &stages[index].sources;
    let gradient = ("gradient", Tensor::Gradient(index));
    let input = ("input", Tensor::Output(sources[0]));
    let rows = ("rows", Tensor::Rows(index));
    let row_gradients = ("row_gradients", Tensor::RowGradients(index));
    let to = |source, operands| Pass::new(index, Job::Backward, operands).passing_back(source, stages);
    match stages[index].kind {
        Kind::Fetch => Vec::new(),
        Kind::Product(_) => vec![to(sources[0], vec![gradient, input, rows, row_gradients])],
        Kind::Norm => {
            let sums = ("sums", Tensor::Sums(index));
            let measure =
                (stages[index].parts > 1).then(|| Pass::new(index, Job::MeasureGradient, vec![gradient, input, sums]));
            measure.into_iter().chain([to(sources[0], vec![gradient, input, sums, rows, row_gradients])]).collect()
        }
        Kind::Pool { is_max: true, .. } => vec![to(sources[0], vec![gradient, ("winners", Tensor::Winners(index))])],
        Kind::Pool { is_max: false, .. } | Kind::GlobalPool | Kind::Add | Kind::Pointwise => {
            let in_need = sources.iter().filter(|&&source| stages[source].needs_gradient);
            in_need.map(|&source| to(source, vec![gradient])).collect()
        }
    }
}
