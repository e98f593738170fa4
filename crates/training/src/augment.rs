//! Augmentation: which window of an image the net sees. `docs/spec.md` defines it.

use derby_dataset::Images;
use derby_graph::Shape;
use derby_graph::random::Key;
use derby_spec::Spec;

/// How a net looks at a set's images: through a window, onto the image with a border of zero bytes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The shape of the set's images.
    pub image: Shape,
    /// The shape of the net's input.
    pub window: Shape,
    /// The border's width.
    pub pad: usize,
    /// Whether training mirrors half of the windows.
    pub flip: bool,
}

/// Where one sample's window lies in its padded image.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crop {
    pub top: usize,
    pub left: usize,
    /// Whether the window is mirrored left to right after it is cut.
    pub is_mirrored: bool,
}

impl View {
    pub fn of(spec: &Spec) -> Self {
        let augment = spec.augment();
        Self { image: spec.image_shape(), window: spec.input_shape(), pad: augment.pad, flip: augment.flip }
    }

    /// Says whether the net always sees an image just as it is.
    #[inline]
    pub fn is_whole_image(self) -> bool {
        self.pad == 0 && !self.flip && self.image == self.window
    }

    pub(crate) fn central_crop(self) -> Crop {
        let [rows, columns] = self.spare();
        Crop { top: rows / 2, left: columns / 2, is_mirrored: false }
    }

    /// `key` is the epoch's, and `sample` an index in the training set.
    pub(crate) fn random_crop(self, key: Key, sample: usize) -> Crop {
        let [rows, columns] = self.spare();
        let first = 3 * sample as u32;
        Crop {
            top: key.draw_below(first, rows + 1),
            left: key.draw_below(first + 1, columns + 1),
            is_mirrored: self.flip && key.draw_below(first + 2, 2) == 1,
        }
    }

    /// Fills `bytes` with one window.
    pub(crate) fn read(self, images: &Images, sample: usize, crop: Crop, bytes: &mut [u8]) {
        if self.is_whole_image() {
            return images.read(sample, 0, bytes);
        }
        let Self { image, window, pad, .. } = self;
        let pixels = images.image(sample);
        // These count in the padded image.
        let inside = crop.left.max(pad)..(crop.left + window.columns).min(pad + image.columns);
        for (index, line) in bytes.chunks_exact_mut(window.columns).enumerate() {
            line.fill(0);
            let row = (crop.top + index % window.rows).checked_sub(pad).filter(|&row| row < image.rows);
            if let Some(row) = row.filter(|_| !inside.is_empty()) {
                let first = (index / window.rows * image.rows + row) * image.columns + inside.start - pad;
                pixels.read(first, &mut line[inside.start - crop.left..][..inside.len()]);
            }
            if crop.is_mirrored {
                line.reverse();
            }
        }
    }

    fn spare(self) -> [usize; 2] {
        let padded = self.image.padded(self.pad);
        [padded.rows - self.window.rows, padded.columns - self.window.columns]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_shows_zeros_beyond_the_image_and_is_mirrored_after_it_is_cut() {
        let image = Shape::image(2, 2, 3);
        let images = Images::new(image, (1..=12).collect(), vec![0]).unwrap();
        let view = View { image, window: Shape::image(2, 2, 2), pad: 3, flip: true };
        let seen = |top, left, is_mirrored| {
            let mut bytes = [99; 8];
            view.read(&images, 0, Crop { top, left, is_mirrored }, &mut bytes);
            bytes
        };
        assert_eq!(seen(3, 4, false), [2, 3, 5, 6, 8, 9, 11, 12]);
        assert_eq!(seen(2, 2, false), [0, 0, 0, 1, 0, 0, 0, 7]);
        assert_eq!(seen(4, 5, true), [0, 6, 0, 0, 0, 12, 0, 0]);
        assert_eq!([seen(3, 0, false), seen(3, 7, false), seen(6, 3, true)], [[0; 8]; 3]);
        assert_eq!(view.central_crop(), Crop { top: 3, left: 3, is_mirrored: false });
    }
}
