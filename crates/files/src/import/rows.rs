//! The rows of a table in a text file, with the lines on which they start.

use std::io::{self, Read};

use csv::{ByteRecord, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::ImportError;

/// This limit has a file of one endless row, or of blank ones, refused quickly.
const MOST_ROW_BYTES: u64 = 4 << 20;

/// Says how a table's text is cut up.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quote: u8,
    line_end: u8,
}

impl Dialect {
    /// `start` is the text's first bytes.
    pub(super) fn new(separator: u8, start: &[u8]) -> Self {
        Self { separator, quote: b'"', line_end: if start.contains(&b'\n') { b'\n' } else { b'\r' } }
    }
}

/// Tells from its first bytes whether a file is text that could be a table.
pub(super) fn is_text(start: &[u8]) -> bool {
    let is_text = start.starts_with(&[0xFF, 0xFE]) || start.starts_with(&[0xFE, 0xFF]) || !start.contains(&0);
    // A notebook or a page beside the data can have a line as long as an image's.
    is_text && !matches!(start.trim_ascii_start().first(), Some(b'{' | b'<'))
}

/// Reads UTF-16 with a byte order mark as UTF-8, and any other text as it is.
pub(super) fn decoded(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

pub(super) struct Rows<'a> {
    name: &'a str,
    reader: csv::Reader<io::Take<Box<dyn Read + 'a>>>,
    is_spaced: bool,
    count: u32,
}

impl<'a> Rows<'a> {
    pub(super) fn new(name: &'a str, file: impl Read + 'a, dialect: Dialect) -> Self {
        // With one byte as the end of every row, the last too, the reader's count of lines is exact.
        let text: Box<dyn Read> = Box::new(decoded(file).chain(io::Cursor::new([dialect.line_end])));
        let reader = csv::ReaderBuilder::new()
            .terminator(Terminator::Any(dialect.line_end))
            .delimiter(dialect.separator)
            .quote(dialect.quote)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.take(MOST_ROW_BYTES));
        Self { name, reader, is_spaced: dialect.separator == b' ', count: 0 }
    }

    /// Reads the next row that is not blank, without the empty cells at its end, and returns its line.
    pub(super) fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u32>, ImportError> {
        loop {
            self.count += 1;
            let is_read = self.reader.read_byte_record(record).map_err(|error| {
                let error = match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    _ => io::ErrorKind::InvalidData.into(),
                };
                ImportError::from_io(&place(self.name, self.count), error)
            })?;
            // The reader skips blank lines unseen, and counts only `\n`, also inside quotes.
            let inside = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let line = self.count.max(self.reader.position().line().saturating_sub(inside + 1) as u32);
            if self.reader.get_ref().limit() == 0 {
                let megabytes = MOST_ROW_BYTES >> 20;
                let problem = format!("{megabytes} MB pass without a whole image; check that this is the right file");
                return Err(ImportError::at(&place(self.name, line), problem));
            }
            if !is_read {
                return Ok(None);
            }
            if self.is_spaced {
                *record = record.iter().filter(|cell| !cell.is_empty()).collect();
            }
            if let Some(last) = (0..record.len()).rfind(|&at| !record[at].trim_ascii().is_empty()) {
                record.truncate(last + 1);
                return Ok(Some(line));
            }
        }
    }

    /// Says that the last row was of use, so that the limit on a row's bytes starts again.
    pub(super) fn accept(&mut self) {
        self.reader.get_mut().set_limit(MOST_ROW_BYTES);
    }
}

/// Names a table's row for a message.
pub(super) fn place(name: &str, line: u32) -> String {
    format!("{name}, row {line}")
}
