//! The classes' names, from a file that lists them in the order of their labels.

use std::io::Read;

use super::error::ImportError;
use super::names::{base_name, class_name};
use super::rows;

/// A longer file is no list of names.
pub(super) const MOST_BYTES: u64 = 32 << 20;

/// CIFAR-10's list, and that of CIFAR-100's hundred classes.
const CIFAR_LISTS: [&str; 2] = ["batches.meta", "fine_label_names"];

pub(super) struct ClassNames {
    pub file: String,
    pub names: Vec<String>,
    /// The set's own files give it, so it holds even if its last classes have no images here.
    pub is_declared: bool,
}

impl ClassNames {
    pub(super) fn new<'a>(file: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.map(class_name).collect();
        let is_cifars = CIFAR_LISTS.iter().any(|list| base_name(file).starts_with(list));
        Self { file: file.into(), is_declared: is_cifars && [10, 100].contains(&names.len()), names }
    }

    /// Reads a name from each line that is not blank.
    pub(super) fn read(file: &str, stream: &mut dyn Read) -> Result<Self, ImportError> {
        let mut bytes = Vec::new();
        let mut text = rows::decoded(stream).take(MOST_BYTES);
        text.read_to_end(&mut bytes).map_err(|error| ImportError::from_io(file, error))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(Self::new(file, text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(1 << 20)))
    }
}

/// Tells whether a file is called as such lists are. CIFAR-100's twenty coarse classes are not used.
pub(super) fn is_named_so(name: &str) -> bool {
    let base = base_name(name);
    let stems = ["classes", "class_names", "classnames", "label_names", "target_names", "names"];
    stems.iter().chain(&CIFAR_LISTS).any(|stem| base.starts_with(stem))
}
