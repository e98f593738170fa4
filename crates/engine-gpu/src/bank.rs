//! Where the parameters lie on the device. Offsets and sizes count `vec4f`s.

use std::ops::Range;

use crate::arena::ALIGNMENT;
use crate::stage::{Kind, Stage};

/// The parameters of some stages, which one kernel updates.
///
/// One buffer holds their rows and then their running statistics, and another their gradients. Each of the optimizer's
/// slots has a buffer that is laid out like the rows.
pub(crate) struct Bank {
    /// The index of its first buffer among the net's.
    first_buffer: usize,
    pub members: Vec<Member>,
    /// The size of all rows.
    pub trained: u64,
    running: u64,
    gradients: u64,
}

/// One stage's offsets in a bank.
pub(crate) struct Member {
    pub stage: usize,
    pub rows: u64,
    /// The size of its rows.
    pub size: u64,
    pub gradients: u64,
    /// Counted from the end of all rows.
    pub running: u64,
}

impl Bank {
    /// Fills banks whose buffers stay within `capacity`, unless one stage needs more. Their buffers are numbered from `first_buffer` on.
    pub(crate) fn all(stages: &[Stage], capacity: u64, first_buffer: usize, slots: usize) -> Vec<Self> {
        let mut banks: Vec<Self> = Vec::new();
        for (index, stage) in stages.iter().enumerate().filter(|(_, stage)| stage.tensors.is_some()) {
            let channels = stage.output.channels as u64;
            let size = channels * stage.row_size() as u64;
            let [rows, running, gradients] =
                [size, if stage.kind == Kind::Norm { channels } else { 0 }, size * stage.gradient_copies() as u64]
                    .map(|size| size.next_multiple_of(ALIGNMENT));
            let is_full =
                |bank: &Self| (bank.trained + rows + bank.running + running).max(bank.gradients + gradients) > capacity;
            if banks.last().is_none_or(is_full) {
                let first_buffer = first_buffer + banks.len() * (2 + slots);
                banks.push(Self { first_buffer, members: Vec::new(), trained: 0, running: 0, gradients: 0 });
            }
            let last = banks.len() - 1;
            let bank = &mut banks[last];
            bank.members.push(Member {
                stage: index,
                rows: bank.trained,
                size,
                gradients: bank.gradients,
                running: bank.running,
            });
            bank.trained += rows;
            bank.running += running;
            bank.gradients += gradients;
        }
        banks
    }

    /// Returns the index of the buffer that holds the parameters.
    pub(crate) fn parameters(&self) -> usize {
        self.first_buffer
    }

    /// Returns the index of the buffer that holds their gradients.
    pub(crate) fn gradients(&self) -> usize {
        self.first_buffer + 1
    }

    /// Returns the index of the buffer that holds one of the optimizer's slots.
    pub(crate) fn slot(&self, slot: usize) -> usize {
        self.first_buffer + 2 + slot
    }

    /// Lists the sizes of its buffers, in order.
    pub(crate) fn sizes(&self, slots: usize) -> impl Iterator<Item = u64> {
        [self.trained + self.running, self.gradients].into_iter().chain(std::iter::repeat_n(self.trained, slots))
    }

    /// Copies its share of a list like a run's weights to `packed`: the parameters' buffer, or that of one of the
    /// optimizer's slots, which ends before the running statistics.
    pub(crate) fn pack(&self, stages: &[Stage], list: &[f32], packed: &mut [f32]) {
        let length = packed.len();
        for (run, at) in self.runs(stages).filter(|&(_, at)| at < length) {
            packed[at..][..run.len()].copy_from_slice(&list[run]);
        }
    }

    /// Does the reverse of [`Self::pack`].
    pub(crate) fn unpack(&self, stages: &[Stage], packed: &[f32], list: &mut [f32]) {
        for (run, at) in self.runs(stages).filter(|&(_, at)| at < packed.len()) {
            list[run.clone()].copy_from_slice(&packed[at..][..run.len()]);
        }
    }

    /// Lists each stretch of the list of weights that is unbroken in the parameters' buffer, with its first float there.
    fn runs(&self, stages: &[Stage]) -> impl Iterator<Item = (Range<usize>, usize)> {
        let with_tensors =
            self.members.iter().filter_map(|member| Some((member, stages[member.stage].tensors.as_ref()?)));
        with_tensors.flat_map(move |(member, tensors)| {
            let rows = tensors.rows(4 * stages[member.stage].row_size());
            let rows = rows.map(|(run, at)| (run, 4 * member.rows as usize + at));
            let first = (self.trained + member.running) as usize;
            let running = tensors.running.iter().flatten().enumerate().flat_map(move |(lane, tensor)| {
                let places = tensor.place.clone().enumerate();
                places.map(move |(channel, place)| (place..place + 1, 4 * (first + channel) + lane))
            });
            rows.chain(running)
        })
    }
}
