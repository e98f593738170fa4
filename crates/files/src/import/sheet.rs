//! A text file that is too narrow for images, and may hold their labels. That shows only once all images are known.

use std::io::{Read, SeekFrom};
use std::ops::Range;

use derby_dataset::PIXELS;

use super::error::ImportError;
use super::names::{Role, base_name, is_named_as_labels, is_named_as_picture};
use super::rows::{self, Dialect, Rows};
use super::spool::Scratch;

/// This is why a file of no known kind is left out.
pub(super) const NO_DATA: &str =
    "it is neither IDX, nor NumPy, nor a table with 784 pixels in a row, nor a picture or a list of labels";

/// A larger file is no sheet. ImageNet's list has under 100 MB.
pub(super) const MOST_BYTES: u64 = 1_000_000_000;

pub(super) struct Sheet {
    pub name: String,
    dialect: Dialect,
    /// Where its text waits.
    place: Range<u64>,
}

/// Tells whether a file could be a sheet. `is_wide` says that its rows could also be images.
pub(super) fn is_sheet(name: &str, start: &[u8], bytes: u64, is_wide: bool) -> bool {
    let base = base_name(name);
    let is_labels = is_named_as_labels(name);
    // A set can have a caption for each picture, in a .txt file.
    let is_listing = is_labels || Role::of_path(&base).is_some() || base.contains("list");
    let is_table = base.contains(".csv") || base.contains(".tsv") || base.contains(".txt") && is_listing;
    if !is_table || bytes > MOST_BYTES || !rows::is_text(start) {
        return false;
    }
    let lines = first_lines(start);
    let cells = |line: &String| line.split([',', ';', '\t', '|', ' ']).filter(|cell| !cell.is_empty()).count();
    let names_pictures = lines.iter().any(|line| line.split([',', ';', '\t', '"']).any(is_named_as_picture));
    let is_narrow = lines.iter().all(|line| cells(line) < PIXELS);
    !lines.is_empty()
        && (!is_wide
            || is_labels && lines.len() == 1
            || is_narrow && (is_labels || names_pictures || is_submission(name)))
}

/// Tells whether a file is a contest's example of an answer, whose labels are made up.
pub(super) fn is_submission(name: &str) -> bool {
    base_name(name).contains("submission")
}

fn first_lines(start: &[u8]) -> Vec<String> {
    let mut text = Vec::new();
    rows::decoded(start).read_to_end(&mut text).expect("memory can be read");
    let text = String::from_utf8_lossy(&text);
    text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(50).map(Into::into).collect()
}

impl Sheet {
    pub(super) fn new(name: &str, start: &[u8], place: Range<u64>) -> Self {
        let lines = first_lines(start);
        let with = |separator: &u8| lines.iter().filter(|line| line.trim().contains(char::from(*separator))).count();
        // Of separators that are as common, a comma loses, since beside the others it is a decimal mark.
        let separator =
            b",|;\t".iter().max_by_key(|separator| with(separator)).filter(|best| 2 * with(best) >= lines.len());
        // Names of classes have spaces too, but seldom beside a number or a file's name.
        let has_numbers =
            |line: &String| line.split(' ').any(|cell| cell.parse::<f64>().is_ok() || is_named_as_picture(cell));
        let is_spaced = 2 * with(&b' ') > lines.len() && lines.last().is_some_and(has_numbers);
        let separator = separator.copied().unwrap_or(if is_spaced { b' ' } else { b',' });
        Self { name: name.into(), dialect: Dialect::new(separator, start), place }
    }

    pub(super) fn rows<'a>(&'a self, scratch: &'a mut dyn Scratch) -> Result<Rows<'a>, ImportError> {
        scratch.seek(SeekFrom::Start(self.place.start)).map_err(ImportError::no_room)?;
        Ok(Rows::new(&self.name, scratch.take(self.place.end - self.place.start), self.dialect))
    }
}
