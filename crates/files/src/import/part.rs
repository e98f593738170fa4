//! What a reader finds in one file.

use std::ops::Range;

use super::class_names::ClassNames;
use super::error::ImportError;
use super::labels::Labels;
use super::names::Role;
use super::spool::{Extent, Spool};

/// This is what a reader makes of a file that is not damaged.
pub(super) enum Contents {
    Data(Part),
    Names(ClassNames),
    Several(Vec<Contents>),
    /// The file is no data file at all, for the reason given, and is left out.
    Other(String),
}

/// The kinds of file. Of a set that comes in two of them, the earlier is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Idx,
    NumPy,
    Cifar,
    Pickle,
    Parquet,
    Table,
    Pictures,
}

/// Holds one file's images or labels, or both.
pub(super) struct Part {
    pub name: String,
    pub form: Form,
    pub images: Option<Extent>,
    /// In place of `images`, these are its pictures' places in the gallery.
    pub pictures: Option<Range<u32>>,
    pub labels: Option<Labels>,
    /// For a table, this gives each label's line, or without labels just the table's first.
    pub rows: Vec<u32>,
    /// This is set for one of several files that are a part together.
    pub batch: Option<Batch>,
    /// This is for the user, if the part is used.
    pub note: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Batch {
    /// The files of one part have the same.
    pub series: String,
    pub number: u32,
}

impl Part {
    pub(super) fn new(name: &str, form: Form, images: Option<Extent>, labels: Option<Labels>) -> Self {
        Self { name: name.into(), form, images, pictures: None, labels, rows: Vec::new(), batch: None, note: None }
    }

    pub(super) fn has_images(&self) -> bool {
        self.images.is_some() || self.pictures.is_some()
    }

    /// Returns the number of samples.
    pub(super) fn count(&self) -> usize {
        let images = self.images.map(|images| images.count).or(self.pictures.as_ref().map(ExactSizeIterator::len));
        images.or(self.labels.as_ref().map(|labels| labels.values.len())).unwrap_or_default()
    }

    pub(super) fn role(&self) -> Option<Role> {
        if self.batch.is_some() && self.form != Form::Parquet { Some(Role::Train) } else { Role::of_path(&self.name) }
    }

    /// Tells whether this is a copy of `other`. Names count too: a small set can have the same labels in both of its parts.
    pub(super) fn repeats(&self, other: &Self, spool: &mut Spool) -> Result<bool, ImportError> {
        let has_other_role = self.role().zip(other.role()).is_some_and(|(ours, theirs)| ours != theirs);
        match (&self.images, &other.images) {
            _ if has_other_role || self.batch != other.batch || self.labels != other.labels => Ok(false),
            (Some(ours), Some(theirs)) => spool.are_equal(ours, theirs),
            _ => Ok(!self.has_images() && !other.has_images()),
        }
    }
}
