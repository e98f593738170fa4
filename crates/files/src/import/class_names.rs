//! The classes' names, from a file that lists them in the order of their labels, and the slips that names have.

use std::collections::HashMap;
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

/// Returns the names of the first list that has one for each class.
pub(super) fn choose(lists: Vec<ClassNames>, classes: usize, notes: &mut Vec<String>) -> Vec<String> {
    let fits = |list: &&ClassNames| list.names.len() == classes || list.is_declared && list.names.len() > classes;
    if let Some(list) = lists.iter().find(fits) {
        notes.push(format!("Class names: {}.", list.file));
        return list.names.clone();
    }
    notes.extend(lists.iter().map(|ClassNames { file, names, .. }| {
        format!("{file} was left out: it has {} names for {classes} classes; give it just one for each.", names.len())
    }));
    Vec::new()
}

/// Points out classes that only the test part has, which are mostly another spelling of a name.
pub(super) fn check_untrained(
    files: &str,
    names: &[String],
    counts: &[[usize; 2]],
    notes: &mut Vec<String>,
) -> Result<(), ImportError> {
    let untrained: Vec<_> =
        names.iter().zip(counts).filter(|(_, [train, _])| *train == 0).map(|(name, _)| name).collect();
    let Some(first) = untrained.first() else { return Ok(()) };
    if counts.iter().all(|counts| counts.contains(&0)) {
        let problem = format!(
            "the training part has none of the test part's classes, such as {first:?}; name them alike in both"
        );
        return Err(ImportError::at(files, problem));
    }
    notes.push(format!("No training image is of {} of the classes, such as {first:?}.", untrained.len()));
    Ok(())
}

/// Points out two names that differ only in case, spaces or punctuation. Single letters may well do that.
pub(super) fn note_on_twins(names: &[String]) -> Option<String> {
    let mut seen = HashMap::new();
    names.iter().find_map(|name| {
        let letters: String = name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
        let twin = seen.insert(Some(letters).filter(|letters| letters.chars().count() > 1)?, name)?;
        Some(format!("{twin:?} and {name:?} are two classes. If they are meant as one, spell them alike."))
    })
}
