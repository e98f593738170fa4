//! What is held in memory of each picture: 24 bytes, and not its name.

use std::collections::HashMap;

use crate::import::names::split_picture_name;

#[derive(Default)]
pub(super) struct Catalogue {
    pub entries: Vec<Entry>,
    pub folders: Vec<Folder>,
    indices: HashMap<String, u32>,
}

pub(super) struct Entry {
    /// Where its pixels wait, or the message about its damage.
    pub start: u64,
    pub name: NameHash,
    pub folder: u32,
    pub ending: u16,
    pub state: State,
}

/// Stands for a file's name without its ending.
pub(super) type NameHash = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Grey,
    Colour,
    Damaged,
    /// It is still being decoded, or it never will be since its folder's sizes do not fit.
    Undecoded,
}

#[derive(Default)]
pub(super) struct Folder {
    pub path: String,
    /// It is a file with pictures inside, and labels for them.
    pub is_embedded: bool,
    pub count: usize,
    /// The sum of its files' checksums, by which a copy of it is known.
    pub checksum: u64,
    /// Its first picture's name, rows and columns, and those of the first that differs.
    pub sizes: Vec<(String, [usize; 2])>,
}

impl Catalogue {
    /// Returns the index of a folder, which it adds if it is new.
    pub(super) fn folder(&mut self, path: &str, is_embedded: bool) -> u32 {
        self.indices.get(path).copied().unwrap_or_else(|| {
            self.folders.push(Folder { path: path.into(), is_embedded, ..Folder::default() });
            *self.indices.entry(path.into()).or_insert(self.folders.len() as u32 - 1)
        })
    }

    /// Returns the pictures of these folders, in an order that only their paths decide.
    pub(super) fn sorted(&self, is_wanted: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut order = Vec::with_capacity(self.entries.len());
        order.extend((0..self.entries.len() as u32).filter(|&at| is_wanted(self.entries[at as usize].folder)));
        order.sort_unstable_by_key(|&at| {
            let entry = &self.entries[at as usize];
            (entry.name, &self.folders[entry.folder as usize].path, entry.ending, at)
        });
        order
    }
}

/// Returns the hashes of a file's stem and of its ending. They order a set, so they must never change.
pub(super) fn hashes(file: &str) -> (NameHash, u16) {
    let fnv_1a = |text: &str| {
        text.bytes()
            .fold(0xCBF2_9CE4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
    };
    let (stem, ending) = split_picture_name(file);
    (fnv_1a(stem), fnv_1a(ending) as u16)
}
