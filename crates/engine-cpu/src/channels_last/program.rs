//! A graph compiled for one vector width: its stages, and where each value and gradient lies.

use derby_graph::{Graph, Operation, Operator};

use super::layout::Layout;
use super::lifetimes::Slots;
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
    /// These two are by each value's number.
    pub layouts: Vec<Layout>,
    pub needs_gradient: Vec<bool>,
    pub slots: Slots,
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
        let slots = Slots::new(&stages, &layouts, &needs_gradient);
        Self { stages, pixel_values: graph.pixel_values().into(), layouts, needs_gradient, slots }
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
