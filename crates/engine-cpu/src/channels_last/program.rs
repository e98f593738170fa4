//! A graph compiled for one vector width: its stages, and where each value and gradient lies.

use derby_graph::{Graph, Operation, Operator};

use super::arena::{self, Request, Slot};
use super::layout::Layout;
use super::stage::{self, Kernel, Stage};
use super::sums::ChannelSums;
use super::workers::{STREAMED_FLOATS, ScratchSize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Training,
    /// Evaluation alone, with a stage for each layer, so that each one's output can be looked at.
    Inspection,
}

pub(super) struct Program {
    pub stages: Vec<Stage>,
    pub pixel_values: Vec<[f32; 256]>,
    /// These four are by each value's number. A gradient that is not needed has the empty slot.
    pub layouts: Vec<Layout>,
    pub values: Vec<Slot>,
    pub gradients: Vec<Slot>,
    pub needs_gradient: Vec<bool>,
    /// For each stage: a max pool's winners.
    pub winners: Vec<Slot>,
}

impl Program {
    pub(super) fn new(graph: &Graph, lanes: usize, purpose: Purpose) -> Self {
        let trains = purpose == Purpose::Training;
        let graph = if trains { graph.clone().with_pools_first() } else { graph.clone() };
        let panel = 2 * lanes;
        let is_conv = |reader: &Operation| matches!(reader.operator, Operator::Conv2d { .. });
        let is_input_dense =
            graph.operations().iter().filter(|reader| reader.inputs.contains(&graph.input())).all(is_conv);
        let mut layouts = vec![Layout::new(graph.input().shape, if is_input_dense { 1 } else { panel })];
        layouts.extend(graph.operations().iter().map(|operation| Layout::new(operation.output.shape, panel)));
        let needs_gradient: Vec<_> = graph.needs_gradient().into_iter().map(|is_needed| is_needed && trains).collect();
        let stages = stage::stages(&graph, &layouts, &needs_gradient, panel, trains);
        let mut values = arena::assign(&requests(&stages, &layouts, &needs_gradient));
        let winners = values.split_off(2 * layouts.len());
        let gradients = values.split_off(layouts.len());
        Self { stages, pixel_values: graph.pixel_values().into(), layouts, values, gradients, needs_gradient, winners }
    }

    /// Returns the number of the value that holds the logits.
    pub(super) fn logits(&self) -> usize {
        self.layouts.len() - 1
    }

    pub(super) fn parameter_count(&self) -> usize {
        self.stages.last().map_or(0, |last| last.parameters.end)
    }

    pub(super) fn running_count(&self) -> usize {
        self.stages.last().map_or(0, |last| last.running.end)
    }

    /// Returns the floats of the arena for each sample.
    pub(super) fn sample_floats(&self) -> u64 {
        self.values.iter().chain(&self.gradients).chain(&self.winners).map(|slot| slot.end()).max().unwrap_or(0)
    }

    pub(super) fn largest_depth(&self) -> usize {
        self.layouts.iter().map(|layout| layout.depth).max().unwrap_or(0)
    }

    /// Returns the most channels that are summed over a batch.
    pub(super) fn summed_depth(&self) -> usize {
        let trained = self.stages.iter().filter(|stage| stage.tensors.is_some());
        trained.map(|stage| self.layouts[stage.output].depth).max().unwrap_or(0)
    }

    /// Returns the floats that one convolution needs at most.
    pub(super) fn spare_floats(&self) -> usize {
        self.convs().map(|conv| conv.spare_floats()).max().unwrap_or(0)
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        // The update stands in for the optimizer's missing slots with floats.
        let own = ScratchSize { floats: 2 * STREAMED_FLOATS, offsets: 0, bytes: self.layouts[0].shape.size() };
        let sizes = self.convs().map(|conv| conv.scratch_size());
        sizes.fold(own.max(ChannelSums::scratch_size(self.summed_depth())), ScratchSize::max)
    }

    fn convs(&self) -> impl Iterator<Item = &super::conv::Conv> {
        self.stages.iter().filter_map(|stage| if let Kernel::Conv(conv) = &stage.kernel { Some(&**conv) } else { None })
    }
}

/// Lists what each value, each gradient and each stage's winners ask of the arena.
///
/// The stages go forward at the moments from 0 on. Then comes the loss, and then they go backward.
fn requests(stages: &[Stage], layouts: &[Layout], needs_gradient: &[bool]) -> Vec<Request> {
    let count = layouts.len();
    let mut requests = vec![Request { size: 0, lifetime: [usize::MAX, 0] }; 2 * count + stages.len()];
    let mut touch = |index: usize, value: usize, moment: usize| {
        let [first, last] = requests[index].lifetime;
        requests[index] = Request { size: layouts[value].size(), lifetime: [first.min(moment), last.max(moment)] };
    };
    let loss = stages.len();
    touch(0, 0, 0);
    touch(count - 1, count - 1, loss);
    if needs_gradient[count - 1] {
        touch(2 * count - 1, count - 1, loss);
    }
    for (forward, stage) in stages.iter().enumerate() {
        let backward = needs_gradient[stage.output].then_some(2 * loss - forward);
        for value in [stage.input, stage.output].into_iter().chain(stage.addend) {
            touch(value, value, forward);
            backward
                .into_iter()
                .filter(|_| needs_gradient[value])
                .for_each(|moment| touch(count + value, value, moment));
        }
        for value in stage.saved().into_iter().flatten() {
            backward.into_iter().for_each(|moment| touch(value, value, moment));
        }
        if let Kernel::MaxPool(_) = stage.kernel {
            backward.into_iter().chain([forward]).for_each(|moment| touch(2 * count + forward, stage.output, moment));
        }
    }
    requests
}
