//! Positions in a slice, whose bound can be checked once for a whole loop.

use std::ops::Range;

pub(super) trait Offsets: Copy {
    fn count(self) -> usize;
    fn get(self, index: usize) -> usize;
    /// No offset is larger. Kernels rely on this for memory safety.
    fn bound(self) -> usize;

    /// Where an offset stood before others were left out.
    #[inline(always)]
    fn place(self, index: usize) -> usize {
        index
    }

    /// Every `place` is below this. Kernels rely on this too.
    #[inline(always)]
    fn places(self) -> usize {
        self.count()
    }
}

/// 0, `stride`, 2·`stride`, …
#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub count: usize,
    pub stride: usize,
}

impl Offsets for Strided {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn get(self, index: usize) -> usize {
        index * self.stride
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.count.saturating_sub(1).saturating_mul(self.stride)
    }
}

pub(super) struct Table(Vec<u32>);

impl Table {
    pub(super) fn new(offsets: impl Iterator<Item = usize>) -> Self {
        Self(offsets.map(|offset| offset as u32).collect())
    }

    #[inline(always)]
    pub(super) fn all(&self) -> Listed<'_> {
        Listed(&self.0)
    }

    #[inline(always)]
    pub(super) fn part(&self, range: Range<usize>) -> Listed<'_> {
        Listed(&self.0[range])
    }
}

/// Part of a `Table`.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a>(&'a [u32]);

impl Offsets for Listed<'_> {
    #[inline(always)]
    fn count(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn get(self, index: usize) -> usize {
        self.0[index] as usize
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.0.iter().fold(0, |largest, &offset| offset.max(largest)) as usize
    }
}

/// Some of a `Strided`'s offsets.
#[derive(Clone, Copy)]
pub(super) struct Picked<'a> {
    places: &'a [u32],
    all: Strided,
}

impl<'a> Picked<'a> {
    #[inline(always)]
    pub(super) fn new(places: &'a [u32], all: Strided) -> Self {
        assert!(Listed(places).bound() < all.count);
        Self { places, all }
    }
}

impl Offsets for Picked<'_> {
    #[inline(always)]
    fn count(self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    fn get(self, index: usize) -> usize {
        self.all.get(self.place(index))
    }

    #[inline(always)]
    fn bound(self) -> usize {
        self.all.bound()
    }

    #[inline(always)]
    fn place(self, index: usize) -> usize {
        self.places[index] as usize
    }

    #[inline(always)]
    fn places(self) -> usize {
        self.all.count
    }
}
