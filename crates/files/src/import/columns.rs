//! Which columns of a table of images are its pixels, and in which order.

use std::collections::{BTreeMap, BTreeSet};

use csv::ByteRecord;
use derby_dataset::PIXELS;

use super::label_column::{Headings, LabelColumn};
use super::pixels::{Pixels, number};

/// This many rows decide whether a table's label is first or last.
const SAMPLED_ROWS: usize = 100_000;

pub(super) struct Columns {
    pub label: Option<LabelColumn>,
    pixels: Vec<usize>,
    count: usize,
    /// If only its place says that the first column is the label, this has each row's first two and last two values.
    ends: Option<Vec<[f64; 4]>>,
}

impl Columns {
    /// `row` is the first that holds an image.
    pub(super) fn new(headings: &Headings, row: &ByteRecord, chosen: Option<&str>) -> Result<Self, String> {
        let count = if headings.names.is_empty() { row.len() } else { headings.names.len() };
        let numbered = numbered_pixels(headings);
        let others = |pixels: &[usize]| -> Vec<usize> {
            let pixels = BTreeSet::from_iter(pixels);
            (0..count).filter(|at| !headings.is_index(*at) && !pixels.contains(at)).collect()
        };
        let mut columns = others(&[]);
        let named = match chosen {
            _ if columns.len() == PIXELS && headings.of_labels().is_none() && (chosen.is_none() || count == PIXELS) => {
                None
            }
            Some(chosen) => Some(headings.chosen(chosen, count)?),
            None => headings.of_labels(),
        };
        columns.retain(|&at| Some(at) != named);
        let mut ends = None;
        let (pixels, label) = match (numbered.filter(|pixels| named.is_none_or(|at| !pixels.contains(&at))), named) {
            (Some(pixels), Some(at)) => (pixels, Some(LabelColumn::One(at))),
            (Some(pixels), None) => match others(&pixels)[..] {
                [] => (pixels, None),
                [at] => (pixels, Some(LabelColumn::One(at))),
                ref several => match headings.one_hot(several, row) {
                    None => return Err("several columns could be the label; name the label column".into()),
                    label => (pixels, label),
                },
            },
            (None, named) if columns.len() == PIXELS => (columns, named.map(LabelColumn::One)),
            (None, None) if columns.len() == PIXELS + 1 => {
                let is_word = |at: usize| row.get(at).is_some_and(|cell| number(cell).is_none());
                let is_last = is_word(columns[PIXELS]) && !is_word(columns[0]);
                ends = (!is_last && !is_word(columns[0])).then(Vec::new);
                let at = columns.remove(if is_last { PIXELS } else { 0 });
                (columns, Some(LabelColumn::One(at)))
            }
            (None, named) => {
                one_hot_at_an_end(headings, &columns, row).filter(|_| named.is_none()).ok_or_else(|| {
                    format!("it has {count} columns; use a label and then {PIXELS} pixels, for an image of 28×28")
                })?
            }
        };
        Ok(Self { label, pixels, count, ends })
    }

    /// Returns a row's image.
    pub(super) fn read<'a>(&mut self, row: &ByteRecord, pixels: &'a mut Pixels) -> Result<&'a [u8], String> {
        if row.len() > self.count || self.pixels.iter().any(|&at| at >= row.len()) {
            return Err(format!(
                "it has {} values in place of {}; mend the row, or fetch the file again if it is cut short",
                row.len(),
                self.count
            ));
        }
        if let (Some(ends), Some(LabelColumn::One(first))) = (&mut self.ends, &self.label)
            && ends.len() < SAMPLED_ROWS
        {
            let columns = [*first, self.pixels[0], self.pixels[PIXELS - 2], self.pixels[PIXELS - 1]];
            ends.push(columns.map(|at| number(&row[at]).unwrap_or_default()));
        }
        let value = |at: usize| {
            number(&row[at]).ok_or_else(|| {
                let text: String = String::from_utf8_lossy(&row[at]).chars().take(20).collect();
                format!("column {} holds {text:?}; use a number", at + 1)
            })
        };
        pixels.image(self.pixels.iter().copied().map(value))
    }

    /// Tells whether the first column was taken for the label, and the last looks more like one.
    ///
    /// A pixel's values are spread much like those of the pixel beside it, and a label's are not.
    pub(super) fn seems_label_last(&self) -> bool {
        let Some(ends) = self.ends.as_ref().filter(|ends| ends.iter().all(|row| row[3].fract() == 0.0)) else {
            return false;
        };
        let [first, second, last_but_one, last] = [0, 1, 2, 3].map(|at| {
            let mut values: Vec<_> = ends.iter().map(|row| row[at]).collect();
            values.sort_by(f64::total_cmp);
            values
        });
        // The Kolmogorov–Smirnov distance, in rows.
        let distance = |ours: &[f64], theirs: &[f64]| {
            let up_to = |values: &[f64], bound: f64| values.partition_point(|&value| value <= bound);
            ours.iter().chain(theirs).map(|&bound| up_to(ours, bound).abs_diff(up_to(theirs, bound))).max()
        };
        let is_nearly_constant = |values: &[f64]| values.chunk_by(f64::eq).any(|run| 10 * run.len() > 9 * values.len());
        !is_nearly_constant(&last)
            && (is_nearly_constant(&first) || distance(&last, &last_but_one) > distance(&first, &second))
    }
}

/// Finds 784 columns whose headings are numbered alike, and puts them in the order of their numbers.
fn numbered_pixels(headings: &Headings) -> Option<Vec<usize>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let numbered: Vec<_> = (0..headings.names.len())
        .filter(|&at| headings.names[at].contains(is_digit) && !headings.is_index(at))
        .collect();
    let mut patterns = BTreeMap::<String, Vec<usize>>::new();
    for &at in &numbered {
        patterns.entry(headings.names[at].replace(is_digit, "")).or_default().push(at);
    }
    let mut pixels = patterns.into_values().chain([numbered]).find(|columns| columns.len() == PIXELS)?;
    let numbers = |at: &usize| -> Vec<u32> {
        headings.names[*at].split(|c| !is_digit(c)).filter_map(|digits| digits.parse().ok()).collect()
    };
    // Headings such as x0y0, x1y0 count the column first, and are in order as they stand.
    let counts_backwards = pixels.is_sorted_by_key(|at| numbers(at).into_iter().rev().collect::<Vec<_>>());
    // Columns that were sorted as text run pixel1, pixel10, pixel100, or 10x1, 10x10, 10x11.
    if !counts_backwards && pixels.iter().map(numbers).collect::<BTreeSet<_>>().len() == PIXELS {
        pixels.sort_by_cached_key(numbers);
    }
    Some(pixels)
}

/// Finds one-hot labels before or after the pixels, if they can be only there.
fn one_hot_at_an_end(
    headings: &Headings,
    columns: &[usize],
    row: &ByteRecord,
) -> Option<(Vec<usize>, Option<LabelColumn>)> {
    let (head, after) = columns.split_at(columns.len().checked_sub(PIXELS).filter(|&classes| classes < 200)?);
    let (before, tail) = columns.split_at(PIXELS);
    match (headings.one_hot(head, row), headings.one_hot(tail, row)) {
        (Some(label), None) => Some((after.into(), Some(label))),
        (None, Some(label)) => Some((before.into(), Some(label))),
        _ => None,
    }
}
