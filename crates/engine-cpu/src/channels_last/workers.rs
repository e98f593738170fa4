//! Hands a stage's tasks to threads.
#![expect(unsafe_code, reason = "tasks write disjoint parts of one slice")]

use std::ops::Range;

use derby_training::EngineError;
use fearless_simd::Level;

use super::cut::{Cut, Side};
use crate::buffer::Buffer;
use crate::kernels::tally;
use crate::threads::{Output, Threads};

/// Floats in one task of a stage that only streams through memory.
pub(super) const STREAMED_FLOATS: usize = 16 * 1024;

/// How much of each kind of scratch memory a task needs.
#[derive(Clone, Copy, Default)]
pub(super) struct ScratchSize {
    pub floats: usize,
    pub offsets: usize,
    pub bytes: usize,
}

impl ScratchSize {
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            floats: self.floats.max(other.floats),
            offsets: self.offsets.max(other.offsets),
            bytes: self.bytes.max(other.bytes),
        }
    }

    pub(super) fn total_bytes(self) -> u64 {
        4 * self.floats as u64 + 8 * self.offsets as u64 + self.bytes as u64
    }
}

/// One thread's own memory. It holds nothing from one task to the next.
pub(super) struct Scratch {
    pub floats: Buffer,
    pub offsets: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Scratch {
    pub(super) fn new(size: ScratchSize) -> Result<Self, EngineError> {
        Ok(Self {
            floats: Buffer::new(size.floats as u64)?,
            offsets: vec![0; size.offsets],
            bytes: vec![0; size.bytes],
        })
    }
}

/// For each phase, the multiply-adds of each task.
pub(super) type Schedule = Vec<Vec<u64>>;

pub(super) struct Workers<'a> {
    pub level: Level,
    pub threads: &'a Threads,
    /// For each thread.
    pub scratch: &'a mut [Scratch],
    /// If this is set, the caller does all tasks itself, and notes them here.
    pub schedule: Option<Schedule>,
}

impl Workers<'_> {
    /// Returns for how many threads the work is to be cut.
    pub(super) fn count(&self) -> usize {
        self.scratch.len()
    }

    /// Calls `work` once for each number below `tasks`. A free thread takes the next.
    pub(super) fn run(&mut self, tasks: usize, work: &(dyn Fn(usize, &mut Scratch) + Sync)) {
        if let Some(schedule) = &mut self.schedule {
            return schedule.push((0..tasks).map(|task| tally::of(|| work(task, &mut self.scratch[0]))).collect());
        }
        let scratch = &Output::new(self.scratch);
        self.threads.run(tasks, &|task, thread| {
            assert!(thread < scratch.len);
            // SAFETY: no task that runs meanwhile has this thread's number.
            work(task, unsafe { &mut *scratch.start.add(thread) });
        });
    }

    /// Calls `work` with the product and the block of each of a cut's tasks.
    pub(super) fn blocks(
        &mut self,
        products: usize,
        sides: [Side; 2],
        work: impl Fn(usize, [Range<usize>; 2], &mut Scratch) + Sync,
    ) {
        let cut = Cut::new(self.count(), products, sides);
        self.run(cut.tasks(), &|task, scratch| {
            let (product, block) = cut.block(task);
            work(product, block, scratch);
        });
    }

    /// Cuts each slice into chunks of the length beside it, and calls `work` with each number and its chunks.
    /// A slice that ends sooner than another gives empty chunks.
    pub(super) fn chunks<T: Send, const N: usize>(
        &mut self,
        slices: [(&mut [T], usize); N],
        work: impl Fn(usize, [&mut [T]; N], &mut Scratch) + Sync,
    ) {
        let tasks = slices.iter().map(|(slice, length)| slice.len().div_ceil(*length)).max().unwrap_or(0);
        let slices = slices.map(|(slice, length)| (Output::new(slice), length));
        self.run(tasks, &|task, scratch| {
            let chunks = slices.each_ref().map(|(output, length)| {
                let start = (task * length).min(output.len);
                // SAFETY: the chunk lies within its slice, and only this task, which runs once, gets it.
                unsafe { std::slice::from_raw_parts_mut(output.start.add(start), (output.len - start).min(*length)) }
            });
            work(task, chunks, scratch);
        });
    }
}

/// Where a backward pass leaves an input's gradient.
pub(super) struct Gradient<'a> {
    pub values: &'a mut [f32],
    /// Whether another reader of that input has left its part there, so that this one adds to it.
    pub is_begun: bool,
}
