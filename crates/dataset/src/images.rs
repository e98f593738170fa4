//! Labelled images of any shape, wherever their bytes come from.

use derby_graph::Shape;
use derby_graph::random::{Key, Stream};

use crate::Samples;

/// `Images` are one part of a data set: images of one shape, each with a label.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Images {
    shape: Shape,
    storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Storage {
    /// 28×28 grey images with a byte for each label.
    Grey(Samples),
    Memory {
        pixels: Vec<u8>,
        labels: Vec<u32>,
    },
    /// Drawn whenever they are read. `part` is 0 for training and 1 for test.
    Synthetic {
        part: usize,
        count: usize,
        classes: usize,
    },
}

impl From<Samples> for Images {
    fn from(samples: Samples) -> Self {
        Self { shape: Shape::image(1, 28, 28), storage: Storage::Grey(samples) }
    }
}

impl Images {
    /// Takes images that lie end to end. Returns `None` unless there is a whole image for each label.
    pub fn new(shape: Shape, pixels: Vec<u8>, labels: Vec<u32>) -> Option<Self> {
        let fits = labels.len().checked_mul(shape.size()) == Some(pixels.len());
        fits.then_some(Self { shape, storage: Storage::Memory { pixels, labels } })
    }

    pub(crate) fn synthetic(shape: Shape, part: usize, count: usize, classes: usize) -> Self {
        Self { shape, storage: Storage::Synthetic { part, count, classes } }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn len(&self) -> usize {
        match &self.storage {
            Storage::Grey(samples) => samples.len(),
            Storage::Memory { labels, .. } => labels.len(),
            Storage::Synthetic { count, .. } => *count,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn label(&self, sample: usize) -> u32 {
        match self.storage {
            Storage::Grey(ref samples) => samples.labels[sample].into(),
            Storage::Memory { ref labels, .. } => labels[sample],
            Storage::Synthetic { part, classes, .. } => {
                Key::new(0, Stream::SyntheticLabels).derive(part).draw_below(sample as u32, classes) as u32
            }
        }
    }

    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        (0..self.len()).map(|sample| self.label(sample))
    }

    /// Returns all images end to end, if they lie in memory.
    #[inline]
    pub fn in_memory(&self) -> Option<&[u8]> {
        match &self.storage {
            Storage::Grey(Samples { pixels, .. }) | Storage::Memory { pixels, .. } => Some(pixels),
            Storage::Synthetic { .. } => None,
        }
    }

    /// Says whether the images are the spec's synthetic ones, which a device can draw by itself.
    pub fn is_synthetic(&self) -> bool {
        matches!(self.storage, Storage::Synthetic { .. })
    }

    /// Fills `bytes` with those of one image from `first` on, in the order `[channel, row, column]`.
    pub fn read(&self, sample: usize, first: usize, bytes: &mut [u8]) {
        match &self.storage {
            Storage::Grey(Samples { pixels, .. }) | Storage::Memory { pixels, .. } => {
                bytes.copy_from_slice(&pixels[sample * self.shape.size() + first..][..bytes.len()]);
            }
            Storage::Synthetic { part, .. } => {
                let key = Key::new(0, Stream::SyntheticPixels).derive(*part).derive(sample);
                for (index, byte) in bytes.iter_mut().enumerate() {
                    *byte = (key.draw((first + index) as u32) >> 24) as u8;
                }
            }
        }
    }

    pub(crate) fn grey(&self) -> Option<&Samples> {
        match &self.storage {
            Storage::Grey(samples) => Some(samples),
            Storage::Memory { .. } | Storage::Synthetic { .. } => None,
        }
    }
}
