//! Writes a race as a report. It serves this workspace alone.
//!
//! `results` folds the race's runs into lanes, `sections` words those as a `document`, and `writers` give that a format.

mod baseline;
mod document;
mod facts;
mod figures;
mod lane;
mod numbers;
mod results;
mod scaling;
mod sections;
mod writers;

use derby_protocol::race::RaceFile;

use crate::results::Results;

/// Names a report's kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// This is one page that needs no other file.
    Html,
    /// This has the page's text and tables.
    Markdown,
    /// This has a row for each figure of each lane.
    Csv,
}

impl Format {
    /// Returns the format of files that have this extension, in either case.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "html" | "htm" => Some(Self::Html),
            "md" | "markdown" => Some(Self::Markdown),
            "csv" => Some(Self::Csv),
            _ => None,
        }
    }
}

/// Returns the report on a race, with what has changed since the baseline if there is one.
pub fn write(race: &RaceFile, baseline: Option<&RaceFile>, format: Format) -> String {
    let results = Results::of(race);
    let baseline = baseline.map(Results::of);
    match format {
        Format::Html => writers::html(&sections::document(&results, baseline.as_ref())),
        Format::Markdown => writers::markdown(&sections::document(&results, baseline.as_ref())),
        Format::Csv => writers::csv(&results, baseline.as_ref()),
    }
}
