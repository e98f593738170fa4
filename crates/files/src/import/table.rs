//! CSV and its kin: a row for each image, with 784 pixels and mostly a label.

use std::io::Read;

use csv::ByteRecord;
use derby_dataset::PIXELS;

use super::columns::Columns;
use super::error::{ImportError, Switch};
use super::label_column::{Headings, LabelColumn};
use super::labels::TextLabels;
use super::layout::Layout;
use super::names::base_name;
use super::part::{Contents, Form, Part};
use super::pixels::{Pixels, number};
use super::rows::{self, Dialect, Rows, place};
use super::spool::{Extent, Spool};

/// A comma comes last, since beside any of the others it is a decimal mark.
const SEPARATORS: [u8; 5] = *b";\t| ,";

/// A row with fewer cells, above the table, is a title.
const FEWEST_CELLS: usize = 64;

/// Returns how a file's text is cut up, if its first bytes have a row as wide as an image's.
pub(super) fn dialect(name: &str, start: &[u8]) -> Option<Dialect> {
    let widest = |separator: u8| {
        // Prose has spaces too, but few digits.
        let is_cell = |cell: &&[u8]| separator != b' ' || cell.iter().any(u8::is_ascii_digit);
        let lines = start.split(|byte| b"\r\n".contains(byte));
        lines.map(|line| line.split(|&byte| byte == separator).filter(is_cell).count()).max()
    };
    // ", " and a title's words have spaces too.
    let fits = |&separator: &u8| {
        widest(separator) >= Some(if separator == b' ' { PIXELS } else { FEWEST_CELLS })
            && (separator != b' ' || widest(b',') < Some(PIXELS))
    };
    if !rows::is_text(start) {
        return None;
    }
    let best = SEPARATORS.into_iter().find(|separator| fits(separator) && widest(*separator) >= Some(PIXELS));
    let separator = best.or_else(|| SEPARATORS.into_iter().find(fits).filter(|_| base_name(name).contains("sv")));
    separator.map(|separator| Dialect::new(separator, start))
}

pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    dialect: Dialect,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let mut rows = Rows::new(name, file, dialect);
    let mut table = Table::new(name, label_column, spool)?;
    let mut record = ByteRecord::new();
    let mut header = None;
    while let Some(line) = rows.next(&mut record)? {
        let is_first = table.first_line.is_none();
        if record.len() < FEWEST_CELLS && (is_first || record[0].starts_with(b"#")) || header.as_ref() == Some(&record)
        {
            continue;
        }
        rows.accept();
        if is_first && is_header(&record) {
            table.set_headings(Headings::new(&record), line);
            header = Some(record.clone());
        } else {
            table.push(&record, line, spool)?;
        }
    }
    table.finish()
}

/// Tells whether a row is mostly words, or the numbers 0, 1, 2… that pandas writes, which go higher than any pixel.
fn is_header(record: &ByteRecord) -> bool {
    let numbers: Vec<_> = record.iter().filter_map(number).collect();
    2 * numbers.len() < record.len() || numbers.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count() > PIXELS - 8
}

/// Takes a table's rows, and puts their images on the spool.
pub(super) struct Table<'a> {
    name: &'a str,
    label_column: Option<&'a str>,
    headings: Headings,
    /// That of the header, or else of the first image.
    first_line: Option<u32>,
    columns: Option<Columns>,
    pixels: Pixels,
    images: Extent,
    labels: TextLabels,
    lines: Vec<u32>,
}

impl<'a> Table<'a> {
    pub(super) fn new(name: &'a str, label_column: Option<&'a str>, spool: &mut Spool) -> Result<Self, ImportError> {
        Ok(Self {
            name,
            label_column,
            headings: Headings::default(),
            first_line: None,
            columns: None,
            pixels: Pixels::default(),
            images: spool.begin(name, Layout::planar(1, 28, 28), 0)?,
            labels: TextLabels::new(spool.bounds.limits.classes),
            lines: Vec::new(),
        })
    }

    pub(super) fn set_headings(&mut self, headings: Headings, line: u32) {
        self.headings = headings;
        self.first_line = Some(line);
    }

    pub(super) fn push(&mut self, row: &ByteRecord, line: u32, spool: &mut Spool) -> Result<(), ImportError> {
        let here = || place(self.name, line);
        let first_line = *self.first_line.get_or_insert(line);
        let columns = match &mut self.columns {
            Some(columns) => columns,
            None => {
                let columns = Columns::new(&self.headings, row, self.label_column);
                self.columns.insert(columns.map_err(|problem| ImportError::at(&place(self.name, first_line), problem))?)
            }
        };
        let image = match columns.read(row, &mut self.pixels) {
            Ok(image) => image,
            Err(_) if self.lines.len() > 1 && columns.seems_label_last() => return Err(label_may_be_last(self.name)),
            Err(problem) => return Err(ImportError::at(&here(), problem)),
        };
        spool.push(&mut self.images, image, here)?;
        if let Some(column) = &columns.label {
            self.labels.push(column.read(row).map_err(|problem| ImportError::at(&here(), problem))?, here)?;
        }
        self.lines.push(line);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Contents, ImportError> {
        let Some(columns) = self.columns else {
            return Err(ImportError::at(self.name, "it has a header and no rows; export it again"));
        };
        if columns.seems_label_last() {
            return Err(label_may_be_last(self.name));
        }
        self.images.scaled_up = self.pixels.scaled_up();
        let labels = self.labels.finish(&columns.label.as_ref().map(LabelColumn::name).unwrap_or_default())?;
        let rows = if labels.is_some() { self.lines } else { self.first_line.into_iter().collect() };
        Ok(Contents::Data(Part { rows, ..Part::new(self.name, Form::Table, Some(self.images), labels) }))
    }
}

fn label_may_be_last(name: &str) -> ImportError {
    let problem =
        "its first column looks like a pixel and its last does not, so the label may be last; name the label column";
    ImportError::at(name, problem).cured_by(Switch::LabelColumn)
}
