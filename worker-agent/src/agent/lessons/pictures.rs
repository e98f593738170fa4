//! The lessons' pictures: found beside a lesson's file, checked, and named by their contents.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use derby_protocol::catalogue::Picture;
use image::{ImageFormat, ImageReader};
use percent_encoding::percent_decode_str;

use super::svg;
use crate::host::blob;

const MOST_BYTES: usize = 2_000_000;
/// Every visit has the agent read all pictures, so that a teacher can change them during the class.
const MOST_BYTES_IN_ALL: usize = 30_000_000;
const LONGEST_SIDE: u32 = 8192;

macro_rules! built_in {
    ($($name:literal),*) => {
        [$((concat!("pictures/", $name, ".svg"), include_bytes!(concat!("../../../../assets/lessons/pictures/", $name, ".svg")))),*]
    };
}

/// The built-in lessons' pictures, by their paths.
const BUILT_IN: [(&str, &[u8]); 8] =
    built_in!["network", "strides", "filter", "overfitting", "round-trip", "many-devices", "augmentation", "residual"];

/// The pictures that some lessons show. It keeps where they are, and not their bytes.
#[derive(Default)]
pub(crate) struct Pictures {
    known: BTreeMap<Source, Picture>,
    bytes_in_all: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    BuiltIn(&'static [u8]),
    File(PathBuf),
}

/// A picture as it is served.
pub(crate) struct Served {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Pictures {
    /// Finds and checks the picture that a lesson in `folder` names. A built-in lesson has no folder.
    pub(super) fn add(&mut self, folder: Option<&Path>, path: &str) -> Result<Picture, String> {
        let source = find(folder, path)?;
        if let Some(known) = self.known.get(&source) {
            return Ok(known.clone());
        }
        let (picture, served) = load(&source)?;
        if self.bytes_in_all + served.bytes.len() > MOST_BYTES_IN_ALL {
            return Err(format!(
                "with it, all pictures are over {} MB; make some smaller",
                MOST_BYTES_IN_ALL / 1_000_000
            ));
        }
        self.bytes_in_all += served.bytes.len();
        self.known.insert(source, picture.clone());
        Ok(picture)
    }

    /// Returns the names of the pictures' files, beside the page.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.known.values().map(|picture| &*picture.url)
    }

    /// Reads the picture of this name, unless there is none or its file has changed since.
    pub(crate) fn read(&self, name: &str) -> Option<Served> {
        let (source, _) = self.known.iter().find(|(_, picture)| picture.url == name)?;
        load(source).ok().filter(|(picture, _)| picture.url == name).map(|(_, served)| served)
    }
}

fn find(folder: Option<&Path>, path: &str) -> Result<Source, String> {
    const OUTSIDE: &str = "it is outside the lessons' folder; copy it there, and give its path from there";
    // Editors write a space as %20, and Windows parts folders with backslashes.
    let path = percent_decode_str(path).decode_utf8_lossy().replace('\\', "/");
    let path = path.trim_start_matches("./");
    if path.contains(':') || path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(OUTSIDE.into());
    }
    let own = folder.and_then(|folder| Some((folder.canonicalize().ok()?, folder.join(path).canonicalize().ok()?)));
    match own {
        // A link may lead out of the folder.
        Some((folder, file)) if !file.starts_with(&folder) => Err(OUTSIDE.into()),
        Some((_, file)) if file.is_file() => Ok(Source::File(file)),
        // So a copy of a built-in lesson keeps its picture.
        _ => match BUILT_IN.iter().find(|(known, _)| *known == path) {
            Some((_, bytes)) => Ok(Source::BuiltIn(bytes)),
            None => Err("there is no such file in the lessons' folder; check its name, capitals included".into()),
        },
    }
}

/// Reads and checks a picture. Its kind comes from its contents, whatever its name says.
fn load(source: &Source) -> Result<(Picture, Served), String> {
    let mut bytes = Vec::new();
    match source {
        Source::BuiltIn(built_in) => bytes.extend(*built_in),
        Source::File(path) => {
            let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
            read.map_err(|error| format!("it cannot be read: {error}"))?;
        }
    }
    if bytes.len() > MOST_BYTES {
        return Err(format!("it is over the limit of {} MB; make it smaller", MOST_BYTES / 1_000_000));
    }
    derby_spec::refuse_lfs_pointer(&bytes)?;
    let mut picture = Picture::default();
    let (ending, served) = match image::guess_format(&bytes) {
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP)) => {
            picture.size = Some(size(&bytes, format)?);
            (format.extensions_str()[0], Served { media_type: format.to_mime_type(), bytes })
        }
        _ => {
            let text =
                derby_spec::decode_text(&bytes).unwrap_or_else(|| encoding_rs::WINDOWS_1252.decode(&bytes).0.into());
            if !text.trim_start().starts_with('<') {
                return Err("it is no PNG, JPEG, GIF, WebP or SVG file; save it as one of these".into());
            }
            let drawing = svg::check(&text)?;
            picture.size = drawing.size;
            picture.has_dark_mode = drawing.has_dark_mode;
            ("svg", Served { media_type: "image/svg+xml", bytes: drawing.text.into_bytes() })
        }
    };
    picture.url = format!("picture-{:.16}.{ending}", blob::digest(&served.bytes));
    Ok((picture, served))
}

fn size(bytes: &[u8], format: ImageFormat) -> Result<[u32; 2], String> {
    let size = ImageReader::with_format(Cursor::new(bytes), format).into_dimensions();
    let (width, height) = size.map_err(|error| format!("it is damaged: {:.200}; save it again", error.to_string()))?;
    if width.max(height) > LONGEST_SIDE {
        return Err(format!("it has {width}×{height} pixels; scale it down to a side of {LONGEST_SIDE} or less"));
    }
    Ok([width, height])
}
