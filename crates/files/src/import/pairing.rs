//! Gives each file of images its labels: its own, those of another file, or its name.

use std::collections::{BTreeMap, BTreeSet};

use super::error::ImportError;
use super::names::{Role, base_name, counted, is_named_as_labels, is_test, split_path};
use super::part::{Form, Part};
use super::rows::place;
use super::set::Set;

/// Holds the files, by how far they have got.
#[derive(Default)]
pub(super) struct Pairing {
    /// These are images, each with its file of labels, or with none if it has its own.
    pairs: Vec<(Part, Option<Part>)>,
    unlabelled: Vec<Part>,
    labels: Vec<Part>,
}

impl Pairing {
    /// Takes more files, and pairs what it can. Counts decide, and names break a tie.
    pub(super) fn add(&mut self, parts: Vec<Part>) -> Result<(), ImportError> {
        for part in parts {
            match (part.has_images(), part.labels.is_some()) {
                (true, true) => self.pairs.push((part, None)),
                (true, false) => self.unlabelled.push(part),
                (false, _) => self.labels.push(part),
            }
        }
        // Equal roles go first, so that test images cannot take the labels of as many validation images.
        for needs_role in [true, false] {
            for images in std::mem::take(&mut self.unlabelled) {
                match self.find_labels(&images, needs_role)? {
                    Some(at) => self.pairs.push((images, Some(self.labels.remove(at)))),
                    None => self.unlabelled.push(images),
                }
            }
        }
        Ok(())
    }

    /// Returns the counts of the files of images that still lack labels.
    pub(super) fn lacking(&self) -> Vec<usize> {
        self.unlabelled.iter().map(Part::count).collect()
    }

    pub(super) fn has_pairs(&self) -> bool {
        !self.pairs.is_empty()
    }

    fn find_labels(&self, images: &Part, needs_role: bool) -> Result<Option<usize>, ImportError> {
        let fits = |labels: &Part| {
            labels.count() == images.count()
                && match needs_role {
                    true => images.role().is_some() && labels.role() == images.role(),
                    false => {
                        is_test(&labels.name).zip(is_test(&images.name)).is_none_or(|(theirs, ours)| theirs == ours)
                    }
                }
        };
        let rank = |labels: &Part| {
            let is_beside = split_path(&labels.name).0 == split_path(&images.name).0;
            (
                labels.role() == images.role(),
                labels.form == images.form,
                is_beside,
                labels.form == Form::Idx || is_named_as_labels(&labels.name),
            )
        };
        let fitting = || self.labels.iter().enumerate().filter(|(_, labels)| fits(labels));
        let best = fitting().map(|(_, labels)| rank(labels)).max();
        match fitting().filter(|(_, labels)| Some(rank(labels)) == best).map(|(at, _)| at).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [at] => Ok(Some(at)),
            _ => Err(ImportError::at(
                &images.name,
                "several files of labels fit it; give one set, with `train` and `test` in its files' names",
            )),
        }
    }

    /// Returns the labelled sets. Files that found no partner are left out, with a note, only if they cannot be the set.
    pub(super) fn finish(mut self, labels_from_one: bool, notes: &mut Vec<String>) -> Result<Vec<Set>, ImportError> {
        if self.pairs.is_empty()
            && self.labels.is_empty()
            && let Some(sets) = by_file(&self.unlabelled)
        {
            return Ok(sets);
        }
        if self.has_pairs() {
            let is_aside = |part: &mut Part| part.form == Form::NumPy && !is_named_as_labels(&part.name);
            notes.extend(
                self.labels
                    .extract_if(.., is_aside)
                    .map(|part| format!("{} was left out: it is not the labels.", part.name)),
            );
        }
        if self.has_pairs() && self.labels.is_empty() {
            let is_aside = |part: &mut Part| {
                let is_again = |(images, _): &(Part, _)| images.form != part.form && images.count() == part.count();
                is_test(&part.name) == Some(true)
                    || base_name(&part.name).contains("unlabel")
                    || self.pairs.iter().any(is_again)
            };
            let note = |part: Part| {
                format!("{} was left out: it has {} and no labels.", part.name, counted(part.count(), "image"))
            };
            notes.extend(self.unlabelled.extract_if(.., is_aside).map(note));
        }
        let nearest = |part: &Part| self.labels.iter().min_by_key(|other| other.count().abs_diff(part.count()));
        let (name, problem) = match (self.unlabelled.first().map(|part| (part, nearest(part))), self.labels.first()) {
            (Some((part, Some(other))), _) => (
                part.name.clone(),
                format!(
                    "it has {} images, and {} has {} labels; use files that belong together",
                    part.count(),
                    other.name,
                    other.count()
                ),
            ),
            (Some((Part { name, rows, .. }, None)), _) if let [line] = rows[..] => (
                place(name, line),
                "it has 784 pixels and no label, like Kaggle's test.csv; give its file of labels too, or leave it out"
                    .into(),
            ),
            (Some((part, None)), _) => {
                (part.name.clone(), format!("its {} images have no labels; give their file too", part.count()))
            }
            (None, Some(part)) => {
                (part.name.clone(), format!("its {} labels have no images; give their file too", part.count()))
            }
            (None, None) => {
                return self
                    .pairs
                    .into_iter()
                    .map(|(images, labels)| Set::of(images, labels, labels_from_one))
                    .collect();
            }
        };
        Err(ImportError::at(&name, problem))
    }
}

/// Takes each file for a class, which it names, as QuickDraw has them. It takes two names or more.
fn by_file(parts: &[Part]) -> Option<Vec<Set>> {
    // QuickDraw has a class called `train`, so a file's own name has a role only if all have one.
    let have_roles = parts.iter().all(|part| Role::of_words(split_path(&part.name).1).is_some());
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for part in parts {
        let (folders, file) = split_path(&part.name);
        let stem = file.trim_end_matches(".gz");
        let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem);
        let stem = stem.split_once("numpy_bitmap").map_or(stem, |(_, class)| class.trim_start_matches(['_', '-']));
        let (role, class) = match have_roles {
            true => {
                let words = stem.split(['_', '-', ' ']).filter(|word| Role::of_word(&word.to_lowercase()).is_none());
                (Role::of_words(file), words.collect::<Vec<_>>().join("_"))
            }
            false => (folders.rsplit('/').find_map(Role::of_words), stem.into()),
        };
        files.entry(role).or_default().push((class, part.images.filter(|_| part.form == Form::NumPy)?, folders));
    }
    let mut sets = Vec::new();
    for (role, mut files) in files {
        files.sort_by(|one, other| (&one.0, one.2).cmp(&(&other.0, other.2)));
        let names: Vec<_> = files.iter().map(|(class, ..)| class.clone()).collect();
        if names.iter().collect::<BTreeSet<_>>().len() < 2 && role.is_none_or(|role| role == Role::Train)
            || sets.is_empty() && names.len() < 2
        {
            return None;
        }
        let name = format!("{} ({}, each a class)", files[0].2, counted(files.len(), "file"));
        let mut set = Set::by_class(name.trim_start().into(), role, Form::NumPy, names);
        for (label, (_, images, _)) in files.into_iter().enumerate() {
            set.labels.values.extend(std::iter::repeat_n(label as u32, images.count));
            set.extents.push(images);
        }
        sets.push(set);
    }
    Some(sets).filter(|sets| !sets.is_empty())
}
