//! A decoded picture, and the steps that make an image of it.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;

/// Holds grey or RGB bytes as `[row, column, channel]`.
pub(crate) struct Raster {
    pub pixels: Vec<u8>,
    pub channels: usize,
    /// The rows, and then the columns.
    axes: [Axis; 2],
}

#[derive(Clone, Copy)]
struct Axis {
    /// The pixels that are held.
    count: usize,
    /// The picture's own pixels, which are more if it was decoded at a reduced size.
    full: usize,
    /// Where the picture starts among the held pixels. A reduced picture's last pixel may reach past its edge.
    start: f64,
    /// The held pixels for each of the picture's own.
    scale: f64,
}

impl Raster {
    pub(crate) fn new(pixels: Vec<u8>, channels: usize, sides: [usize; 2]) -> Self {
        Self::reduced(pixels, channels, sides, 8)
    }

    /// Takes a picture of these sides that was decoded at so many eighths of its size.
    pub(super) fn reduced(pixels: Vec<u8>, channels: usize, sides: [usize; 2], eighths: usize) -> Self {
        let axis =
            |full: usize| Axis { count: (full * eighths).div_ceil(8), full, start: 0.0, scale: eighths as f64 / 8.0 };
        Self { pixels, channels, axes: sides.map(axis) }
    }

    pub(crate) fn sides(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.count)
    }

    /// Turns and mirrors it as its EXIF tag says.
    pub(super) fn upright(mut self, orientation: Orientation) -> Self {
        let tag = orientation.to_exif();
        if tag == 1 {
            return self;
        }
        let is_reversed = [matches!(tag, 3 | 4 | 6 | 7), matches!(tag, 2 | 3 | 7 | 8)];
        let strides = [self.axes[1].count * self.channels, self.channels];
        let mut offsets = [0, 1].map(|at| {
            let axis = &mut self.axes[at];
            let mut offsets: Vec<_> = (0..axis.count).map(|index| index * strides[at]).collect();
            if is_reversed[at] {
                offsets.reverse();
                axis.start = axis.count as f64 - axis.full as f64 * axis.scale;
            }
            offsets
        });
        if swaps_sides(orientation) {
            offsets.reverse();
            self.axes.reverse();
        }
        let mut pixels = Vec::with_capacity(self.pixels.len());
        for row in &offsets[0] {
            for column in &offsets[1] {
                pixels.extend_from_slice(&self.pixels[row + column..][..self.channels]);
            }
        }
        Self { pixels, ..self }
    }

    pub(crate) fn has_colour(&self) -> bool {
        self.channels == 3 && self.pixels.as_chunks().0.iter().any(|&[red, green, blue]| red != green || red != blue)
    }

    /// Drops the colour with the weights of ITU-R BT.601, as JPEG and Pillow do.
    pub(crate) fn grey(self) -> Self {
        if self.channels == 1 {
            return self;
        }
        let luma = |pixel: &[u8; 3]| {
            let [red, green, blue] = pixel.map(u32::from);
            ((19_595 * red + 38_470 * green + 7471 * blue + 0x8000) >> 16) as u8
        };
        Self { pixels: self.pixels.as_chunks().0.iter().map(luma).collect(), channels: 1, ..self }
    }

    /// Scales it until it just covers `sides`, and crops the centre, as torchvision's `Resize` and `CenterCrop` do.
    pub(crate) fn fitted(self, sides: [usize; 2]) -> Self {
        self.fitted_by(&mut Resizer::new(), sides)
    }

    fn fitted_by(self, resizer: &mut Resizer, sides: [usize; 2]) -> Self {
        let scaled = covering(self.axes.map(|axis| axis.full), sides);
        let [(top, height), (left, width)] = [0, 1].map(|at| {
            let Axis { count, full, start, scale } = self.axes[at];
            let margin = ((scaled[at] - sides[at] as u64) as f64 / 2.0).round_ties_even();
            let held = |pixels: f64| pixels * full as f64 * scale / scaled[at] as f64;
            // On a grid of 2⁻²⁰ the scaler's sum of the two is exact, and so never past the edge.
            let [first, end] = [margin, margin + sides[at] as f64]
                .map(|edge| (((start + held(edge)) * 1_048_576.0).round() / 1_048_576.0).min(count as f64));
            (first, end - first)
        });
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
            .crop(left, top, width, height);
        let pixels = match self.channels {
            1 => self.resized::<U8>(resizer, sides, &options),
            _ => self.resized::<U8x3>(resizer, sides, &options),
        };
        Self::new(pixels, self.channels, sides)
    }

    fn resized<P: PixelTrait>(&self, resizer: &mut Resizer, sides: [usize; 2], options: &ResizeOptions) -> Vec<u8> {
        let [[rows, columns], [new_rows, new_columns]] = [self.sides(), sides].map(|sides| sides.map(|n| n as u32));
        let mut pixels = vec![0; sides[0] * sides[1] * self.channels];
        let source = TypedImageRef::<P>::from_buffer(columns, rows, &self.pixels).expect("the pixels fit the sides");
        let mut target = TypedImage::<P>::from_buffer(new_columns, new_rows, &mut pixels).expect("it was made to fit");
        resizer.resize_typed(&source, &mut target, options).expect("the crop lies within the picture");
        pixels
    }

    /// Returns the bytes as `[channel, row, column]`.
    pub(crate) fn into_planes(self) -> Vec<u8> {
        if self.channels == 1 {
            return self.pixels;
        }
        let mut planes = vec![0; self.pixels.len()];
        let (reds, rest) = planes.split_at_mut(self.pixels.len() / 3);
        let (greens, blues) = rest.split_at_mut(reds.len());
        for (((red, green), blue), pixel) in reds.iter_mut().zip(greens).zip(blues).zip(self.pixels.as_chunks().0) {
            [*red, *green, *blue] = *pixel;
        }
        planes
    }
}

pub(super) fn swaps_sides(orientation: Orientation) -> bool {
    orientation.to_exif() > 4
}

/// Returns the sides to which a picture is scaled so that it just covers `target`.
fn covering(sides: [usize; 2], target: [usize; 2]) -> [u64; 2] {
    let [[rows, columns], [new_rows, new_columns]] = [sides, target].map(|sides| sides.map(|side| side as u64));
    match rows * new_columns <= columns * new_rows {
        true => [new_rows, columns * new_rows / rows],
        false => [rows * new_columns / columns, new_columns],
    }
}

#[cfg(test)]
mod tests {
    use fast_image_resize::CpuExtensions;

    use super::*;

    #[test]
    #[allow(unsafe_code)]
    fn vector_code_scales_as_plain_code_does() {
        let mut plain = Resizer::new();
        // SAFETY: Every processor can run without extensions.
        unsafe { plain.set_cpu_extensions(CpuExtensions::None) };
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let [sides, target] = [150, 40].map(|most| [dice.usize(1..most), dice.usize(1..most)]);
            let channels = [1, 3][dice.usize(..2)];
            let eighths = dice.usize(1..=8);
            let orientation = Orientation::from_exif(dice.u8(1..=8)).unwrap();
            let mut pixels =
                vec![0; sides.map(|side| (side * eighths).div_ceil(8)).iter().product::<usize>() * channels];
            dice.fill(&mut pixels);
            let raster = || Raster::reduced(pixels.clone(), channels, sides, eighths).upright(orientation);
            let expected = raster().fitted_by(&mut plain, target).pixels;
            assert_eq!(raster().fitted(target).pixels, expected, "{sides:?} to {target:?}");
        }
    }
}
