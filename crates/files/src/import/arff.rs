//! ARFF, as OpenML and Weka write it: a line for each attribute, and then a table's rows, in full or sparse.

use std::io::Read;

use csv::ByteRecord;

use super::error::ImportError;
use super::label_column::Headings;
use super::part::Contents;
use super::pixels::number;
use super::rows::{Dialect, Rows, place};
use super::spool::Spool;
use super::table::Table;

/// Tells whether text starts, after any comments, as ARFF does.
pub(super) fn is_arff(start: &[u8]) -> bool {
    let text = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start);
    let mut lines = text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(b"%"))
        .is_some_and(|line| keyword(line, "@relation").is_some())
}

pub(super) fn read(
    name: &str,
    start: &[u8],
    file: &mut dyn Read,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    // Each line comes whole, since ARFF has two kinds of quotes, and its comments have apostrophes.
    let mut dialect = Dialect::new(0, start);
    dialect.quote = 1;
    let mut lines = Rows::new(name, file, dialect);
    let mut record = ByteRecord::new();
    let mut attributes = Vec::new();
    // A sparse row leaves out each number that is 0, and each name that was declared first.
    let mut defaults = Vec::new();
    let mut last_nominal = None;
    let data_line = loop {
        let Some(line) = lines.next(&mut record)? else {
            return Err(ImportError::at(name, "it ends before its @data line; fetch it again"));
        };
        let text = record.as_slice().trim_ascii();
        if let Some(declaration) = keyword(text, "@attribute") {
            let (attribute, kind) = word(declaration, |byte| byte.is_ascii_whitespace() || byte == b'{');
            let values = kind.trim_ascii().strip_prefix(b"{");
            defaults.push(values.map_or(&b"0"[..], |values| word(values, |byte| b",}".contains(&byte)).0).to_vec());
            attributes.push(attribute.to_vec());
            last_nominal = values.map(|_| attributes.len().to_string());
        } else if keyword(text, "@data").is_some() {
            break line;
        }
    };
    let headings = Headings::new(attributes.iter().map(Vec::as_slice));
    // By custom the last attribute is the class.
    let by_custom = last_nominal.filter(|_| headings.of_labels().is_none());
    let mut table = Table::new(name, label_column.or(by_custom.as_deref()), spool)?;
    table.set_headings(headings, data_line);
    let mut row = ByteRecord::new();
    while let Some(line) = lines.next(&mut record)? {
        let text = record.as_slice().trim_ascii();
        if text.starts_with(b"%") {
            continue;
        }
        lines.accept();
        row.clear();
        match text.strip_prefix(b"{") {
            Some(pairs) => row.extend(expand(pairs, &defaults).ok_or_else(|| {
                ImportError::at(&place(name, line), "it is no sparse row of these attributes; fetch the file again")
            })?),
            None => row.extend(values(text)),
        }
        table.push(&row, line, spool)?;
    }
    table.finish()
}

/// Returns what follows a keyword in any case.
fn keyword<'a>(line: &'a [u8], keyword: &str) -> Option<&'a [u8]> {
    line.split_at_checked(keyword.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(keyword.as_bytes()))
        .map(|(_, rest)| rest)
}

/// Splits off the first word, which is in quotes or else runs up to a byte that ends it.
fn word(text: &[u8], is_end: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    if let [quote @ (b'\'' | b'"'), rest @ ..] = text
        && let Some(end) = (0..rest.len()).find(|&at| rest[at] == *quote && !rest[..at].ends_with(b"\\"))
    {
        return (&rest[..end], rest[end + 1..].trim_ascii_start());
    }
    let (word, rest) = text.split_at(text.iter().position(|&byte| is_end(byte)).unwrap_or(text.len()));
    (word.trim_ascii_end(), rest)
}

fn values(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (value, rest) = (!text.is_empty()).then(|| word(text, |byte| b",\t".contains(&byte)))?;
        text = rest.get(1..).unwrap_or_default();
        Some(value)
    })
}

/// Turns the pairs of an index and a value, up to a sparse row's closing brace, into all of its values.
fn expand<'a>(pairs: &'a [u8], defaults: &'a [Vec<u8>]) -> Option<Vec<&'a [u8]>> {
    let mut row: Vec<_> = defaults.iter().map(Vec::as_slice).collect();
    let mut text = pairs.strip_suffix(b"}")?.trim_ascii();
    while !text.is_empty() {
        let (index, rest) = word(text, |byte| byte.is_ascii_whitespace());
        let (value, rest) = word(rest, |byte| byte == b',');
        *row.get_mut(number(index)? as usize)? = value;
        text = rest.get(1..).unwrap_or_default();
    }
    Some(row)
}
