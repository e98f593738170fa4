//! Hands a stage's tasks to threads.
#![expect(unsafe_code, reason = "tasks write disjoint parts of one slice")]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use derby_training::EngineError;
use fearless_simd::Level;

use crate::buffer::Buffer;
use crate::threads::Threads;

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

pub(super) struct Workers<'a> {
    pub level: Level,
    /// The caller has entered them.
    pub threads: &'a Threads,
    pub scratch: &'a mut [Scratch],
}

impl Workers<'_> {
    /// Calls `work` once for each number below `tasks`. A free thread takes the next.
    pub(super) fn run(&mut self, tasks: usize, work: &(dyn Fn(usize, &mut Scratch) + Sync)) {
        let next = AtomicUsize::new(0);
        let useful = tasks.min(self.scratch.len());
        self.threads.each(&mut self.scratch[..useful], &mut [], &|_| 0, &|scratch, _| {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            taken.take_while(|&task| task < tasks).for_each(|task| work(task, scratch));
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

/// A slice that several tasks write at once, each in places of its own.
pub(super) struct Output<'a, T> {
    pub start: *mut T,
    pub len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it gives only a pointer, and whoever writes through that answers for the places being its own.
unsafe impl<T: Send> Sync for Output<'_, T> {}

impl<'a, T> Output<'a, T> {
    pub(super) fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }
}

/// Where a backward pass leaves an input's gradient.
pub(super) struct Gradient<'a> {
    pub values: &'a mut [f32],
    /// Whether another reader of that input has left its part there, so that this one adds to it.
    pub is_begun: bool,
}
