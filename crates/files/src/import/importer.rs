//! Takes users' files one at a time: unpacks each, tells its format from its first bytes, and has it read.

use std::io::{self, BufReader, Cursor, Read, Seek, Write};

use derby_spec::limits;
use flate2::bufread::MultiGzDecoder;
use zip::ZipReadOptions;
use zip::unstable::read::ZipIterable;

use super::assemble::{Findings, assemble};
use super::bounds::{Bounds, MOST_HELD_BYTES, MOST_TABLE_BYTES};
use super::class_names::{self, ClassNames};
use super::error::{ImportError, Switch};
use super::names::{base_name, is_litter, is_named_as_data, is_named_as_picture};
use super::options::ImportOptions;
use super::output::AssembledSet;
use super::part::{Contents, Part};
use super::pictures::Gallery;
use super::sheet::{self, Sheet};
use super::spool::Spool;
use super::summary::Imported;
use super::unpack::{self, Growth, bounded, check_size, place_in};
use super::{arff, cifar, idx, npy, parquet, pickled_set, table};
use crate::picture;

/// One import takes this many files of images or labels that are not pictures, counting those inside archives.
const MOST_FILES: usize = 1000;

/// A file may be zipped this many times over.
const MOST_WRAPPINGS: usize = 4;

/// This many bytes tell a file's format. They are enough for a title, a header and some rows of a table.
const SNIFFED_BYTES: u64 = 256 << 10;

/// Takes the files of a set of any shape in any order, and then puts them together.
///
/// The images wait in scratch spaces of type `S`. Only their labels and places are held beside those.
pub struct SetImporter<S> {
    options: ImportOptions,
    bounds: Bounds,
    scratch: S,
    gallery: Gallery<S>,
    found: Findings,
}

/// Says how a file is wrapped.
#[derive(Clone, Copy)]
struct Wrapping<'a> {
    depth: usize,
    growth: &'a Growth,
}

impl Wrapping<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl SetImporter<Cursor<Vec<u8>>> {
    /// Makes an importer for sets of up to 1 GB.
    pub fn in_memory(options: ImportOptions) -> Self {
        Self::within(Bounds::MEMORY, options, Default::default())
    }
}

impl<S: Read + Write + Seek> SetImporter<S> {
    /// Makes an importer whose arrays and pictures wait in two empty temporary files.
    pub fn on_disk(options: ImportOptions, for_arrays: S, for_pictures: S) -> Self {
        Self::within(Bounds::DISK, options, [for_arrays, for_pictures])
    }

    pub(super) fn within(bounds: Bounds, options: ImportOptions, [scratch, for_pictures]: [S; 2]) -> Self {
        Self {
            gallery: Gallery::new(for_pictures, &options, bounds),
            options,
            bounds,
            scratch,
            found: Findings::default(),
        }
    }

    /// Reads one file or archive. `name` is its path from the folder that the user chose, which gives a picture its class.
    pub fn add(&mut self, name: &str, mut file: impl Read + Seek) -> Result<(), ImportError> {
        if let Some(size) = self.options.size.filter(|size| !(1..=limits::SIDE).contains(size)) {
            let problem = format!("the size is {size}; use 1 to {}", limits::SIDE);
            return Err(ImportError::new(problem).cured_by(Switch::Size));
        }
        let name = unpack::tidy_path(name);
        let (is_zip, bytes) = unpack::measure(&mut file).map_err(|error| ImportError::unreadable(&name, error))?;
        check_size(&name, bytes, self.bounds.file_bytes)?;
        let wrapping = Wrapping { depth: 0, growth: &Growth::of(bytes) };
        if is_zip { self.add_zip(&name, file, wrapping) } else { self.add_stream(&name, &mut file, bytes, wrapping) }
    }

    /// Puts the files together as one set, with a training part and a test part.
    pub fn assemble(mut self) -> Result<AssembledSet<S>, ImportError> {
        self.gallery.wait()?;
        let outline = assemble(self.found, &mut self.gallery, &self.options, self.bounds)?;
        Ok(AssembledSet { outline, scratch: self.scratch, gallery: self.gallery, bounds: self.bounds })
    }

    /// Puts the files together, and writes the set's blob into memory.
    pub fn finish(self) -> Result<Imported, ImportError> {
        self.assemble()?.into_bytes().map(|(summary, pack)| Imported { summary, pack })
    }

    /// Goes through a zip's index without holding it, since that can be long.
    fn add_zip(&mut self, name: &str, file: impl Read + Seek, wrapping: Wrapping) -> Result<(), ImportError> {
        let unreadable = |error| ImportError::unreadable(name, error);
        let mut archive = ZipIterable::try_new(file, Default::default()).map_err(unreadable)?;
        for entry in archive.files().map_err(unreadable)? {
            if matches!(entry.map_err(unreadable)?.name_raw(), b"xl/workbook.xml" | b"content.xml") {
                self.found.left_out.add(name, "it is a spreadsheet's workbook, which must first be saved as CSV");
                return Ok(());
            }
        }
        let entries = archive.files().map_err(unreadable)?;
        while let Some(entry) = entries.next().transpose().map_err(unreadable)? {
            // macOS writes UTF-8 without saying so.
            let inner =
                str::from_utf8(entry.name_raw()).map(Into::into).or_else(|_| entry.name()).map_err(unreadable)?;
            let Some(place) = place_in(name, &inner).filter(|_| !entry.is_dir()) else { continue };
            let bytes = entry.size();
            check_size(&place, bytes, self.bounds.file_bytes)?;
            if entry.is_symlink() {
                self.found.left_out.add(&place, LINK);
                continue;
            }
            let file = entry.with_reader(entries.reader_mut(), ZipReadOptions::new());
            let file = file.map_err(|error| ImportError::still_zipped(&place, error))?;
            self.add_stream(&place, &mut wrapping.growth.watch(file), bytes, wrapping.deeper())?;
        }
        Ok(())
    }

    fn add_tar(&mut self, name: &str, stream: &mut dyn Read, wrapping: Wrapping) -> Result<(), ImportError> {
        let unreadable = |error| ImportError::from_io(name, error);
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(unreadable)? {
            let mut entry = entry.map_err(unreadable)?;
            let Some(place) = place_in(name, &String::from_utf8_lossy(&entry.path_bytes())) else { continue };
            let kind = entry.header().entry_type();
            if kind.is_file() {
                let bytes = entry.size();
                check_size(&place, bytes, self.bounds.file_bytes)?;
                self.add_stream(&place, &mut entry, bytes, wrapping.deeper())?;
            } else if kind.is_symlink() || kind.is_hard_link() {
                self.found.left_out.add(&place, LINK);
            }
        }
        // gzip compares its checksum only when a read reaches the end, and a tar ends with blocks of zeros.
        match io::copy(&mut archive.into_inner().take(16 << 20), &mut io::sink()).map_err(unreadable)? {
            0 => Err(unreadable(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// `bytes` is what the file, or the gzip around it, says of its size.
    fn add_stream(
        &mut self,
        name: &str,
        stream: &mut dyn Read,
        bytes: u64,
        wrapping: Wrapping,
    ) -> Result<(), ImportError> {
        if is_litter(name) {
            return Ok(());
        }
        let mut start = Vec::with_capacity(bytes.min(SNIFFED_BYTES) as usize + 1);
        let mut rest = bounded(stream, self.bounds.file_bytes);
        (&mut rest).take(SNIFFED_BYTES).read_to_end(&mut start).map_err(|error| ImportError::from_io(name, error))?;
        let is_latest = self.bounds.is_latest();
        let is_tar = is_latest && start.get(257..262) == Some(b"ustar");
        let is_wrapped = is_tar || matches!(start[..], [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..]);
        if is_latest && !is_tar && (picture::Format::of(&start).is_some() || is_named_as_picture(name)) {
            return self.gallery.add_file(name, start, &mut rest, bytes);
        }
        let mut whole = start.as_slice().chain(rest);
        match start.as_slice() {
            _ if !is_wrapped => {
                let contents = self.read(name, &start, &mut whole, bytes)?;
                contents.map_or(Ok(()), |contents| self.keep(name, contents))
            }
            _ if wrapping.depth >= MOST_WRAPPINGS => {
                let problem = format!("it is zipped more than {MOST_WRAPPINGS} times over; unzip it yourself");
                Err(ImportError::at(name, problem))
            }
            _ if is_tar => self.add_tar(name, &mut whole, wrapping),
            [0x1F, ..] => {
                let unzipped = wrapping.growth.watch(MultiGzDecoder::new(BufReader::with_capacity(1 << 16, whole)));
                self.add_stream(name, &mut BufReader::with_capacity(1 << 16, unzipped), bytes, wrapping.deeper())
            }
            _ => {
                let mut bytes = Vec::new();
                let read = whole.take(MOST_HELD_BYTES + 1).read_to_end(&mut bytes);
                if read.map_err(|error| ImportError::from_io(name, error))? as u64 > MOST_HELD_BYTES {
                    let problem = "it is a zip of over 1 GB inside another archive; unzip it yourself";
                    return Err(ImportError::at(name, problem));
                }
                self.add_zip(name, Cursor::new(bytes), wrapping)
            }
        }
    }

    /// Reads a file that is neither an archive nor a picture. A sheet is put aside, and gives nothing yet.
    fn read(
        &mut self,
        name: &str,
        start: &[u8],
        file: &mut dyn Read,
        bytes: u64,
    ) -> Result<Option<Contents>, ImportError> {
        let is_latest = self.bounds.is_latest();
        let base = base_name(name);
        let records = cifar::Format::of(name, start, (start.len() as u64) < SNIFFED_BYTES).filter(|_| is_latest);
        let is_pickle = is_latest && matches!(start, [0x80, 2..=5, ..]);
        let spool = &mut Spool { scratch: &mut self.scratch, bounds: self.bounds };
        let column = self.options.label_column.as_deref();
        Ok(Some(match start {
            // A dark image of CIFAR-10's first class can look like the start of an IDX file.
            [0, 0, 0x08..=0x0E, 1..=4, ..] if records.is_none() || !cifar::is_batch(name) => {
                idx::read(name, file, column, spool)?
            }
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(name, file, column, spool)?,
            [b'P', b'A', b'R', b'1', ..] if is_latest => {
                check_size(name, bytes, MOST_HELD_BYTES)?;
                parquet::read(name, file, column, self.bounds, &mut self.gallery)?
            }
            _ if let Err(problem) = derby_spec::refuse_lfs_pointer(start) => match is_named_as_data(&base) {
                true => return Err(ImportError::at(name, problem)),
                false => Contents::Other(problem.into()),
            },
            _ if is_bad_download(&base, start) => {
                let what = if start.len() < 4 { "empty or cut short" } else { "a web page, and not data" };
                return Err(ImportError::at(name, format!("it is {what}; fetch the file again")));
            }
            _ if is_pickle => pickled_set::read(name, file, column, spool)?,
            _ if let Some(format) = records => cifar::read(name, file, format, spool)?,
            _ if let Some(why) = unpack::unread_kind(start) => Contents::Other(why),
            _ if is_latest && class_names::is_named_so(name) && base.contains(".txt") => {
                Contents::Names(ClassNames::read(name, file)?)
            }
            _ => {
                let dialect = table::dialect(name, start);
                // A film beside the photos is only left out, however long it is.
                if dialect.is_some() || is_named_as_data(&base) {
                    check_size(name, bytes, MOST_TABLE_BYTES)?;
                }
                let text = &mut bounded(file, MOST_TABLE_BYTES);
                if arff::is_arff(start) {
                    arff::read(name, start, text, column, spool)?
                } else if self.found.sheets.len() < MOST_FILES && sheet::is_sheet(name, start, bytes, dialect.is_some())
                {
                    self.found.sheets.push(Sheet::new(name, start, self.gallery.keep_text(name, text)?));
                    return Ok(None);
                } else if let Some(dialect) = dialect {
                    table::read(name, text, dialect, column, spool)?
                } else {
                    Contents::Other(sheet::NO_DATA.into())
                }
            }
        }))
    }

    fn keep(&mut self, name: &str, contents: Contents) -> Result<(), ImportError> {
        match contents {
            // torchvision keeps each file both zipped and unzipped.
            Contents::Data(part) if self.has(&part)? => self.found.left_out.add(name, "it repeats another file"),
            Contents::Data(part) => self.found.parts.push(part),
            Contents::Names(list) if self.found.lists.iter().any(|known| known.names == list.names) => {}
            Contents::Names(list) => self.found.lists.push(list),
            Contents::Several(all) => all.into_iter().try_for_each(|contents| self.keep(name, contents))?,
            Contents::Other(why) => self.found.left_out.add(name, why),
        }
        if self.found.parts.len() + self.found.lists.len() > MOST_FILES {
            let problem =
                format!("there are over {MOST_FILES} files of data that are not pictures; give only one set's");
            return Err(ImportError::at(name, problem));
        }
        let images: usize = self.found.parts.iter().filter(|part| part.has_images()).map(Part::count).sum();
        if images > self.bounds.limits.images { Err(self.bounds.too_many(name)) } else { Ok(()) }
    }

    fn has(&mut self, part: &Part) -> Result<bool, ImportError> {
        let spool = &mut Spool { scratch: &mut self.scratch, bounds: self.bounds };
        self.found.parts.iter().try_fold(false, |found, known| Ok(found || known.repeats(part, spool)?))
    }
}

const LINK: &str = "it is a link, which is not followed inside an archive";

/// Tells whether a download has left an error page or nothing in place of the data.
///
/// Markup under another ending is just a stray file, such as a photo's sidecar. So is an empty file with no data file's name.
fn is_bad_download(base: &str, start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&start[..start.len().min(512)])
        .trim_start_matches('\u{FEFF}')
        .trim_start()
        .to_lowercase();
    let is_page = ["<!doctype", "<html", "<?xml", "<head", "<body", "<!--"].iter().any(|tag| text.starts_with(tag));
    (is_page && !base.contains('.') || (is_page || start.len() < 4) && is_named_as_data(base))
        && !base.starts_with('.')
        && ![".html", ".htm", ".xml", ".md", ".py"].iter().any(|end| base.ends_with(end))
}
