//! Labelled images of any shape, wherever their bytes come from.

use std::sync::Arc;

use derby_graph::Shape;
use derby_graph::random::{Key, Stream};

use crate::samples::Samples;
use crate::store::ImageStore;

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
    Outside {
        store: SharedStore,
        labels: Vec<u32>,
    },
}

#[derive(Clone, Debug)]
struct SharedStore(Arc<dyn ImageStore>);

impl PartialEq for SharedStore {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedStore {}

/// One image of a set, looked up once for any number of reads.
#[doc(hidden)]
pub enum Image<'a> {
    Borrowed(&'a [u8]),
    Shared(Arc<Vec<u8>>),
    Drawn(Key),
}

impl Image<'_> {
    /// Fills `bytes` with the image's from `first` on, in the order `[channel, row, column]`.
    #[inline]
    pub fn read(&self, first: usize, bytes: &mut [u8]) {
        match self {
            Self::Borrowed(pixels) => bytes.copy_from_slice(&pixels[first..][..bytes.len()]),
            Self::Shared(pixels) => bytes.copy_from_slice(&pixels[first..][..bytes.len()]),
            Self::Drawn(key) => draw(*key, first, bytes),
        }
    }
}

fn draw(key: Key, first: usize, bytes: &mut [u8]) {
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = (key.draw((first + index) as u32) >> 24) as u8;
    }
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

    pub(crate) fn outside(shape: Shape, store: Arc<dyn ImageStore>, labels: Vec<u32>) -> Self {
        Self { shape, storage: Storage::Outside { store: SharedStore(store), labels } }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn len(&self) -> usize {
        match &self.storage {
            Storage::Grey(samples) => samples.len(),
            Storage::Memory { labels, .. } | Storage::Outside { labels, .. } => labels.len(),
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
            Storage::Memory { ref labels, .. } | Storage::Outside { ref labels, .. } => labels[sample],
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
            Storage::Synthetic { .. } | Storage::Outside { .. } => None,
        }
    }

    /// Says whether the images are the spec's synthetic ones, which a device can draw by itself.
    pub fn is_synthetic(&self) -> bool {
        matches!(self.storage, Storage::Synthetic { .. })
    }

    /// Fills `bytes` with those of one image from `first` on, in the order `[channel, row, column]`.
    pub fn read(&self, sample: usize, first: usize, bytes: &mut [u8]) {
        self.image(sample).read(first, bytes);
    }

    #[inline]
    pub fn image(&self, sample: usize) -> Image<'_> {
        match &self.storage {
            Storage::Grey(Samples { pixels, .. }) | Storage::Memory { pixels, .. } => {
                Image::Borrowed(&pixels[sample * self.shape.size()..][..self.shape.size()])
            }
            Storage::Synthetic { part, .. } => {
                Image::Drawn(Key::new(0, Stream::SyntheticPixels).derive(*part).derive(sample))
            }
            Storage::Outside { store, .. } => Image::Shared(store.0.image(sample)),
        }
    }

    /// Returns the store of images that are kept outside memory. Only the samples of the steps at hand are quick to read.
    pub fn store(&self) -> Option<&dyn ImageStore> {
        if let Storage::Outside { store, .. } = &self.storage { Some(&*store.0) } else { None }
    }

    pub(crate) fn grey(&self) -> Option<&Samples> {
        match &self.storage {
            Storage::Grey(samples) => Some(samples),
            Storage::Memory { .. } | Storage::Synthetic { .. } | Storage::Outside { .. } => None,
        }
    }
}
