//! CSV and its kin: a row for each image, with a label and 784 pixels.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use csv::{ByteRecord, Terminator};
use derby_dataset::PIXELS;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::ImportError;
use super::layout::Layout;
use super::names::base_name;
use super::part::{Contents, Part};
use super::pixels::{self, Pixels};
use super::spool::Spool;

/// A comma comes last, since beside any of the others it is a decimal mark.
const SEPARATORS: [u8; 5] = *b";\t| ,";

/// A row with fewer cells, above the table, is a title.
const FEWEST_CELLS: usize = 64;

/// These headings mark the label column, in order of preference.
const LABEL_HEADINGS: [&str; 8] = ["label", "labels", "class", "target", "digit", "category", "y", "number"];

/// This limit has a file of one endless row, or of blank ones, refused quickly.
const MOST_ROW_BYTES: u64 = 4 << 20;

struct Columns {
    label: usize,
    pixels: Vec<usize>,
    count: usize,
    /// Only its place says that the first column is the label.
    is_guess: bool,
}

/// Reads a table, or finds that the file is none. `start` is the first bytes of `file`.
pub(super) fn read(
    name: &str,
    start: &[u8],
    file: &mut dyn Read,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let widest = |separator: u8| {
        // Prose has spaces too, but few digits.
        let is_cell = |cell: &&[u8]| separator != b' ' || cell.iter().any(u8::is_ascii_digit);
        let lines = start.split(|byte| b"\r\n".contains(byte));
        lines.map(|line| line.split(|&byte| byte == separator).filter(is_cell).count()).max()
    };
    let is_text = start.starts_with(&[0xFF, 0xFE]) || start.starts_with(&[0xFE, 0xFF]) || !start.contains(&0);
    // A notebook or a page beside the data can have a line as long as an image's.
    let is_text = is_text && !matches!(start.trim_ascii_start().first(), Some(b'{' | b'<'));
    // ", " and a title's words have spaces too.
    let fits = |&separator: &u8| {
        widest(separator) >= Some(if separator == b' ' { PIXELS } else { FEWEST_CELLS })
            && (separator != b' ' || widest(b',') < Some(PIXELS))
    };
    let best = SEPARATORS.into_iter().find(|separator| fits(separator) && widest(*separator) >= Some(PIXELS));
    let Some(separator) =
        best.or(SEPARATORS.into_iter().find(fits).filter(|_| base_name(name).contains("sv"))).filter(|_| is_text)
    else {
        return Ok(Contents::Other("it is neither IDX, nor NumPy, nor a table with 784 pixels in a row".into()));
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    // With one byte as the end of every row, the last too, the reader's count of lines is exact.
    let end = [if start.contains(&b'\n') { b'\n' } else { b'\r' }];
    let mut reader = csv::ReaderBuilder::new()
        .terminator(Terminator::Any(end[0]))
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.chain(end.as_slice()).take(MOST_ROW_BYTES));
    let mut record = ByteRecord::new();
    let mut heading = None;
    let mut columns = None;
    let mut pixels = Pixels::default();
    let mut labels = Vec::new();
    let mut rows = Vec::new();
    let mut images = spool.begin(name, Layout::planar(1, 28, 28), 0)?;
    let mut corners = Vec::new();
    for row in 1u32.. {
        let place = |row: u64| format!("{name}, row {row}");
        let is_read = reader.read_byte_record(&mut record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => ImportError::from_io(&place(row.into()), error),
            _ => ImportError::from_io(&place(row.into()), io::ErrorKind::InvalidData.into()),
        })?;
        let row = line_of(&record, reader.position().line(), row);
        let refuse = |problem: String| ImportError::at(&place(row.into()), problem);
        if reader.get_ref().limit() == 0 {
            return Err(refuse(format!(
                "{} MB pass without a whole image; check that this is the right file",
                MOST_ROW_BYTES >> 20
            )));
        }
        if !is_read {
            break;
        }
        if separator == b' ' {
            record = record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        let cells = (0..record.len()).rfind(|&at| !record[at].trim_ascii().is_empty()).map_or(0, |last| last + 1);
        record.truncate(cells);
        let is_remark = cells < FEWEST_CELLS && record.get(0).is_some_and(|cell| cell.starts_with(b"#"));
        if cells == 0 || is_remark || columns.is_none() && cells < FEWEST_CELLS || heading.as_ref() == Some(&record) {
            continue;
        }
        reader.get_mut().set_limit(MOST_ROW_BYTES);
        let columns = match &mut columns {
            Some(columns) => columns,
            None if is_heading(&record) => {
                columns = Some(Columns::new(&record, true, label_column).map_err(refuse)?);
                heading = Some(record.clone());
                continue;
            }
            None => columns.insert(Columns::new(&record, false, label_column).map_err(refuse)?),
        };
        let (image, label) = columns.read(&record, &mut pixels).map_err(refuse)?;
        labels.push(pixels::label(label, spool.bounds.limits.classes).map_err(refuse)?);
        corners.push(image[PIXELS - 1].into());
        spool.push(&mut images, image, || place(row.into()))?;
        rows.push(row);
    }
    if labels.is_empty() {
        return Err(ImportError::at(name, "it has a header and no rows; export it again"));
    }
    if columns.is_some_and(|columns| columns.is_guess) && seems_label_last(&labels, &corners) {
        let problem =
            "its first column is nearly constant and its last is not, so the label may be last; name the label column";
        return Err(ImportError::at(name, problem));
    }
    images.scaled_up = pixels.scaled_up();
    Ok(Contents::Data(Part { rows, ..Part::new(name, Some(images), Some(labels)) }))
}

/// Returns the line on which a record starts. The reader skips blank lines unseen, and counts only `\n`, also inside quotes.
fn line_of(record: &ByteRecord, line_after: u64, records: u32) -> u32 {
    let inside = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
    records.max(line_after.saturating_sub(inside + 1) as u32)
}

/// Tells whether the label seems to be in the last column. An image's corner is nearly always background, and labels vary.
fn seems_label_last(labels: &[u32], corners: &[u32]) -> bool {
    let [first, last] = [labels, corners].map(|column| {
        let mut counts = BTreeMap::<u32, usize>::new();
        column.iter().for_each(|&value| *counts.entry(value).or_default() += 1);
        counts.into_values().max().unwrap_or_default()
    });
    10 * first > 9 * labels.len() && 10 * last <= 9 * labels.len()
}

fn number(cell: &[u8]) -> Option<f64> {
    let cell = cell.trim_ascii();
    if (1..=3).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
        return Some(cell.iter().fold(0, |whole, digit| 10 * whole + u16::from(digit - b'0')).into());
    }
    let text = std::str::from_utf8(cell).ok()?.trim().trim_matches('"');
    if text.contains(',') { text.replace(',', ".").parse().ok() } else { text.parse().ok() }
}

/// Tells whether a row is mostly words, or the numbers 0, 1, 2… that pandas writes, which go higher than any pixel.
fn is_heading(record: &ByteRecord) -> bool {
    let numbers: Vec<_> = record.iter().filter_map(number).collect();
    2 * numbers.len() < record.len() || numbers.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count() > PIXELS - 8
}

impl Columns {
    fn new(first: &ByteRecord, is_heading: bool, chosen: Option<&str>) -> Result<Self, String> {
        let count = first.len();
        let name =
            |cell| String::from_utf8_lossy(cell).trim().trim_start_matches('#').trim().trim_matches('"').to_lowercase();
        let names: Vec<_> = first.iter().filter(|_| is_heading).map(name).collect();
        let find = |wanted: &str| names.iter().position(|name| name == wanted);
        let label = match chosen.map(|chosen| chosen.trim().to_lowercase()) {
            Some(chosen) => {
                let numbered =
                    chosen.parse().ok().filter(|number| (1..=count).contains(number)).map(|number: usize| number - 1);
                // Under the headings 0 to 784, "784" means the last column.
                let named = find(&chosen);
                Some(named.filter(|at| at + 1 == count).or(numbered).or(named).ok_or_else(|| format!("there is no column {chosen:.40?}; give the label column's heading, or its number from 1 to {count}"))?)
            }
            None => LABEL_HEADINGS.into_iter().find_map(find),
        };
        let mut pixels: Vec<_> = (0..count).filter(|&at| Some(at) != label).collect();
        // Pixels' headings are numbered. Those of an index, an ID or a remark are not.
        let is_numbered = |&at: &usize| {
            names
                .get(at)
                .is_some_and(|name| name.contains(|c: char| c.is_ascii_digit()) && !name.starts_with("unnamed"))
        };
        let (numbered, others): (Vec<_>, Vec<_>) = pixels.iter().copied().partition(is_numbered);
        let is_index = |&at: &usize| {
            names.get(at).is_some_and(|name| {
                ["", "id", "index", "imageid"].contains(&name.as_str()) || name.starts_with("unnamed")
            })
        };
        let mut candidates: Vec<_> = others.into_iter().filter(|at| !is_index(at)).collect();
        let is_guess = label.is_none() && numbered.len() != PIXELS;
        if numbered.len() == PIXELS {
            pixels = numbered;
            // Columns that were sorted as text run pixel1, pixel10, pixel100.
            let own_number = |at: &usize| names[*at].trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok();
            if pixels.iter().filter_map(own_number).collect::<BTreeSet<_>>().len() == PIXELS {
                pixels.sort_by_key(own_number);
            }
        } else {
            pixels.retain(|at| !is_index(at));
            candidates =
                if label.is_none() && pixels.len() == PIXELS + 1 { vec![pixels.remove(0)] } else { Vec::new() };
        }
        match (label, &candidates[..]) {
            _ if pixels.len() != PIXELS => {
                Err(format!("it has {count} columns; use a label and then {PIXELS} pixels, for an image of 28×28"))
            }
            (Some(label), _) | (None, &[label]) => Ok(Self { label, pixels, count, is_guess }),
            (None, []) => Err(format!(
                "it has {PIXELS} pixels and no label, like Kaggle's test.csv; leave it out, and a test part is split from the training file"
            )),
            (None, _) => Err("several columns could be the label; name the label column".into()),
        }
    }

    /// Returns a row's image, and the number in its label column.
    fn read<'a>(&self, record: &ByteRecord, pixels: &'a mut Pixels) -> Result<(&'a [u8], f64), String> {
        if record.len() > self.count || self.pixels.iter().chain([&self.label]).any(|&at| at >= record.len()) {
            return Err(format!(
                "it has {} values in place of {}; mend the row, or fetch the file again if it is cut short",
                record.len(),
                self.count
            ));
        }
        let value = |at: usize| {
            number(&record[at]).ok_or_else(|| {
                format!(
                    "column {} holds {:?}; use a number",
                    at + 1,
                    String::from_utf8_lossy(&record[at]).chars().take(20).collect::<String>()
                )
            })
        };
        Ok((pixels.image(self.pixels.iter().copied().map(value))?, value(self.label)?))
    }
}
