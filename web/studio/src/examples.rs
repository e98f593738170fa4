//! Some images of each class of a set, to look at.

use std::io::{Read, Seek};

use derby_dataset::blob::SetReader;
use derby_dataset::{DataError, Samples};
use derby_spec::net::Shape;

use crate::sheet::Sheet;

const MOST_CLASSES: usize = 256;
const MOST_OF_A_CLASS: usize = 10;

/// A larger image is thinned out to this side.
const LONGEST_SIDE: usize = 64;

/// Each class gets fewer images where all would be more than the page draws in one go, or more than this many shades.
const MOST_IMAGES: usize = 300;
const MOST_SHADES: usize = 640 << 10;

/// For each class, or for the first of very many: its training and test samples, and some of its images.
pub type Examples = Vec<([usize; 2], Sheet)>;

pub fn examples_of_set(blob: impl Read + Seek) -> Result<Examples, DataError> {
    let mut set = SetReader::open(blob)?;
    let shape = set.header().shape;
    let images = MOST_IMAGES.min(MOST_SHADES / shape.size().min(3 * LONGEST_SIDE * LONGEST_SIDE));
    let classes = set.header().size.classes.min(MOST_CLASSES);
    let found = set.examples(classes, (images / classes).clamp(1, MOST_OF_A_CLASS))?;
    Ok(found
        .into_iter()
        .map(|(counts, images)| (counts, Sheet::of_images_within(shape, &images, LONGEST_SIDE)))
        .collect())
}

/// Takes the first pieces of MNIST, and so counts nothing.
pub fn examples_of_mnist(samples: &Samples) -> Examples {
    let of_digit = |digit: u8| {
        let own = samples.images().iter().zip(samples.labels()).filter(|(_, label)| **label == digit);
        let images: Vec<_> = own.take(MOST_OF_A_CLASS).flat_map(|(image, _)| *image).collect();
        ([0; 2], Sheet::of_images(Shape::image(1, 28, 28), &images))
    };
    (0..10).map(of_digit).collect()
}
