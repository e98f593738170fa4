//! Chooses the kernel of each operation, and fuses what can be one pass over memory.

use std::ops::Range;

use derby_graph::{self as graph, Graph, Operation, Operator, Parameters, Value, Window};

use super::conv::Conv;
use super::layout::Layout;
use super::norm::Norm;
use super::patches::Patches;
use super::pointwise::Pointwise;
use super::pool::Pool;
use crate::kernels::activation::Activation;

pub(super) enum Kernel {
    Conv(Box<Conv>),
    Norm(Norm),
    MaxPool(Pool),
    AveragePool(Pool),
    Pointwise(Pointwise),
    Flatten([Layout; 2]),
}

/// A kernel with the values and the parameters that it works on.
pub(super) struct Stage {
    pub kernel: Kernel,
    /// The spec's layer that its last operation comes from.
    pub layer: usize,
    /// These are values' numbers.
    pub input: usize,
    pub addend: Option<usize>,
    pub output: usize,
    /// Where its tensors lie in a run's state.
    pub tensors: Option<Parameters>,
    /// Its place among all parameters, and among all running statistics.
    pub parameters: Range<usize>,
    pub running: Range<usize>,
}

impl Stage {
    /// Lists the values that its backward pass reads.
    pub(super) fn saved(&self) -> [Option<usize>; 2] {
        let [keeps_input, keeps_output] = match self.kernel {
            Kernel::Conv(_) | Kernel::Pointwise(Pointwise::Gelu) => [true, false],
            Kernel::Norm(norm) => [true, norm.keeps_output()],
            Kernel::Pointwise(Pointwise::Activation(_)) => [false, true],
            Kernel::MaxPool(_)
            | Kernel::AveragePool(_)
            | Kernel::Flatten(_)
            | Kernel::Pointwise(Pointwise::Dropout(..) | Pointwise::Add) => [false, false],
        };
        [keeps_input.then_some(self.input), keeps_output.then_some(self.output)]
    }
}

/// `layouts` and `needs_gradient` are by each value's number.
pub(super) fn stages(
    graph: &Graph,
    layouts: &[Layout],
    needs_gradient: &[bool],
    panel: usize,
    fuses: bool,
) -> Vec<Stage> {
    let readers = graph.reader_counts();
    let mut stages: Vec<Stage> = Vec::new();
    for operation in graph.operations() {
        if let Some(last) = stages.last_mut().filter(|last| fuses && readers[last.output] == 1)
            && absorb(last, operation)
        {
            (last.output, last.layer) = (operation.output.number, operation.layer);
            continue;
        }
        let [input, output] = [operation.input(), operation.output].map(|value| layouts[value.number]);
        let kernel = kernel(operation.operator, [input, output], panel, needs_gradient[operation.input().number]);
        let has_bias = operation.parameters.as_ref().is_some_and(|parameters| parameters.bias.is_some());
        let [parameters, running] = match &kernel {
            Kernel::Conv(conv) => [conv.weight_floats() + usize::from(has_bias) * output.depth, 0],
            Kernel::Norm(_) => [2 * output.depth; 2],
            Kernel::MaxPool(_) | Kernel::AveragePool(_) | Kernel::Pointwise(_) | Kernel::Flatten(_) => [0; 2],
        };
        let [first, first_running] = stages.last().map_or([0; 2], |last| [last.parameters.end, last.running.end]);
        stages.push(Stage {
            kernel,
            layer: operation.layer,
            input: operation.input().number,
            addend: operation.inputs.get(1).map(|addend| addend.number),
            output: operation.output.number,
            tensors: operation.parameters.clone(),
            // On wasm a size can pass 32 bits. The run is then refused for its memory before any place is used.
            parameters: first..first.saturating_add(parameters),
            running: first_running..first_running + running,
        });
    }
    stages
}

/// Lets a batch norm also do the addition or the ReLU that alone reads its output. Says whether it does.
fn absorb(stage: &mut Stage, next: &Operation) -> bool {
    let Kernel::Norm(norm) = &mut stage.kernel else { return false };
    let is_own = |value: &Value| value.number == stage.output;
    if norm.has_relu || !next.inputs.iter().any(is_own) {
        return false;
    }
    match next.inputs.iter().find(|value| !is_own(value)) {
        None if next.operator == Operator::Pointwise(graph::Pointwise::Relu) => norm.has_relu = true,
        // One pass writes both inputs' gradients, so they must be two.
        Some(addend) if next.operator == Operator::Add && !norm.has_addend && addend.number != stage.input => {
            (norm.has_addend, stage.addend) = (true, Some(addend.number));
        }
        _ => return false,
    }
    true
}

fn kernel(operator: Operator, [input, output]: [Layout; 2], panel: usize, needs_input_gradient: bool) -> Kernel {
    let conv =
        |window| Kernel::Conv(Box::new(Conv::new(Patches { input, output, window }, panel, needs_input_gradient)));
    let pool = |Window { size, stride, padding }| Pool { input, output, size: [size; 2], stride, padding };
    let activation = |activation| Kernel::Pointwise(Pointwise::Activation(activation));
    match operator {
        Operator::Conv2d { window, bias: _ } => conv(window),
        Operator::Linear { bias: _ } => conv(Window { size: 1, stride: 1, padding: 0 }),
        Operator::MaxPool(window) => Kernel::MaxPool(pool(window)),
        Operator::AvgPool(window) => Kernel::AveragePool(pool(window)),
        Operator::GlobalAvgPool => Kernel::AveragePool(Pool {
            input,
            output,
            size: [input.shape.rows, input.shape.columns],
            stride: 1,
            padding: 0,
        }),
        Operator::Add => Kernel::Pointwise(Pointwise::Add),
        Operator::BatchNorm => Kernel::Norm(Norm { depth: output.depth, has_addend: false, has_relu: false }),
        Operator::Pointwise(pointwise) => match pointwise {
            graph::Pointwise::Flatten => Kernel::Flatten([input, output]),
            graph::Pointwise::Relu => activation(Activation::Relu),
            graph::Pointwise::Tanh => activation(Activation::Tanh),
            graph::Pointwise::Sigmoid => activation(Activation::Sigmoid),
            graph::Pointwise::Gelu => Kernel::Pointwise(Pointwise::Gelu),
            graph::Pointwise::Dropout(dropout) => Kernel::Pointwise(Pointwise::Dropout(dropout, output)),
        },
    }
}
