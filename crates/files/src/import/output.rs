//! Writes a set that has been put together as its blob.

use std::io::{Read, Seek, Write};

use derby_dataset::blob::{Header, SetWriter};

use super::bounds::Bounds;
use super::error::ImportError;
use super::pictures::Gallery;
use super::spool::{Extent, Spool};
use super::summary::Summary;
use crate::picture::conform;

/// The samples of a training part or a test part.
pub(super) struct Selection {
    pub extents: Vec<Extent>,
    /// Each sample's index, which counts through all the extents. Without any, it is a place in the gallery.
    pub samples: Vec<u32>,
    pub labels: Vec<u32>,
}

impl Selection {
    fn find(&self, sample: u32) -> Option<(&Extent, usize)> {
        let mut index = sample as usize;
        for extent in &self.extents {
            match index.checked_sub(extent.count) {
                Some(later) => index = later,
                None => return Some((extent, index)),
            }
        }
        None
    }
}

/// Everything about a set but its pixels.
pub(super) struct Outline {
    pub header: Header,
    pub parts: [Selection; 2],
    pub transpose: bool,
    pub class_counts: Vec<[usize; 2]>,
    pub class_names: Vec<String>,
    pub highest_label: String,
    pub notes: Vec<String>,
}

/// An `AssembledSet` is sound, and only has to be written.
pub struct AssembledSet<S> {
    pub(super) outline: Outline,
    pub(super) scratch: S,
    pub(super) gallery: Gallery<S>,
    pub(super) bounds: Bounds,
}

impl<S: Read + Write + Seek> AssembledSet<S> {
    pub fn header(&self) -> Header {
        self.outline.header
    }

    /// Writes the blob, one image at a time.
    pub fn write(mut self, sink: &mut dyn Write) -> Result<Summary, ImportError> {
        write(self.outline, &mut Spool { scratch: &mut self.scratch, bounds: self.bounds }, &mut self.gallery, sink)
    }

    pub fn into_bytes(self) -> Result<(Summary, Vec<u8>), ImportError> {
        let names: usize = self.outline.class_names.iter().map(|name| 2 * name.len() + 3).sum();
        // A buffer that grew by doubling could take twice the set's size.
        let room = usize::try_from(self.header().samples_end()).unwrap_or(usize::MAX).saturating_add(names + 256);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(room).map_err(|error| ImportError::no_room(error.into()))?;
        Ok((self.write(&mut bytes)?, bytes))
    }
}

fn write(
    outline: Outline,
    spool: &mut Spool,
    gallery: &mut Gallery<impl Read + Write + Seek>,
    sink: &mut dyn Write,
) -> Result<Summary, ImportError> {
    let Outline { header, parts, transpose, class_counts, class_names, highest_label, notes } = outline;
    let mut writer = SetWriter::new(header, sink).map_err(ImportError::no_room)?;
    let [mut image, mut spare] = [Vec::new(), Vec::new()];
    for part in &parts {
        writer.labels(&part.labels).map_err(ImportError::no_room)?;
        for &sample in &part.samples {
            let layout = match part.find(sample) {
                Some((extent, index)) => spool.read(extent, index, &mut image).map(|()| extent.layout)?,
                None => gallery.read(sample, &mut image)?,
            };
            let arranged = layout.arrange(&image, transpose, &mut spare);
            writer
                .image(&conform(arranged, layout.arranged_shape(transpose), header.shape))
                .map_err(ImportError::no_room)?;
        }
    }
    let (source, details) = writer.finish(class_names).map_err(ImportError::no_room)?;
    Ok(Summary { source, class_counts, highest_label, notes, details })
}
