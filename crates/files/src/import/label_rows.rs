//! Labels from an array with a row for each image: one-hot rows, or a label with further columns.

use super::error::{ImportError, Switch};
use super::labels::{Labels, one_hot};
use super::pixels;

/// A wider row is one-hot, or no label at all.
pub(super) const MOST_COLUMNS: usize = 16;

/// Keeps what it needs of each row until it is known how to read them.
pub(super) struct LabelRows {
    width: usize,
    /// The column that the user has named.
    chosen: Option<usize>,
    /// These are complete only if every row is one-hot.
    marks: Vec<u32>,
    /// Each row's value in the chosen column or else the first, and in its last.
    values: Vec<[f64; 2]>,
    is_binary: bool,
}

impl LabelRows {
    pub(super) fn new(width: usize, label_column: Option<&str>) -> Self {
        let chosen = label_column.and_then(|column| column.trim().parse().ok());
        let chosen = chosen.filter(|number| (1..=width).contains(number)).map(|number| number - 1);
        Self { width, chosen, marks: Vec::new(), values: Vec::new(), is_binary: true }
    }

    /// Takes a row, and tells whether all so far are one-hot.
    pub(super) fn push(&mut self, row: &[f64]) -> bool {
        self.marks.extend(one_hot(row.iter().copied().map(Some)).map(|at| at as u32));
        self.is_binary &= row.iter().all(|value| [0.0, 1.0].contains(value));
        self.values.push([row[self.chosen.unwrap_or(0)], row[self.width - 1]]);
        self.marks.len() == self.values.len()
    }

    /// Returns the labels, with a note if a column was chosen for the user.
    pub(super) fn finish(self, name: &str, most_classes: usize) -> Result<(Labels, Option<String>), ImportError> {
        let is_open = self.chosen.is_none() && self.width > 1;
        if is_open && self.marks.len() == self.values.len() {
            return Ok((Labels::numbers(self.marks), None));
        }
        let ask = |problem| Err(ImportError::at(name, problem).cured_by(Switch::LabelColumn));
        if is_open && self.is_binary {
            return ask(
                "some of its rows mark no class or several; give each image one class, or name the label column",
            );
        }
        let mut firsts: Vec<_> = self.values.iter().map(|[first, _]| first.to_bits()).collect();
        firsts.sort_unstable();
        let is_index = is_open && firsts.len() > 2 && firsts.array_windows().all(|[one, next]| one != next);
        if is_index && self.width > 2 {
            return ask("its first column is different in each row, like an ID; name the label column");
        }
        let label = |(at, values): (usize, &[f64; 2])| {
            pixels::label(values[usize::from(is_index)], most_classes).map_err(|problem| {
                ImportError::at(&format!("{name}, label {} of {}", at + 1, self.values.len()), problem)
            })
        };
        let labels = self.values.iter().enumerate().map(label).collect::<Result<_, _>>()?;
        let note = format!(
            "{name} has {} columns, and the {} gave the labels. For another, name the label column.",
            self.width,
            if is_index { "second" } else { "first" }
        );
        Ok((Labels::numbers(labels), is_open.then_some(note)))
    }
}
