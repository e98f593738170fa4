//! Shares a few buffers out among tensors that come and go. Offsets and sizes count `vec4f`s.

use std::ops::Range;

/// WebGPU's default alignment of a binding's offset, which is 256 bytes.
pub(crate) const ALIGNMENT: u64 = 16;

/// A stretch of one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub buffer: usize,
    pub at: u64,
    pub size: u64,
}

impl Place {
    /// Returns where the next binding may start.
    pub(crate) fn end(self) -> u64 {
        (self.at + self.size).next_multiple_of(ALIGNMENT)
    }
}

/// Buffers that grow as they must, up to a capacity.
pub(crate) struct Arena {
    capacity: u64,
    /// For each buffer: the size that it has reached.
    pub sizes: Vec<u64>,
    /// For each buffer: the stretches that are free, in order.
    gaps: Vec<Vec<Range<u64>>>,
}

impl Arena {
    /// No tensor will be larger than `capacity`.
    pub(crate) fn new(capacity: u64) -> Self {
        Self { capacity: capacity.next_multiple_of(ALIGNMENT), sizes: Vec::new(), gaps: Vec::new() }
    }

    /// Takes the gap that makes a buffer grow the least, and of those the smallest.
    pub(crate) fn take(&mut self, size: u64) -> Place {
        let gaps = self.gaps.iter().enumerate();
        let gaps =
            gaps.flat_map(|(buffer, gaps)| gaps.iter().enumerate().map(move |(index, gap)| (buffer, index, gap)));
        let best = gaps.filter(|(_, _, gap)| gap.start + size <= gap.end).min_by_key(|&(buffer, _, gap)| {
            ((gap.start + size).saturating_sub(self.sizes[buffer]), gap.end - gap.start)
        });
        let (buffer, index) = best.map_or((self.sizes.len(), 0), |(buffer, index, _)| (buffer, index));
        if buffer == self.sizes.len() {
            self.sizes.push(0);
            self.gaps.push(std::iter::once(0..self.capacity).collect());
        }
        let gap = &mut self.gaps[buffer][index];
        let place = Place { buffer, at: gap.start, size };
        gap.start = place.end();
        if gap.is_empty() {
            self.gaps[buffer].remove(index);
        }
        self.sizes[buffer] = self.sizes[buffer].max(place.end());
        place
    }

    pub(crate) fn give_back(&mut self, place: Place) {
        let gaps = &mut self.gaps[place.buffer];
        gaps.insert(gaps.partition_point(|gap| gap.start < place.at), place.at..place.end());
        gaps.dedup_by(|next, before| {
            let touches = before.end == next.start;
            if touches {
                before.end = next.end;
            }
            touches
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_gaps_join_and_are_used_before_a_buffer_grows() {
        let mut arena = Arena::new(100);
        let places = [10, 30, 16, 64, 16].map(|size| arena.take(size));
        assert_eq!(places.map(|place| (place.buffer, place.at)), [(0, 0), (0, 16), (0, 48), (1, 0), (0, 64)]);
        arena.give_back(places[2]);
        arena.give_back(places[1]);
        assert_eq!(arena.take(48), Place { buffer: 0, at: 16, size: 48 });
        assert_eq!(arena.sizes, [80, 64]);
    }
}
