use crate::PIXELS;

/// `Samples` are images with one label each, in file order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    pub(crate) pixels: Vec<u8>,
    pub(crate) labels: Vec<u8>,
}

impl Samples {
    /// Makes samples of images that lie end to end. Returns `None` unless there is a whole image for each label.
    pub fn new(pixels: Vec<u8>, labels: Vec<u8>) -> Option<Self> {
        (labels.len().checked_mul(PIXELS) == Some(pixels.len())).then_some(Self { pixels, labels })
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// Returns each image row by row, with 0 as the background.
    pub fn images(&self) -> &[[u8; PIXELS]] {
        self.pixels.as_chunks().0
    }

    pub fn labels(&self) -> &[u8] {
        &self.labels
    }

    pub fn push(&mut self, image: &[u8; PIXELS], label: u8) {
        self.pixels.extend_from_slice(image);
        self.labels.push(label);
    }

    /// Keeps at most the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.pixels.truncate(count * PIXELS);
        self.labels.truncate(count);
    }
}
