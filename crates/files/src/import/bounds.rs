//! How much one import may hold.

use derby_spec::limits::Limits;

use super::error::ImportError;

const GIGABYTE: u64 = 1_000_000_000;

/// A table may have this many bytes, zipped or unzipped. EMNIST's largest has 1.4 GB.
pub(super) const MOST_TABLE_BYTES: u64 = 2 * GIGABYTE;

/// A file that has to be held in memory may have this many bytes.
pub(super) const MOST_HELD_BYTES: u64 = GIGABYTE;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub limits: &'static Limits,
    /// The most bytes in one file, zipped or unzipped.
    pub file_bytes: u64,
    /// The most bytes in all images.
    pub set_bytes: u64,
}

impl Bounds {
    /// The number of images bounds its set.
    pub(super) const RELEASE_1: Self =
        Self { limits: &Limits::VERSION_1, file_bytes: 2 * GIGABYTE, set_bytes: u64::MAX };

    /// A browser has 4 GB of addresses for the images and their blob.
    pub(super) const MEMORY: Self = Self { limits: &Limits::LATEST, file_bytes: 2 * GIGABYTE, set_bytes: GIGABYTE };

    pub(super) const DISK: Self =
        Self { limits: &Limits::LATEST, file_bytes: 8000 * GIGABYTE, set_bytes: 4000 * GIGABYTE };

    /// Says whether the files may be any that version 2 added: other shapes, CIFAR's, tar, and the classes' names.
    pub(super) fn is_latest(self) -> bool {
        self.limits.version > 1
    }

    pub(super) fn too_many(self, place: &str) -> ImportError {
        let most = self.limits.images;
        ImportError::at(place, format!("this takes the set over the limit of {most} images; use a part of it"))
    }

    pub(super) fn too_many_pixels(self, place: &str) -> ImportError {
        let cure = match self.set_bytes < Self::DISK.set_bytes {
            true => "use a part of it or a smaller size, or train with the command line",
            false => "use a part of it",
        };
        let most = self.set_bytes / GIGABYTE;
        ImportError::at(place, format!("this takes the set over the limit of {most} GB of pixels; {cure}"))
    }
}
