//! A step's second phase: some rows of one layer's parameters get their gradient and their update.

use std::ops::Range;

use derby_training::EngineError;
use fearless_simd::{Level, Simd, dispatch};

use super::instruction::Kernel;
use super::program::Program;
use super::worker::Worker;
use crate::buffer::{Buffer, LINE};
use crate::kernels::lanes;
use crate::kernels::linear::ROW_MULTIPLE;
use crate::kernels::optimizer::Update;

/// Floats of gradient that exist at once: few enough that they stay in cache until the update has used them.
const PIECE: usize = 24 * 1024;

/// Shards for each worker, so that a thread that is held up can be relieved of some.
const SHARDS_A_WORKER: usize = 2;

pub(crate) struct Shard {
    /// Each an instruction with some of its rows.
    parts: Vec<(usize, Range<usize>)>,
    /// Parameters in all of those.
    pub size: usize,
    gradient: Buffer,
    /// The optimizer's state for those parameters.
    pub slots: [Buffer; 2],
}

impl Shard {
    /// Shards of about equal size that cover all parameters, in their order.
    pub(crate) fn all(program: &Program, workers: usize) -> Result<Vec<Self>, EngineError> {
        let wanted = program.parameter_count().div_ceil(if workers > 1 { workers * SHARDS_A_WORKER } else { 1 });
        let (mut shards, mut parts, mut size, mut done) = (Vec::new(), Vec::new(), 0, 0);
        for (index, instruction) in
            program.instructions.iter().enumerate().filter(|(_, instruction)| !instruction.parameters.is_empty())
        {
            let rows = instruction.parameters.len() / instruction.row_length;
            let each = rows.div_ceil(workers * SHARDS_A_WORKER).next_multiple_of(ROW_MULTIPLE / 4).min(ROW_MULTIPLE);
            for first in (0..rows).step_by(each) {
                let count = each.min(rows - first);
                parts.push((index, first..first + count));
                (size, done) = (size + count * instruction.row_length, done + count * instruction.row_length);
                if done + count * instruction.row_length / 2 >= wanted * (shards.len() + 1)
                    || done == program.parameter_count()
                {
                    let gradient = Buffer::new(PIECE as u64)?;
                    let slots = [Buffer::new(size as u64)?, Buffer::new(size as u64)?];
                    shards.push(Self {
                        parts: std::mem::take(&mut parts),
                        size: std::mem::take(&mut size),
                        gradient,
                        slots,
                    });
                }
            }
        }
        Ok(shards)
    }

    /// Updates its parameters, which are `values`. Without an `update`, it writes their gradient there.
    pub(crate) fn update_at(
        &mut self,
        level: Level,
        program: &Program,
        workers: &[Worker],
        update: Option<Update>,
        values: &mut [f32],
    ) {
        dispatch!(level, simd => self.update(simd, program, workers, update, values));
    }

    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        program: &Program,
        workers: &[Worker],
        update: Option<Update>,
        values: &mut [f32],
    ) {
        let Self { parts, gradient, slots: [first, second], .. } = self;
        let mut start = 0;
        for (instruction, rows) in parts.iter() {
            let instruction = &program.instructions[*instruction];
            let width = instruction
                .row_length
                .div_ceil(instruction.row_length.div_ceil(PIECE / ROW_MULTIPLE))
                .next_multiple_of(2 * LINE);
            for column in (0..instruction.row_length).step_by(width) {
                let columns = column..instruction.row_length.min(column + width);
                let padded = columns.len().next_multiple_of(lanes(simd));
                let part = [rows.clone(), columns.clone()];
                let saved = workers.iter().map(Worker::saved);
                if let Kernel::Linear(linear) = &instruction.kernel {
                    linear.parameter_gradient(simd, part, saved, gradient);
                } else if let Kernel::SparseInput(linear) = &instruction.kernel {
                    linear.parameter_gradient(simd, part, saved, gradient);
                } else {
                    for (row, totals) in rows.clone().zip(gradient.chunks_exact_mut(padded)) {
                        totals.fill(0.0);
                        for worker in workers {
                            let sums =
                                &worker.sums[instruction.sums.start + row * instruction.row_length..][columns.clone()];
                            totals.iter_mut().zip(sums).for_each(|(total, part)| *total += part);
                        }
                    }
                }
                for (row, gradient) in gradient.chunks_exact(padded).take(rows.len()).enumerate() {
                    let own = start + row * instruction.row_length + columns.start
                        ..start + row * instruction.row_length + columns.end;
                    let values = &mut values[own.clone()];
                    match update {
                        Some(update) => update.apply(values, gradient, &mut first[own.clone()], &mut second[own]),
                        None => values.copy_from_slice(&gradient[..columns.len()]),
                    }
                }
            }
            start += rows.len() * instruction.row_length;
        }
    }
}
