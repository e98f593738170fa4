//! Tells a picture's format from its first bytes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Jpeg,
    Png,
    WebP,
    Bmp,
    Gif,
    /// It is known by this name, and is not read.
    Unread(&'static str),
}

impl Format {
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        let has = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
        Some(match start {
            [0xFF, 0xD8, 0xFF, ..] => Self::Jpeg,
            _ if has(0, b"\x89PNG") => Self::Png,
            _ if has(0, b"RIFF") && has(8, b"WEBP") => Self::WebP,
            _ if has(0, b"GIF87a") || has(0, b"GIF89a") => Self::Gif,
            // Text can start with these two letters too, but has no header's length after them.
            _ if has(0, b"BM") && has(15, &[0; 3]) => Self::Bmp,
            _ if has(4, b"ftyp") => Self::Unread(brand(start)?),
            _ if has(0, b"II*\0") || has(0, b"MM\0*") || has(0, b"II+\0") => Self::Unread("TIFF or a camera's raw"),
            _ if has(0, b"\xFF\x0A") || has(0, b"\0\0\0\x0CJXL ") => Self::Unread("JPEG XL"),
            _ if has(0, b"\0\0\0\x0CjP  ") => Self::Unread("JPEG 2000"),
            _ if has(0, b"8BPS\0") => Self::Unread("Photoshop's"),
            _ if has(128, b"DICM") => Self::Unread("DICOM"),
            [b'P', b'1'..=b'6', b'\n' | b'\r' | b' ', b'0'..=b'9' | b'#' | b'\n', ..] => Self::Unread("PPM or PGM"),
            _ => return None,
        })
    }
}

/// Names the picture in an ISO media file. A film is none.
fn brand(start: &[u8]) -> Option<&'static str> {
    let brands = || start.chunks_exact(4).take(10);
    let known = [("avif", "AVIF"), ("avis", "AVIF"), ("heic", "HEIC"), ("heix", "HEIC"), ("mif1", "HEIF")];
    known.into_iter().find(|(brand, _)| brands().any(|own| own == brand.as_bytes())).map(|(_, name)| name)
}
