//! Labels as numbers or as names, and from names to numbers.

use std::collections::{BTreeSet, HashMap};

use super::error::ImportError;
use super::names::class_name;
use super::pixels;

/// These stand where a label is missing.
const BLANKS: [&str; 6] = ["", "?", "n/a", "#n/a", "nan", "null"];

/// Among numbers, words that are rarer than one in this many are mistakes, and not classes.
const RARE: usize = 50;

/// Holds a label for each sample.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Labels {
    pub values: Vec<u32>,
    /// If there are any, each value is the place of a name here.
    pub names: Vec<String>,
}

impl Labels {
    pub(super) fn numbers(values: Vec<u32>) -> Self {
        Self { values, names: Vec::new() }
    }

    /// If any of these are names, numbers them all by the sorted names that are in use, and returns those.
    pub(super) fn unify(all: &mut [&mut Self]) -> Vec<String> {
        if all.iter().all(|labels| labels.names.is_empty()) {
            return Vec::new();
        }
        let own_names = |labels: &&mut Self| -> HashMap<u32, String> {
            let mut names = HashMap::new();
            for &value in &labels.values {
                let name = || labels.names.get(value as usize).cloned().unwrap_or_else(|| value.to_string());
                names.entry(value).or_insert_with(name);
            }
            names
        };
        let used: Vec<_> = all.iter().map(own_names).collect();
        let sorted: BTreeSet<_> = used.iter().flat_map(HashMap::values).cloned().collect();
        let sorted = Vec::from_iter(sorted);
        for (labels, used) in all.iter_mut().zip(used) {
            labels
                .values
                .iter_mut()
                .for_each(|value| *value = sorted.partition_point(|name| *name < used[value]) as u32);
            labels.names.clone_from(&sorted);
        }
        sorted.iter().map(|name| class_name(name)).collect()
    }

    pub(super) fn append(&mut self, mut other: Self) {
        Self::unify(&mut [self, &mut other]);
        self.values.append(&mut other.values);
    }
}

/// Collects labels that are written as text. If all are numbers, they are taken as numbers.
pub(super) struct TextLabels {
    most_classes: usize,
    values: Vec<u32>,
    texts: Vec<Text>,
    indices: HashMap<Vec<u8>, u32>,
}

struct Text {
    text: String,
    /// Where it first stands.
    place: String,
    count: usize,
}

impl TextLabels {
    pub(super) fn new(most_classes: usize) -> Self {
        Self { most_classes, values: Vec::new(), texts: Vec::new(), indices: HashMap::new() }
    }

    pub(super) fn push(&mut self, cell: &[u8], place: impl Fn() -> String) -> Result<(), ImportError> {
        let cell = cell.trim_ascii();
        let index = match self.indices.get(cell) {
            Some(&index) => index,
            None if self.texts.len() == self.most_classes => {
                let problem = format!("there are over {} different labels; name the label column", self.most_classes);
                return Err(ImportError::at(&place(), problem));
            }
            None if cell.len() > 1000 => {
                return Err(ImportError::at(&place(), "the label has over 1000 letters; name the label column"));
            }
            None => {
                let text = str::from_utf8(cell)
                    .map_err(|_| ImportError::at(&place(), "the label is not in UTF-8; save the file as UTF-8"))?;
                self.texts.push(Text { text: text.trim().trim_matches('"').into(), place: place(), count: 0 });
                *self.indices.entry(cell.into()).or_insert(self.texts.len() as u32 - 1)
            }
        };
        self.texts[index as usize].count += 1;
        self.values.push(index);
        Ok(())
    }

    /// Returns `None` if every label is blank or -1, as in a contest's test part. `holder` names their column.
    pub(super) fn finish(mut self, holder: &str) -> Result<Option<Labels>, ImportError> {
        let is_blank = |text: &Text| BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(&text.text));
        if self.texts.iter().all(|text| is_blank(text) || text.text == "-1") {
            return Ok(None);
        }
        let refuse = |text: &Text, cure| {
            Err(ImportError::at(&text.place, format!("{holder} holds {:?}; {cure}", format!("{:.20}", text.text))))
        };
        if let Some(blank) = self.texts.iter().find(|text| is_blank(text)) {
            return refuse(blank, "give each image a label");
        }
        let numbers: Vec<_> = self.texts.iter().map(|text| pixels::number(text.text.as_bytes())).collect();
        let words = || self.texts.iter().zip(&numbers).filter(|(_, number)| number.is_none()).map(|(text, _)| text);
        let Some(word) = words().next() else {
            let label = |(text, number): (&Text, &f64)| {
                pixels::label(*number, self.most_classes).map_err(|problem| ImportError::at(&text.place, problem))
            };
            let labels: Vec<_> =
                self.texts.iter().zip(numbers.iter().flatten()).map(label).collect::<Result<_, _>>()?;
            self.values.iter_mut().for_each(|value| *value = labels[*value as usize]);
            return Ok(Some(Labels::numbers(self.values)));
        };
        let worded: usize = words().map(|text| text.count).sum();
        if worded == 1 && self.values.len() > 2 || worded * RARE < self.values.len() {
            return refuse(word, "use a number, as the other labels are");
        }
        Ok(Some(Labels { values: self.values, names: self.texts.into_iter().map(|text| text.text).collect() }))
    }
}

/// Returns the place of the only 1 in a row whose other values are 0.
pub(super) fn one_hot(values: impl Iterator<Item = Option<f64>>) -> Option<usize> {
    let mut marked = values.enumerate().filter(|&(_, value)| value != Some(0.0));
    match (marked.next(), marked.next()) {
        (Some((at, Some(1.0))), None) => Some(at),
        _ => None,
    }
}
