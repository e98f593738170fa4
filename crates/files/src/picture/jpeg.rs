//! JPEG, decoded no larger than it is needed.

use image::metadata::Orientation;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::error::{PictureError, check_sides};
use super::raster::{Raster, swaps_sides};

/// The reductions, in eighths of the full size. Milder ones have no vector code, and are slower than none.
const SCALES: [(usize, JpegScale); 2] = [(1, JpegScale::Eighth), (2, JpegScale::Quarter)];

/// Returns the upright picture, with at least the rows and columns of `least` if it has as many.
pub(super) fn decode(bytes: &[u8], least: Option<[usize; 2]>, is_grey: bool) -> Result<Raster, PictureError> {
    decode_with(DecoderOptions::default(), bytes, least, is_grey)
}

fn decode_with(
    options: DecoderOptions,
    bytes: &[u8],
    least: Option<[usize; 2]>,
    is_grey: bool,
) -> Result<Raster, PictureError> {
    let options = options.set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(PictureError::damaged)?;
    let sides = decoder.dimensions().map_or([0; 2], |(columns, rows)| [rows, columns]);
    check_sides(sides)?;
    let orientation =
        decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif)).unwrap_or(Orientation::NoTransforms);
    let least = match least {
        Some([rows, columns]) if swaps_sides(orientation) => [columns, rows],
        _ => least.unwrap_or(sides),
    };
    // With a third to spare, the scaler and not the reduction decides how fine patterns look.
    let scale = SCALES.into_iter().find(|(eighths, _)| (0..2).all(|at| 3 * sides[at] * eighths >= 4 * 8 * least[at]));
    let colours = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        Some(ColorSpace::YCbCr) if is_grey => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    };
    // Cameras leave stray bytes between the headers, which harm nothing. Among the pixels, a lenient decoder would
    // paint over what is missing.
    let options = options.set_strict_mode(true).jpeg_set_out_colorspace(colours);
    decoder.set_options(options.jpeg_set_scale(scale.map(|(_, scale)| scale)));
    let pixels = decoder.decode().map_err(PictureError::damaged)?;
    let eighths = scale.map_or(8, |(eighths, _)| eighths);
    Ok(Raster::reduced(pixels, colours.num_components(), sides, eighths).upright(orientation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_code_decodes_as_plain_code_does() {
        let files: [&[u8]; 3] = [
            include_bytes!("../../tests/jpegs/420.jpg"),
            include_bytes!("../../tests/jpegs/422-progressive.jpg"),
            include_bytes!("../../tests/jpegs/444.jpg"),
        ];
        for file in files {
            for (least, is_grey) in [(None, false), (None, true), (Some([6; 2]), false), (Some([3; 2]), false)] {
                let plain = decode_with(DecoderOptions::default().set_use_unsafe(false), file, least, is_grey);
                assert_eq!(decode(file, least, is_grey).unwrap().pixels, plain.unwrap().pixels);
            }
        }
    }
}
