//! Images with their labels, which may become the training part or the test part.

use std::collections::HashMap;

use super::error::ImportError;
use super::labels::Labels;
use super::names::{Role, split_path};
use super::part::{Batch, Form, Part};
use super::spool::Extent;

pub(super) struct Set {
    /// This names its files.
    pub name: String,
    pub role: Option<Role>,
    pub form: Form,
    pub batch: Option<Batch>,
    /// Pictures have none.
    pub extents: Vec<Extent>,
    /// For pictures, these are their places in the gallery.
    pub pictures: Vec<u32>,
    pub labels: Labels,
    /// This is the highest label, and where it first stands.
    pub highest: (u32, String),
    /// It came as a folder or a file for each class, so its images have no order of their own.
    pub is_by_class: bool,
    pub notes: Vec<String>,
}

impl Set {
    /// Makes a set that has no images yet, and whose images will have no order of their own.
    pub(super) fn by_class(name: String, role: Option<Role>, form: Form, names: Vec<String>) -> Self {
        Self {
            highest: (0, name.clone()),
            name,
            role,
            form,
            batch: None,
            extents: Vec::new(),
            pictures: Vec::new(),
            labels: Labels { values: Vec::new(), names },
            is_by_class: true,
            notes: Vec::new(),
        }
    }

    /// Takes a file's images, with the file of their labels unless it has its own.
    pub(super) fn of(mut images: Part, labels: Option<Part>, labels_from_one: bool) -> Result<Self, ImportError> {
        let name = labels
            .as_ref()
            .map_or_else(|| images.name.clone(), |labels| format!("{} with {}", images.name, labels.name));
        let role = images.role().or(labels.as_ref().and_then(Part::role));
        let mut set = Self::by_class(name, role, images.form, Vec::new());
        set.is_by_class = false;
        set.batch = images.batch.take();
        set.extents.extend(images.images);
        set.pictures.extend(images.pictures.take().into_iter().flatten());
        let Part { name: file, labels, rows, note, .. } = labels.unwrap_or(images);
        set.labels = labels.unwrap_or_default();
        set.notes.extend(note);
        let place = |at: usize| {
            rows.get(at).map_or_else(|| format!("{file}, label {}", at + 1), |row| format!("{file}, row {row}"))
        };
        set.settle_numbers(labels_from_one, place).map(|()| set)
    }

    /// Has labels that are numbers count from 0, and finds the highest. `place` says where a label stands.
    pub(super) fn settle_numbers(
        &mut self,
        from_one: bool,
        place: impl Fn(usize) -> String,
    ) -> Result<(), ImportError> {
        let Labels { values, names } = &mut self.labels;
        for (at, label) in values.iter_mut().enumerate().filter(|_| from_one && names.is_empty()) {
            *label = label.checked_sub(1).ok_or_else(|| {
                ImportError::at(&place(at), "the label is 0, so the labels do not count from 1; turn that switch off")
            })?;
        }
        let highest = values.iter().copied().enumerate().rev().max_by_key(|&(_, label)| label);
        let (at, label) = highest.ok_or_else(|| ImportError::at(&self.name, "it has no images; fetch it again"))?;
        self.highest = (label, place(at));
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.labels.values.len()
    }

    /// Adds the next batch of the same part.
    pub(super) fn append(&mut self, next: Self) {
        self.name = format!("{}, {}", self.name, split_path(&next.name).1);
        self.extents.extend(next.extents);
        self.pictures.extend(next.pictures);
        self.labels.append(next.labels);
        if next.highest.0 > self.highest.0 {
            self.highest = next.highest;
        }
    }
}

/// Returns how many images each class has, from the smallest class up. Neither order nor the labels' form changes that.
pub(super) fn class_sizes<'a>(sets: impl IntoIterator<Item = &'a Set>) -> Vec<usize> {
    let mut counts = HashMap::<(Option<&String>, u32), usize>::new();
    for Labels { values, names } in sets.into_iter().map(|set| &set.labels) {
        for &value in values {
            *counts.entry(names.get(value as usize).map_or((None, value), |name| (Some(name), 0))).or_default() += 1;
        }
    }
    let mut sizes: Vec<_> = counts.into_values().collect();
    sizes.sort_unstable();
    sizes
}
