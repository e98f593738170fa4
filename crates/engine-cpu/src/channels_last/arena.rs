//! One allocation for all values and gradients, in which those whose lifetimes do not meet share memory.
#![expect(unsafe_code, reason = "a stage reads and writes several parts of one allocation")]

use std::cmp::Reverse;
use std::ops::Range;

use derby_training::EngineError;

use crate::buffer::{Buffer, LINE};

/// What a value or a gradient asks for.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// Floats for each sample.
    pub size: usize,
    /// The first and the last moment at which it is in use.
    pub lifetime: [usize; 2],
}

/// Where a value or a gradient lies, in floats for each sample of the arena's capacity.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    start: u64,
    size: usize,
}

impl Slot {
    pub(super) fn end(self) -> u64 {
        self.start + self.size.next_multiple_of(LINE) as u64
    }
}

/// Gives each request, the largest first, the lowest place that is free throughout its lifetime.
pub(super) fn assign(requests: &[Request]) -> Vec<Slot> {
    let mut order: Vec<_> = (0..requests.len()).filter(|&index| requests[index].size > 0).collect();
    order.sort_by_key(|&index| Reverse(requests[index].size));
    let mut slots = vec![Slot::default(); requests.len()];
    // Sorted by their starts.
    let mut placed: Vec<usize> = Vec::new();
    for index in order {
        let Request { size, lifetime: [first, last] } = requests[index];
        let mut slot = Slot { start: 0, size };
        for &other in &placed {
            let [other_first, other_last] = requests[other].lifetime;
            if other_first <= last && first <= other_last && slots[other].start < slot.end() {
                slot.start = slot.start.max(slots[other].end());
            }
        }
        placed.insert(placed.partition_point(|&other| slots[other].start <= slot.start), index);
        slots[index] = slot;
    }
    slots
}

pub(super) struct Arena {
    floats: Buffer,
    /// The most samples that it holds.
    pub capacity: usize,
}

impl Arena {
    pub(super) fn new(sample_floats: u64, capacity: usize) -> Result<Self, EngineError> {
        Ok(Self { floats: Buffer::new(sample_floats.saturating_mul(capacity as u64))?, capacity })
    }

    /// Lends the first `samples` of some slots to write, and of others to read. The default slot is empty.
    pub(super) fn lend<const WRITTEN: usize, const READ: usize>(
        &mut self,
        samples: usize,
        written: [Slot; WRITTEN],
        read: [Slot; READ],
    ) -> ([&mut [f32]; WRITTEN], [&[f32]; READ]) {
        let range = |slot: Slot| {
            let start = slot.start as usize * self.capacity;
            start..start + slot.size * samples
        };
        let (written, read) = (written.map(range), read.map(range));
        let are_apart = |a: &Range<usize>, b: &Range<usize>| a.end <= b.start || b.end <= a.start;
        assert!(written.iter().chain(&read).all(|range| range.start <= range.end && range.end <= self.floats.len()));
        for (index, range) in written.iter().enumerate() {
            assert!(written[..index].iter().chain(&read).all(|other| are_apart(range, other)));
        }
        let floats = self.floats.as_mut_ptr();
        // SAFETY: every range lies within the buffer, and none that is written meets another.
        unsafe {
            (
                written.map(|range| std::slice::from_raw_parts_mut(floats.add(range.start), range.len())),
                read.map(|range| std::slice::from_raw_parts(floats.add(range.start), range.len())),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_requests_whose_lifetimes_do_not_meet_share_memory() {
        let requests = [(64, [0, 1]), (32, [1, 2]), (48, [2, 3]), (16, [2, 2]), (16, [0, 3])];
        let slots = assign(&requests.map(|(size, lifetime)| Request { size, lifetime }));
        assert_eq!(slots.iter().map(|slot| slot.start).collect::<Vec<_>>(), [0, 64, 0, 48, 96]);
    }
}
