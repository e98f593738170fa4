//! Decides how long each value and gradient lives, and so where it lies.
//!
//! The stages go forward at the moments from 0 on. Then comes the loss, and then they go backward.
//!
//! A batch norm's output is not kept for the backward pass if it follows from values that are kept anyway. Computing it
//! again is one pass over memory, and saves a residual net up to two fifths of its activations.

use super::arena::{self, Request, Slot};
use super::layout::Layout;
use super::stage::{Kernel, Stage};

/// The places in the arena. What is not needed has the empty slot.
pub(super) struct Slots {
    /// These three are by each value's number.
    pub values: Vec<Slot>,
    pub gradients: Vec<Slot>,
    /// Where the backward pass finds a value.
    pub saved: Vec<Slot>,
    /// For each stage: a max pool's winners.
    pub winners: Vec<Slot>,
    /// For each stage: the batch norms whose outputs are computed again just before its backward pass.
    pub recomputed: Vec<Vec<usize>>,
}

impl Slots {
    /// A chain of residual blocks comes back all at once. That saves memory only if later blocks have freed enough by then.
    pub(super) fn new(stages: &[Stage], layouts: &[Layout], needs_gradient: &[bool]) -> Self {
        let [alternate, chained] = [false, true].map(|chains| {
            Self::with(stages, layouts, needs_gradient, &recomputing_stages(stages, needs_gradient, chains))
        });
        if chained.sample_floats() < alternate.sample_floats() { chained } else { alternate }
    }

    fn with(stages: &[Stage], layouts: &[Layout], needs_gradient: &[bool], sources: &[Option<usize>]) -> Self {
        let count = layouts.len();
        // The requests are the values, their gradients, their second lives, and then the winners.
        let [gradient, again, winners] = [count, 2 * count, 3 * count];
        let mut requests = vec![Request { size: 0, lifetime: [usize::MAX, 0] }; winners + stages.len()];
        let mut touch = |index: usize, value: usize, moment: usize| {
            let [first, last] = requests[index].lifetime;
            requests[index] = Request { size: layouts[value].size(), lifetime: [first.min(moment), last.max(moment)] };
        };
        let loss = stages.len();
        touch(0, 0, 0);
        touch(count - 1, count - 1, loss);
        if needs_gradient[count - 1] {
            touch(gradient + count - 1, count - 1, loss);
        }
        let mut pending = sources.to_vec();
        let mut recomputed = vec![Vec::new(); stages.len()];
        for (forward, stage) in stages.iter().enumerate().rev() {
            let values = || [stage.input, stage.output].into_iter().chain(stage.addend);
            let has_winners = matches!(stage.kernel, Kernel::MaxPool(_));
            values().for_each(|value| touch(value, value, forward));
            if has_winners {
                touch(winners + forward, stage.output, forward);
            }
            if !needs_gradient[stage.output] {
                continue;
            }
            let backward = 2 * loss - forward;
            values().filter(|&value| needs_gradient[value]).for_each(|value| touch(gradient + value, value, backward));
            if has_winners {
                touch(winners + forward, stage.output, backward);
            }
            let mut wanted: Vec<_> = stage.saved().into_iter().flatten().collect();
            while let Some(value) = wanted.pop() {
                touch(if sources[value].is_some() { again + value } else { value }, value, backward);
                if let Some(source) = pending[value].take() {
                    recomputed[forward].push(source);
                    wanted.extend(stages[source].addend.into_iter().chain([stages[source].input]));
                }
            }
            recomputed[forward].sort_unstable();
        }
        let slots = arena::assign(&requests);
        let saved = |value: usize| slots[if sources[value].is_some() { again + value } else { value }];
        Self {
            values: slots[..gradient].into(),
            gradients: slots[gradient..again].into(),
            saved: (0..count).map(saved).collect(),
            winners: slots[winners..].into(),
            recomputed,
        }
    }

    /// Returns the floats of the arena for each sample.
    pub(super) fn sample_floats(&self) -> u64 {
        let all = [&self.values, &self.gradients, &self.saved, &self.winners];
        all.into_iter().flatten().map(|slot| slot.end()).max().unwrap_or(0)
    }
}

/// Returns, by each value's number, the stage that computes it again if the backward pass needs it. With `chains`, an
/// addend may be computed again too.
fn recomputing_stages(stages: &[Stage], needs_gradient: &[bool], chains: bool) -> Vec<Option<usize>> {
    let mut is_at_hand = vec![false; needs_gradient.len()];
    let trained = || stages.iter().enumerate().filter(|(_, stage)| needs_gradient[stage.output]);
    trained().flat_map(|(_, stage)| stage.saved()).flatten().for_each(|value| is_at_hand[value] = true);
    let mut sources = vec![None; needs_gradient.len()];
    for (index, stage) in trained().filter(|(_, stage)| matches!(stage.kernel, Kernel::Norm(_))) {
        if is_at_hand[stage.input] && stage.addend.is_none_or(|addend| is_at_hand[addend]) {
            is_at_hand[stage.output] = chains;
            sources[stage.output] = Some(index);
        }
    }
    sources
}
