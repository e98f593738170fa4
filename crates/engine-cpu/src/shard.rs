//! A step's second phase: some rows of one layer's parameters get their gradient and their update.

use std::ops::Range;

use derby_training::EngineError;
use fearless_simd::Simd;

use crate::buffer::Buffer;
use crate::kernels::optimizer::Update;
use crate::program::{Operation, Program};
use crate::worker::Worker;

/// Parameters in a shard, about: few enough that they stay in cache from gradient to update.
const TARGET_SIZE: usize = 16 * 1024;

/// A shard's rows are a multiple of this, which fills the product's blocks.
const ROW_MULTIPLE: usize = 8;

/// Samples in one pass over a ledger, which keeps their columns in cache from one block to the next.
const SAMPLES_AT_ONCE: usize = 128;

pub(crate) struct Shard {
    node: usize,
    rows: Range<usize>,
    /// Parameters in all of its rows.
    pub size: usize,
    gradient: Buffer,
    gradient_row: usize,
    state: [Buffer; 2],
}

impl Shard {
    /// Shards that cover all parameters, in their order.
    pub(crate) fn all(program: &Program) -> Result<Vec<Self>, EngineError> {
        let mut shards = Vec::new();
        for (index, node) in program.nodes.iter().enumerate().filter(|(_, node)| !node.parameters.is_empty()) {
            let row_count = node.parameters.len() / node.row_length;
            let rows_each = TARGET_SIZE.div_ceil(node.row_length).next_multiple_of(ROW_MULTIPLE);
            let gradient_row = match &node.operation {
                Operation::Linear(linear) => linear.padded_row(),
                _ => node.row_length,
            };
            for first in (0..row_count).step_by(rows_each) {
                let rows = first..row_count.min(first + rows_each);
                let size = rows.len() * node.row_length;
                let gradient = Buffer::new((rows.len() * gradient_row) as u64)?;
                let state = [Buffer::new(size as u64)?, Buffer::new(size as u64)?];
                shards.push(Self { node: index, rows, size, gradient, gradient_row, state });
            }
        }
        Ok(shards)
    }

    pub(crate) fn clear_state(&mut self) {
        self.state.iter_mut().for_each(|state| state.fill(0.0));
    }

    #[inline(always)]
    pub(crate) fn update<S: Simd>(
        &mut self,
        simd: S,
        program: &Program,
        workers: &[Worker],
        update: Update,
        values: &mut [f32],
    ) {
        let (node, gradient) = (&program.nodes[self.node], &mut *self.gradient);
        gradient.fill(0.0);
        for worker in workers {
            if let Operation::Linear(linear) = &node.operation {
                for ledger in worker.ledger(program).chunks(SAMPLES_AT_ONCE * program.ledger_row) {
                    linear.parameter_gradient(simd, self.rows.clone(), ledger, program.ledger_row, gradient);
                }
            } else {
                let sums = &worker.sums[node.sums.start + self.rows.start * node.row_length..];
                for (total, part) in gradient.iter_mut().zip(sums) {
                    *total += part;
                }
            }
        }
        let [first, second] = self.state.each_mut().map(|state| state.chunks_exact_mut(node.row_length));
        let rows = values.chunks_exact_mut(node.row_length).zip(gradient.chunks_exact(self.gradient_row));
        for ((values, gradient), (first, second)) in rows.zip(first.zip(second)) {
            update.apply(values, gradient, first, second);
        }
    }
}
