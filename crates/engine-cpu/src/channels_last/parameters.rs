//! Moves numbers between a run's list of weights and the program's layout.

use derby_graph::Tensor;

use super::program::Program;
use super::stage::Kernel;

impl Program {
    /// Calls `visit` with each parameter's place in a run's list, and then in the program's.
    pub(super) fn each_parameter(&self, mut visit: impl FnMut(usize, usize)) {
        for stage in &self.stages {
            let Some(tensors) = &stage.tensors else { continue };
            let first = stage.parameters.start;
            if let Kernel::Conv(conv) = &stage.kernel {
                let start = tensors.weight.place.start;
                conv.weight_places().enumerate().for_each(|(index, at)| visit(start + index, first + at));
            } else {
                in_order(&tensors.weight, first, &mut visit);
            }
            if let Some(bias) = &tensors.bias {
                in_order(bias, stage.parameters.end - self.layouts[stage.output].depth, &mut visit);
            }
        }
    }

    /// Does the same for the running statistics.
    pub(super) fn each_running_statistic(&self, mut visit: impl FnMut(usize, usize)) {
        for stage in &self.stages {
            if let Some([mean, variance]) = stage.tensors.as_ref().and_then(|tensors| tensors.running.as_ref()) {
                in_order(mean, stage.running.start, &mut visit);
                in_order(variance, stage.running.start + stage.running.len() / 2, &mut visit);
            }
        }
    }
}

fn in_order(tensor: &Tensor, first: usize, visit: &mut impl FnMut(usize, usize)) {
    tensor.place.clone().zip(first..).for_each(|(listed, at)| visit(listed, at));
}
