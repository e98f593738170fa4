//! The rewrites and analyses that more than one engine needs.

use crate::graph::Graph;
use crate::operation::Operation;
use crate::operator::Operator;
use crate::value::Value;

impl Graph {
    /// Moves each max pool ahead of the pointwise operations that it commutes with.
    ///
    /// That gives the same results with a fraction of the work, and brings a pool next to its convolution.
    pub fn with_pools_first(mut self) -> Self {
        let readers = self.reader_counts();
        for start in 0..self.operations.len() {
            for at in (1..=start).rev() {
                let [passed, pool] = &mut self.operations[at - 1..=at] else { break };
                let commutes = passed.operator.pointwise().is_some_and(|passed| passed.commutes_with_max_pool());
                if !commutes || !matches!(pool.operator, Operator::MaxPool(_)) || !feeds_only(passed, pool, &readers) {
                    break;
                }
                // The two trade what they compute. Each value keeps its number, and so its readers.
                std::mem::swap(&mut passed.operator, &mut pool.operator);
                std::mem::swap(&mut passed.layer, &mut pool.layer);
                std::mem::swap(&mut passed.name, &mut pool.name);
                passed.output.shape = pool.output.shape;
                pool.inputs[0] = passed.output;
            }
        }
        self
    }

    /// Cuts the operations into runs that an engine may compute as one kernel.
    ///
    /// Within a run, each output is the next operation's first input and has no other reader, and
    /// the engine's `can_fuse` accepts the pair.
    pub fn fusion_groups(&self, can_fuse: impl Fn(Operator, Operator) -> bool) -> impl Iterator<Item = &[Operation]> {
        let readers = self.reader_counts();
        self.operations
            .chunk_by(move |first, next| feeds_only(first, next, &readers) && can_fuse(first.operator, next.operator))
    }

    /// Says of each value, by its number, whether it depends on a parameter, so that training needs its gradient.
    pub fn needs_gradient(&self) -> Vec<bool> {
        let mut needed = vec![false; self.value_count()];
        for operation in &self.operations {
            needed[operation.output.number] =
                operation.parameters.is_some() || operation.inputs.iter().any(|input| needed[input.number]);
        }
        needed
    }

    /// Lists for each operation the values whose lifetime it ends: no later operation reads them.
    pub fn last_uses(&self) -> Vec<Vec<Value>> {
        let mut readers_left = self.reader_counts();
        let mut is_last_use = |input: &Value| {
            readers_left[input.number] -= 1;
            readers_left[input.number] == 0
        };
        self.operations
            .iter()
            .map(|operation| operation.inputs.iter().copied().filter(&mut is_last_use).collect())
            .collect()
    }

    /// Counts for each value, by its number, how often operations read it. Its gradient is a sum of so many terms.
    pub fn reader_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.value_count()];
        self.operations.iter().flat_map(|operation| &operation.inputs).for_each(|input| counts[input.number] += 1);
        counts
    }
}

fn feeds_only(first: &Operation, next: &Operation, reader_counts: &[usize]) -> bool {
    next.input() == first.output && reader_counts[first.output.number] == 1
}
