//! A step's second phase: some rows of one layer's parameters get their gradient and their update.

use std::ops::Range;

use derby_training::EngineError;
use fearless_simd::Simd;

use crate::buffer::{Buffer, LINE};
use crate::kernels::lanes;
use crate::kernels::linear::ROW_MULTIPLE;
use crate::kernels::optimizer::Update;
use crate::program::{Operation, Program};
use crate::worker::Worker;

/// Floats of gradient that exist at once: few enough that they stay in cache until the update has used them.
const PIECE: usize = 24 * 1024;

/// Shards for each worker, so that a thread that is held up can be relieved of some.
const SHARDS_A_WORKER: usize = 2;

pub(crate) struct Shard {
    /// Each a node with some of its rows.
    parts: Vec<(usize, Range<usize>)>,
    /// Parameters in all of those.
    pub size: usize,
    gradient: Buffer,
    state: [Buffer; 2],
}

impl Shard {
    /// Shards of about equal size that cover all parameters, in their order.
    pub(crate) fn all(program: &Program, workers: usize) -> Result<Vec<Self>, EngineError> {
        let wanted = program.parameter_count().div_ceil(if workers > 1 { workers * SHARDS_A_WORKER } else { 1 });
        let (mut shards, mut parts, mut size, mut done) = (Vec::new(), Vec::new(), 0, 0);
        for (index, node) in program.nodes.iter().enumerate().filter(|(_, node)| !node.parameters.is_empty()) {
            let rows = node.parameters.len() / node.row_length;
            let each = rows.div_ceil(workers * SHARDS_A_WORKER).next_multiple_of(ROW_MULTIPLE / 4).min(ROW_MULTIPLE);
            for first in (0..rows).step_by(each) {
                let count = each.min(rows - first);
                parts.push((index, first..first + count));
                (size, done) = (size + count * node.row_length, done + count * node.row_length);
                if done + count * node.row_length / 2 >= wanted * (shards.len() + 1)
                    || done == program.parameter_count()
                {
                    let (gradient, state) =
                        (Buffer::new(PIECE as u64)?, [Buffer::new(size as u64)?, Buffer::new(size as u64)?]);
                    shards.push(Self {
                        parts: std::mem::take(&mut parts),
                        size: std::mem::take(&mut size),
                        gradient,
                        state,
                    });
                }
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
        let (Self { parts, gradient, state: [first, second], .. }, mut start) = (self, 0);
        for (node, rows) in parts.iter() {
            let node = &program.nodes[*node];
            let width =
                node.row_length.div_ceil(node.row_length.div_ceil(PIECE / ROW_MULTIPLE)).next_multiple_of(2 * LINE);
            for column in (0..node.row_length).step_by(width) {
                let columns = column..node.row_length.min(column + width);
                let padded = columns.len().next_multiple_of(lanes(simd));
                if let Operation::Linear(linear) = &node.operation {
                    linear.parameter_gradient(
                        simd,
                        [rows.clone(), columns.clone()],
                        workers.iter().map(Worker::ledger),
                        gradient,
                    );
                } else {
                    for (row, totals) in rows.clone().zip(gradient.chunks_exact_mut(padded)) {
                        totals.fill(0.0);
                        for worker in workers {
                            let sums = &worker.sums[node.sums.start + row * node.row_length..][columns.clone()];
                            totals.iter_mut().zip(sums).for_each(|(total, part)| *total += part);
                        }
                    }
                }
                for (row, gradient) in gradient.chunks_exact(padded).take(rows.len()).enumerate() {
                    let own =
                        start + row * node.row_length + columns.start..start + row * node.row_length + columns.end;
                    update.apply(&mut values[own.clone()], gradient, &mut first[own.clone()], &mut second[own]);
                }
            }
            start += rows.len() * node.row_length;
        }
    }
}
