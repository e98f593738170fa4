//! Decodes a picture of any format that is read.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{ImageDecoder, ImageResult, Limits};

use super::error::{PictureError, check_sides};
use super::format::Format;
use super::jpeg;
use super::raster::Raster;

/// Returns the upright picture. A JPEG may be reduced as far as `least`, and lose its colour if `is_grey`.
pub(super) fn decode(bytes: &[u8], least: Option<[usize; 2]>, is_grey: bool) -> Result<Raster, PictureError> {
    let file = Cursor::new(bytes);
    match Format::of(bytes) {
        Some(Format::Jpeg) => jpeg::decode(bytes, least, is_grey),
        Some(Format::Png) => read(PngDecoder::with_limits(file, Limits::default())),
        Some(Format::WebP) => read(WebPDecoder::new(file)),
        Some(Format::Bmp) => read(BmpDecoder::new(file)),
        Some(Format::Gif) => read(GifDecoder::new(file).and_then(|mut decoder| {
            // A frame may claim to be larger than its picture.
            decoder.set_limits(Limits::default()).map(|()| decoder)
        })),
        Some(Format::Unread(name)) => {
            Err(PictureError(format!("it is in {name} format, which is not read; save it as JPEG or PNG")))
        }
        None if bytes.is_empty() => Err(PictureError("it is empty; fetch it again".into())),
        None if let Err(problem) = derby_spec::refuse_lfs_pointer(bytes) => Err(PictureError(problem.into())),
        None => Err(PictureError("it is no JPEG, PNG, WebP, BMP or GIF picture; save it as one of those".into())),
    }
}

/// Reads a picture, or an animation's first frame.
fn read(decoder: ImageResult<impl ImageDecoder>) -> Result<Raster, PictureError> {
    let mut decoder = decoder.map_err(PictureError::damaged)?;
    let (columns, rows) = decoder.dimensions();
    let sides = [rows as usize, columns as usize];
    check_sides(sides)?;
    let colours = decoder.color_type();
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut pixels = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut pixels).map_err(PictureError::damaged)?;
    if colours.bytes_per_pixel() > colours.channel_count() {
        let narrow = |&bytes: &[u8; 2]| ((u32::from(u16::from_ne_bytes(bytes)) + 128) / 257) as u8;
        pixels = pixels.as_chunks().0.iter().map(narrow).collect();
    }
    let channels = if colours.has_color() { 3 } else { 1 };
    if colours.has_alpha() {
        lay_on_white(&mut pixels, channels);
    }
    Ok(Raster::new(pixels, channels, sides).upright(orientation))
}

/// Takes each pixel's alpha away, as a viewer does. Dropping it would turn black lines on nothing into all black.
fn lay_on_white(pixels: &mut Vec<u8>, channels: usize) {
    let count = pixels.len() / (channels + 1);
    for pixel in 0..count {
        let from = pixel * (channels + 1);
        let alpha = u32::from(pixels[from + channels]);
        for channel in 0..channels {
            let darkness = u32::from(255 - pixels[from + channel]);
            pixels[pixel * channels + channel] = 255 - ((darkness * alpha + 127) / 255) as u8;
        }
    }
    pixels.truncate(count * channels);
}
