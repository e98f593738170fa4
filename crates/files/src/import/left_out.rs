//! The files that hold no data.

use super::error::ImportError;
use super::names::{base_name, counted, is_named_as_data, is_test};

/// So many are named. Some sets have a caption or a mask for each of their pictures.
const MOST_NAMED: usize = 20;

/// Files that are called like data are named up to this number.
const MOST_NAMED_AS_DATA: usize = 1000;

#[derive(Default)]
pub(super) struct LeftOut {
    /// These are names, each with the reason.
    files: Vec<(String, String)>,
    others: usize,
}

impl LeftOut {
    pub(super) fn add(&mut self, name: &str, why: impl Into<String>) {
        match self.files.len() < if is_named_as_data(&base_name(name)) { MOST_NAMED_AS_DATA } else { MOST_NAMED } {
            true => self.files.push((name.into(), why.into())),
            false => self.others += 1,
        }
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let others = (self.others > 0).then(|| format!("Also left out: {}.", counted(self.others, "more file")));
        self.files.iter().map(|(name, why)| format!("{name} was left out: {why}.")).chain(others)
    }

    /// Adds the first few to an error, of which they may be the cause.
    pub(super) fn explain(&self, error: ImportError) -> ImportError {
        self.notes().take(5).fold(error, |error, note| error.and(&note))
    }

    pub(super) fn no_images(&self) -> ImportError {
        let cure = "give folders of pictures, or a set's IDX, CSV, ARFF, NumPy, parquet or CIFAR files";
        match &self.files[..] {
            [(name, why)] if why.contains(';') => ImportError::at(name, why),
            [(name, why)] => ImportError::at(name, format!("{why}; {cure}")),
            _ => self.explain(ImportError::new(format!("there are no images; {cure}, or an archive of them"))),
        }
    }

    /// Refuses if one of them is named like the part that a lone set lacks. A split would hide the damage.
    pub(super) fn check_for_part(&self, is_for_test: bool) -> Result<(), ImportError> {
        let is_part = |name: &str| is_named_as_data(name) && is_test(name) == Some(is_for_test);
        match self.files.iter().find(|(name, _)| is_part(&base_name(name))) {
            Some((name, why)) => Err(ImportError::at(name, format!("{why}; fetch it again, or leave it out"))),
            None => Ok(()),
        }
    }
}
