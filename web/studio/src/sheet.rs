//! Images, weights and activations as tiles to look at.

use derby_spec::net::Shape;
use serde::{Deserialize, Serialize};

/// A tile with a longer side keeps only every second or third row and column, or fewer.
const LONGEST_SIDE: usize = 96;

/// Some tiles of one size, such as a layer's channels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sheet {
    pub title: String,
    pub rows: usize,
    pub columns: usize,
    /// Tile after tile.
    pub shades: Vec<u8>,
    pub palette: Palette,
}

/// What a tile's shades stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Palette {
    #[default]
    Grey,
    /// 128 stands for zero, and not 0.
    Signed,
    /// A tile has all its reds, then its greens, and then its blues.
    Colour,
}

impl Palette {
    /// Returns the number of shades for each pixel.
    pub fn channels(self) -> usize {
        if self == Self::Colour { 3 } else { 1 }
    }
}

impl Sheet {
    /// Takes channels that lie end to end, each with the rows and columns of `shape`.
    pub fn new(title: String, palette: Palette, shape: Shape, channels: &[u8]) -> Self {
        Self { title, ..Self::thinned(palette, shape, channels, LONGEST_SIDE) }
    }

    /// Takes images that lie end to end. Of three or four channels the first three are colours, and of fewer the first is grey.
    pub fn of_images(shape: Shape, images: &[u8]) -> Self {
        Self::of_images_within(shape, images, LONGEST_SIDE)
    }

    /// Does the same for tiles that are drawn larger.
    pub fn of_images_within(shape: Shape, images: &[u8], longest_side: usize) -> Self {
        let palette = if shape.channels >= 3 { Palette::Colour } else { Palette::Grey };
        let shown = images.chunks(shape.size()).map(|image| &image[..palette.channels() * shape.area()]);
        Self::thinned(palette, shape, &shown.collect::<Vec<_>>().concat(), longest_side)
    }

    /// Takes channels as [`new`](Self::new) does, for tiles that are drawn at most this large.
    pub fn thinned(palette: Palette, shape: Shape, channels: &[u8], longest_side: usize) -> Self {
        let step = shape.rows.max(shape.columns).div_ceil(longest_side);
        let lines = channels.chunks(shape.area()).flat_map(|channel| channel.chunks(shape.columns).step_by(step));
        let shades = lines.flat_map(|line| line.iter().step_by(step)).copied().collect();
        let [rows, columns] = [shape.rows, shape.columns].map(|side| side.div_ceil(step));
        Self { title: String::new(), rows, columns, shades, palette }
    }

    /// Returns one tile as a sheet of its own.
    pub fn tile(&self, index: usize) -> Option<Self> {
        let shades = self.tiles().nth(index)?.to_vec();
        Some(Self { title: String::new(), rows: self.rows, columns: self.columns, shades, palette: self.palette })
    }

    /// Returns each tile's shades.
    pub fn tiles(&self) -> impl Iterator<Item = &[u8]> {
        self.shades.chunks_exact((self.palette.channels() * self.rows * self.columns).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_shows_its_colours_or_its_first_channel() {
        let bytes: Vec<u8> = (0..16).collect();
        let colour = Sheet::of_images(Shape::image(4, 1, 2), &bytes);
        assert_eq!(colour.tiles().collect::<Vec<_>>(), [[0, 1, 2, 3, 4, 5], [8, 9, 10, 11, 12, 13]]);
        let grey = Sheet::of_images(Shape::image(2, 2, 2), &bytes);
        assert_eq!((grey.palette, grey.shades), (Palette::Grey, vec![0, 1, 2, 3, 8, 9, 10, 11]));
    }

    #[test]
    fn a_large_image_is_thinned_out_and_keeps_its_proportions() {
        let bytes: Vec<u8> = (0..3).flat_map(|row| (0..101).map(move |column| 50 * row + column)).collect();
        let sheet = Sheet::of_images(Shape::image(1, 3, 101), &bytes);
        assert_eq!((sheet.rows, sheet.columns, sheet.tiles().count()), (2, 51, 1));
        assert_eq!([1, 50, 51].map(|at| sheet.shades[at]), [2, 100, 100]);
    }
}
