//! Where decoded pictures wait until it is known which of them the set takes, and in which order.

use std::io::{self, BufRead, BufReader, Read, SeekFrom};
use std::ops::Range;

use derby_graph::Shape;
use derby_spec::limits;

use super::catalogue::{Catalogue, Entry, Folder, State, hashes};
use super::decoders::{Decoders, Outcome};
use crate::import::bounds::Bounds;
use crate::import::error::{ImportError, Switch};
use crate::import::layout::Layout;
use crate::import::names::{counted, split_path};
use crate::import::options::ImportOptions;
use crate::import::set::Set;
use crate::import::sheet;
use crate::import::spool::Scratch;
use crate::import::unpack::bounded;
use crate::picture::Preparation;

/// A picture's file may have this many bytes.
const MOST_FILE_BYTES: u64 = 500_000_000;

/// So many damaged pictures are named.
const MOST_NAMED: usize = 20;

/// Pictures that keep a longer side than this get a note.
const LONG_SIDE: usize = 512;

pub(in crate::import) struct Gallery<S> {
    /// Until all pictures are there, this is only written, at its end.
    pub scratch: S,
    pub(super) catalogue: Catalogue,
    end: u64,
    bounds: Bounds,
    /// Each job has its picture's index and name.
    decoders: Decoders<(usize, String)>,
}

impl<S: Scratch> Gallery<S> {
    pub(in crate::import) fn new(scratch: S, options: &ImportOptions, bounds: Bounds) -> Self {
        let preparation = Preparation { sides: options.size.map(|size| [size; 2]), is_grey: options.grey };
        Self { scratch, catalogue: Catalogue::default(), end: 0, bounds, decoders: Decoders::new(preparation) }
    }

    pub(in crate::import) fn len(&self) -> u32 {
        self.catalogue.entries.len() as u32
    }

    /// Counts the pictures that are files of their own.
    pub(in crate::import) fn loose(&self) -> usize {
        self.loose_folders().map(|folder| folder.count).sum()
    }

    pub(in crate::import) fn first_folder(&self) -> Option<&str> {
        self.loose_folders().map(|folder| if folder.path.is_empty() { "." } else { &folder.path }).min()
    }

    fn loose_folders(&self) -> impl Iterator<Item = &Folder> {
        self.catalogue.folders.iter().filter(|folder| !folder.is_embedded)
    }

    /// Takes a picture's file, whose first bytes have been read. `bytes` is what it says of its size.
    pub(in crate::import) fn add_file(
        &mut self,
        name: &str,
        mut file: Vec<u8>,
        rest: &mut dyn Read,
        bytes: u64,
    ) -> Result<(), ImportError> {
        let folder = self.catalogue.folder(split_path(name).0, false);
        if bytes <= MOST_FILE_BYTES {
            file.reserve((bytes as usize).saturating_sub(file.len()));
            rest.take(MOST_FILE_BYTES).read_to_end(&mut file).map_err(|error| ImportError::from_io(name, error))?;
        }
        let index = self.enter(folder, name, &file)?;
        if bytes.max(file.len() as u64) > MOST_FILE_BYTES {
            return self.store(
                index,
                name.into(),
                Err("it is over the limit of 500 MB for a picture; scale it down".into()),
            );
        }
        self.decode(index, name, file)
    }

    /// Takes a picture that lies at `place` inside the file `name`.
    pub(in crate::import) fn add_embedded(
        &mut self,
        name: &str,
        place: &str,
        file: Vec<u8>,
    ) -> Result<(), ImportError> {
        let folder = self.catalogue.folder(name, true);
        self.enter(folder, place, &file).and_then(|index| self.decode(index, place, file))
    }

    /// Puts a sheet's text aside, and returns its place.
    pub(in crate::import) fn keep_text(&mut self, name: &str, text: &mut dyn Read) -> Result<Range<u64>, ImportError> {
        let start = self.end;
        let mut text = BufReader::with_capacity(1 << 16, bounded(text, sheet::MOST_BYTES));
        while let piece @ [_, ..] = text.fill_buf().map_err(|error| ImportError::from_io(name, error))? {
            let length = piece.len();
            self.write(name, piece)?;
            text.consume(length);
        }
        Ok(start..self.end)
    }

    /// Waits until every picture is decoded.
    pub(in crate::import) fn wait(&mut self) -> Result<(), ImportError> {
        while let Some(((index, name), outcome)) = self.decoders.take() {
            self.store(index, name, outcome)?;
        }
        Ok(())
    }

    fn enter(&mut self, folder: u32, name: &str, file: &[u8]) -> Result<usize, ImportError> {
        if self.catalogue.entries.len() == self.bounds.limits.images {
            return Err(self.bounds.too_many(name));
        }
        let mut checksum = flate2::Crc::new();
        checksum.update(file);
        self.catalogue.folders[folder as usize].checksum += u64::from(checksum.sum());
        self.catalogue.folders[folder as usize].count += 1;
        let (name, ending) = hashes(split_path(name).1);
        self.catalogue.entries.push(Entry { start: 0, name, folder, ending, state: State::Undecoded });
        Ok(self.catalogue.entries.len() - 1)
    }

    fn decode(&mut self, index: usize, name: &str, file: Vec<u8>) -> Result<(), ImportError> {
        // Such a folder is refused or left out, and either should be quick.
        if !has_one_size(&self.catalogue.folders[self.catalogue.entries[index].folder as usize]) {
            return Ok(());
        }
        self.decoders.start((index, name.into()), file);
        while self.decoders.are_busy()
            && let Some(((index, name), outcome)) = self.decoders.take()
        {
            self.store(index, name, outcome)?;
        }
        Ok(())
    }

    fn store(&mut self, index: usize, name: String, outcome: Outcome) -> Result<(), ImportError> {
        let entry = &mut self.catalogue.entries[index];
        entry.start = self.end;
        let picture = match outcome {
            Ok(picture) => picture,
            Err(problem) => {
                entry.state = State::Damaged;
                return self.write(&name, format!("{name}: {problem}\n").as_bytes());
            }
        };
        let folder = &mut self.catalogue.folders[entry.folder as usize];
        if folder.sizes.len() < 2 && folder.sizes.iter().all(|(_, sides)| *sides != picture.sides) {
            folder.sizes.push((name.clone(), picture.sides));
        }
        if !has_one_size(folder) {
            return Ok(());
        }
        entry.state = if picture.has_colour { State::Colour } else { State::Grey };
        self.write(&name, &picture.planes)
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), ImportError> {
        self.end += bytes.len() as u64;
        if self.end > self.bounds.set_bytes {
            return Err(self.bounds.too_many_pixels(name).cured_by(Switch::Size));
        }
        self.scratch.write_all(bytes).map_err(ImportError::no_room)
    }

    /// Takes the damaged pictures out of the sets that will be used, and returns the shape of the others, if any.
    pub(in crate::import) fn settle(
        &mut self,
        sets: &mut [Set],
        skip_damaged: bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<Shape>, ImportError> {
        let Catalogue { entries, folders, .. } = &self.catalogue;
        let used = || sets.iter().flat_map(|set| &set.pictures).map(|&at| &entries[at as usize]);
        let mut is_used = vec![false; folders.len()];
        used().for_each(|entry| is_used[entry.folder as usize] = true);
        let mut sizes: Vec<_> =
            folders.iter().zip(is_used).filter(|(_, is_used)| *is_used).flat_map(|(folder, _)| &folder.sizes).collect();
        sizes.sort();
        let sides = common_sides(&sizes)?;
        let channels = if used().any(|entry| entry.state == State::Colour) { 3 } else { 1 };
        let damaged = || used().filter(|entry| entry.state == State::Damaged);
        let mut messages = Vec::new();
        for entry in damaged().take(MOST_NAMED) {
            messages.push(read_line(&mut self.scratch, entry.start).map_err(ImportError::no_room)?);
        }
        messages.sort();
        let count = damaged().count();
        if let Some(first) = messages.first().filter(|_| !skip_damaged || sides.is_none()) {
            let error = messages[1..].iter().take(4).fold(ImportError::new(first), |error, next| error.and(next));
            return Err(match (sides, count) {
                (None, _) => error,
                (_, 1) => error.and("To go on without it, skip damaged pictures").cured_by(Switch::SkipDamaged),
                _ => error
                    .and(&format!("To go on without all {count}, skip damaged pictures"))
                    .cured_by(Switch::SkipDamaged),
            });
        }
        notes.extend(messages.iter().map(|message| format!("Skipped {message}.")));
        if count > messages.len() {
            notes.push(format!("Also skipped: {}.", counted(count - messages.len(), "more picture")));
        }
        for set in sets.iter_mut().filter(|set| !set.pictures.is_empty()) {
            let is_sound = |at: &u32| entries[*at as usize].state != State::Damaged;
            let mut pictures = set.pictures.iter();
            set.labels.values.retain(|_| pictures.next().is_some_and(is_sound));
            set.pictures.retain(is_sound);
            if set.pictures.is_empty() {
                return Err(ImportError::at(
                    &set.name,
                    "none of its pictures can be read; fetch them again, or leave them out",
                ));
            }
        }
        if let Some([rows, columns]) = sides.filter(|sides| sides.iter().any(|&side| side > LONG_SIDE)) {
            notes.push(format!(
                "The pictures are {columns}×{rows}. At a smaller size, such as 64, a net trains much faster."
            ));
        }
        Ok(sides.map(|[rows, columns]| Shape::image(channels, rows, columns)))
    }

    /// Reads a picture of a set that has been settled.
    pub(in crate::import) fn read(&mut self, picture: u32, image: &mut Vec<u8>) -> Result<Layout, ImportError> {
        let entry = &self.catalogue.entries[picture as usize];
        let (_, [rows, columns]) = self.catalogue.folders[entry.folder as usize].sizes[0];
        let layout = Layout::planar(if entry.state == State::Colour { 3 } else { 1 }, rows, columns);
        image.resize(layout.shape.size(), 0);
        let read = self.scratch.seek(SeekFrom::Start(entry.start)).and_then(|_| self.scratch.read_exact(image));
        read.map(|()| layout).map_err(ImportError::no_room)
    }
}

fn has_one_size(folder: &Folder) -> bool {
    folder.sizes.len() < 2 && folder.sizes.iter().flat_map(|(_, sides)| sides).all(|&side| side <= limits::SIDE)
}

/// Returns the rows and columns that all these pictures have, or asks for a size.
fn common_sides(sizes: &[&(String, [usize; 2])]) -> Result<Option<[usize; 2]>, ImportError> {
    let Some((name, sides @ [rows, columns])) = sizes.first() else { return Ok(None) };
    let problem = match sizes.iter().find(|(_, other)| other != sides) {
        Some((other, [other_rows, other_columns])) => {
            format!("it is {columns}×{rows}, and {other} is {other_columns}×{other_rows}")
        }
        None if *rows.max(columns) > limits::SIDE => {
            format!("it is {columns}×{rows}, and an image's sides are at most {}", limits::SIDE)
        }
        None => return Ok(Some(*sides)),
    };
    Err(ImportError::at(name, format!("{problem}; give a size, such as 64, to scale all pictures to"))
        .cured_by(Switch::Size))
}

fn read_line(scratch: &mut impl Scratch, start: u64) -> io::Result<String> {
    scratch.seek(SeekFrom::Start(start))?;
    BufReader::new(scratch).lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
