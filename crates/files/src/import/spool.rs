//! Where images wait, as their files had them, until it is known in which order the set takes them.

use std::io::{Read, Seek, SeekFrom, Write};

use super::bounds::Bounds;
use super::error::ImportError;
use super::layout::Layout;

/// Memory or a temporary file.
pub(super) trait Scratch: Read + Write + Seek {}

impl<S: Read + Write + Seek> Scratch for S {}

/// The images of one file, which lie end to end on the spool.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub layout: Layout,
    pub count: usize,
    /// This many images came before the first value above 1, and so were wrongly scaled up from 0 to 1.
    pub scaled_up: usize,
    start: u64,
}

pub(super) struct Spool<'a> {
    pub scratch: &'a mut dyn Scratch,
    pub bounds: Bounds,
}

impl Spool<'_> {
    /// Begins a file's images. It refuses at once an `expected` number of them that would not fit.
    pub(super) fn begin(&mut self, place: &str, layout: Layout, expected: u64) -> Result<Extent, ImportError> {
        let start = self.scratch.seek(SeekFrom::End(0)).map_err(ImportError::no_room)?;
        let extent = Extent { layout, count: 0, scaled_up: 0, start };
        self.check(&extent, expected, || place.into()).map(|()| extent)
    }

    /// Adds an image to the extent that was begun last.
    pub(super) fn push(
        &mut self,
        extent: &mut Extent,
        image: &[u8],
        place: impl Fn() -> String,
    ) -> Result<(), ImportError> {
        extent.count += 1;
        self.check(extent, extent.count as u64, place)?;
        self.scratch.write_all(image).map_err(ImportError::no_room)
    }

    pub(super) fn read(&mut self, extent: &Extent, index: usize, image: &mut Vec<u8>) -> Result<(), ImportError> {
        image.resize(extent.layout.shape.size(), 0);
        let place = SeekFrom::Start(extent.start + index as u64 * image.len() as u64);
        self.scratch.seek(place).and_then(|_| self.scratch.read_exact(image)).map_err(ImportError::no_room)?;
        if index < extent.scaled_up {
            image.iter_mut().for_each(|byte| *byte /= 128);
        }
        Ok(())
    }

    /// Says whether two files have the same images.
    pub(super) fn are_equal(&mut self, first: &Extent, second: &Extent) -> Result<bool, ImportError> {
        if (first.layout, first.count) != (second.layout, second.count) {
            return Ok(false);
        }
        let [mut ours, mut theirs] = [Vec::new(), Vec::new()];
        for index in 0..first.count {
            self.read(first, index, &mut ours)?;
            self.read(second, index, &mut theirs)?;
            if ours != theirs {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn check(&self, extent: &Extent, count: u64, place: impl Fn() -> String) -> Result<(), ImportError> {
        if count > self.bounds.limits.images as u64 {
            Err(self.bounds.too_many(&place()))
        } else if extent.start + count * extent.layout.shape.size() as u64 > self.bounds.set_bytes {
            Err(self.bounds.too_many_pixels(&place()))
        } else {
            Ok(())
        }
    }
}
