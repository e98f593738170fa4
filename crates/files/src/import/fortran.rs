//! Reads an array that is stored in Fortran's order as if it were in C's.

use std::io::{self, Read};

/// Gives the bytes of an array in memory, whose first index runs fastest, with the last running fastest.
pub(super) struct InCOrder<'a> {
    bytes: &'a [u8],
    number_bytes: usize,
    /// Where each number of the first item lies. Those of the next item follow them.
    offsets: Vec<usize>,
    items: std::ops::Range<usize>,
    item: io::Cursor<Vec<u8>>,
}

impl<'a> InCOrder<'a> {
    /// `bytes` must hold all of `count` items with these sides.
    pub(super) fn new(bytes: &'a [u8], number_bytes: usize, count: usize, sides: &[u64]) -> Self {
        let mut offsets = vec![0];
        let mut stride = count * number_bytes;
        for &side in sides {
            offsets = offsets.iter().flat_map(|first| (0..side as usize).map(move |at| first + at * stride)).collect();
            stride *= side as usize;
        }
        Self { bytes, number_bytes, offsets, items: 0..count, item: io::Cursor::default() }
    }
}

impl Read for InCOrder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.item.position() == self.item.get_ref().len() as u64
            && let Some(index) = self.items.next()
        {
            self.item.set_position(0);
            let item = self.item.get_mut();
            item.clear();
            for offset in &self.offsets {
                item.extend_from_slice(&self.bytes[offset + index * self.number_bytes..][..self.number_bytes]);
            }
        }
        self.item.read(buffer)
    }
}
