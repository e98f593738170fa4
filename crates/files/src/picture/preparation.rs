//! The one way in which a picture becomes an image, for a set and for a trained net alike.

use std::borrow::Cow;

use derby_graph::Shape;
use derby_spec::limits;

use super::decode::decode;
use super::error::PictureError;
use super::raster::Raster;

/// Says what to make of a picture.
#[derive(Clone, Copy)]
pub(crate) struct Preparation {
    /// The rows and columns, unless they stay the picture's own.
    pub sides: Option<[usize; 2]>,
    pub is_grey: bool,
}

impl Preparation {
    /// Decodes a picture's file. The result has one channel unless it is to show a colour, and does.
    pub(crate) fn apply(self, bytes: &[u8]) -> Result<Raster, PictureError> {
        let raster = decode(bytes, self.sides, self.is_grey)?;
        let raster = if self.is_grey || !raster.has_colour() { raster.grey() } else { raster };
        Ok(match self.sides {
            Some(sides) => raster.fitted(sides),
            None => raster,
        })
    }
}

/// Decodes a picture's file, and prepares it just as the pictures of a set with this shape were.
///
/// The result has a byte for each value, as `[channel, row, column]`.
pub fn prepare(bytes: &[u8], [channels, rows, columns]: [usize; 3]) -> Result<Vec<u8>, PictureError> {
    if !matches!(channels, 1 | 3) || ![rows, columns].iter().all(|side| (1..=limits::SIDE).contains(side)) {
        return Err(PictureError(format!(
            "a picture cannot become {channels}×{rows}×{columns}; use a net for images of 1 or 3 channels"
        )));
    }
    let raster = Preparation { sides: Some([rows, columns]), is_grey: channels == 1 }.apply(bytes)?;
    let copies = channels / raster.channels;
    Ok(raster.into_planes().repeat(copies))
}

/// Gives an image, as `[channel, row, column]`, another size, or grey for its colour, or the reverse.
pub(crate) fn conform(image: &[u8], from: Shape, to: Shape) -> Cow<'_, [u8]> {
    let [sides, new_sides] = [from, to].map(|shape| [shape.rows, shape.columns]);
    let area = from.rows * from.columns;
    let mut image = Cow::from(image);
    if to.channels < from.channels {
        let pixels = (0..area).flat_map(|at| [0, 1, 2].map(|channel| image[channel * area + at])).collect();
        image = Raster::new(pixels, 3, sides).grey().pixels.into();
    }
    if sides != new_sides {
        image =
            image.chunks(area).flat_map(|plane| Raster::new(plane.into(), 1, sides).fitted(new_sides).pixels).collect();
    }
    if to.channels > from.channels { image.repeat(to.channels).into() } else { image }
}
