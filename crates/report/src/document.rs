//! A report before it has a format. All of its strings are plain text, which each writer escapes.

use derby_protocol::Spread;

use crate::numbers;

pub(crate) struct Document {
    pub title: String,
    pub subtitle: String,
    /// What a reader in a hurry should know, the most important first.
    pub findings: Vec<String>,
    pub sections: Vec<Section>,
}

/// A part of the report. One with no blocks is left out.
pub(crate) struct Section {
    pub heading: String,
    /// What it adds to the document's findings.
    pub findings: Vec<String>,
    pub blocks: Vec<Block>,
}

impl Section {
    pub(crate) fn new(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), findings: Vec::new(), blocks: Vec::new() }
    }
}

pub(crate) enum Block {
    Text(String),
    /// Remarks in small print.
    Notes(Vec<String>),
    Table(Table),
    /// Charts that stand side by side. A table always has their figures too.
    Bars(Vec<Bars>),
    /// The same for lines.
    Plots(Vec<Plot>),
    Commands(Vec<String>),
    /// A heading, and a long text that is folded away and not printed.
    Listing(String, String),
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// Makes a table without the columns that are empty in every row.
    pub(crate) fn new(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let mut table = Self { columns: columns.into_iter().collect(), rows: rows.into_iter().collect() };
        for column in (0..table.columns.len()).rev() {
            if table.rows.iter().all(|row| row[column].text.is_empty()) {
                table.columns.remove(column);
                table.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        table
    }
}

/// A column's heading, by what the column holds.
#[derive(Clone)]
pub(crate) enum Column {
    Words(String),
    Figures(String),
}

impl Column {
    pub(crate) fn words(heading: &str) -> Self {
        Self::Words(heading.into())
    }

    pub(crate) fn figures(heading: &str) -> Self {
        Self::Figures(heading.into())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    /// A second, smaller line.
    pub detail: String,
}

impl Cell {
    pub(crate) fn with_detail(text: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { text: text.into(), detail: detail.into() }
    }

    /// Shows a median, with its range as the detail.
    pub(crate) fn of_spread(spread: Option<Spread>) -> Self {
        let Some(spread) = spread else { return Self::default() };
        let [median, least, most] = [spread.median, spread.least, spread.most].map(numbers::figure);
        Self::with_detail(median, if least == most { String::new() } else { format!("{least} to {most}") })
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::with_detail(text, "")
    }
}

/// A bar for each lane's median, with its range as an error bar.
pub(crate) struct Bars {
    pub title: String,
    pub bars: Vec<(Series, Spread)>,
}

/// Names a lane in a chart, and picks its colour.
#[derive(Clone, PartialEq)]
pub(crate) struct Series {
    pub name: String,
    pub colour: usize,
}

pub(crate) struct Plot {
    pub title: String,
    pub x_label: &'static str,
    /// Whether the x axis is logarithmic, for sizes that double.
    pub is_doubling: bool,
    pub lines: Vec<(Series, Vec<(f64, f64)>)>,
}
