//! Takes users' files one at a time: unpacks each, tells its format from its first bytes, and has it read.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};

use flate2::bufread::MultiGzDecoder;

use super::assemble::assemble;
use super::bounds::{Bounds, MOST_TABLE_BYTES};
use super::class_names::{self, ClassNames};
use super::error::{ImportError, TooLarge};
use super::names::{base_name, is_named_as_data};
use super::options::ImportOptions;
use super::output::AssembledSet;
use super::part::{Contents, Part};
use super::spool::Spool;
use super::summary::Imported;
use super::{cifar, idx, npy, table};

/// A zip inside an archive may have this many bytes, since it has to be held in memory.
const MOST_NESTED_BYTES: u64 = 1_000_000_000;

/// One import takes this many files, counting those inside archives.
const MOST_FILES: usize = 1000;

/// A file may be zipped this many times over.
const MOST_WRAPPINGS: usize = 4;

/// This many bytes tell a file's format. They are enough for a title, a header and some rows of a table.
const SNIFFED_BYTES: u64 = 256 << 10;

/// Takes the files of a set of any shape in any order, and then puts them together.
///
/// The images wait in a scratch space of type `S`. Only their labels are held beside it.
pub struct SetImporter<S> {
    options: ImportOptions,
    bounds: Bounds,
    scratch: S,
    parts: Vec<Part>,
    lists: Vec<ClassNames>,
    /// These are the names of the files that hold no data, each with the reason.
    skipped: Vec<(String, String)>,
    files: usize,
}

impl SetImporter<Cursor<Vec<u8>>> {
    /// Makes an importer for sets of up to 1 GB.
    pub fn in_memory(options: ImportOptions) -> Self {
        Self::within(Bounds::MEMORY, options, Cursor::default())
    }
}

impl<S: Read + Write + Seek> SetImporter<S> {
    /// Makes an importer whose images wait in `scratch`, which is an empty temporary file.
    pub fn on_disk(options: ImportOptions, scratch: S) -> Self {
        Self::within(Bounds::DISK, options, scratch)
    }

    pub(super) fn within(bounds: Bounds, options: ImportOptions, scratch: S) -> Self {
        Self { options, bounds, scratch, parts: Vec::new(), lists: Vec::new(), skipped: Vec::new(), files: 0 }
    }

    /// Reads one file or archive. `name` is for messages, and may have the folders below the one that the user chose.
    pub fn add(&mut self, name: &str, mut file: impl Read + Seek) -> Result<(), ImportError> {
        let name: String = name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect();
        let (is_zip, bytes) = measure(&mut file).map_err(|error| ImportError::unreadable(&name, error))?;
        check_size(&name, bytes, self.bounds.file_bytes)?;
        if is_zip { self.add_zip(&name, file, 0) } else { self.add_stream(&name, &mut file, bytes, 0) }
    }

    /// Puts the files together as one set, with a training part and a test part.
    pub fn assemble(self) -> Result<AssembledSet<S>, ImportError> {
        let outline = assemble(self.parts, self.lists, &self.skipped, &self.options)?;
        Ok(AssembledSet { outline, scratch: self.scratch, bounds: self.bounds })
    }

    /// Puts the files together, and writes the set's blob into memory.
    pub fn finish(self) -> Result<Imported, ImportError> {
        self.assemble()?.into_bytes().map(|(summary, pack)| Imported { summary, pack })
    }

    fn add_zip(&mut self, name: &str, file: impl Read + Seek, depth: usize) -> Result<(), ImportError> {
        let mut archive = zip::ZipArchive::new(file).map_err(|error| ImportError::unreadable(name, error))?;
        if archive.index_for_name("xl/workbook.xml").is_some() || archive.index_for_name("content.xml").is_some() {
            self.skipped.push((name.into(), "it is a spreadsheet's workbook, which must first be saved as CSV".into()));
            return Ok(());
        }
        for index in 0..archive.len() {
            let inner = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default();
            let Some(place) = place_in(name, &inner) else { continue };
            let mut entry = archive.by_index(index).map_err(|error| ImportError::still_zipped(&place, error))?;
            let bytes = entry.size();
            check_size(&place, bytes, self.bounds.file_bytes)?;
            if entry.is_file() {
                self.add_stream(&place, &mut entry, bytes, depth + 1)?;
            }
        }
        Ok(())
    }

    fn add_tar(&mut self, name: &str, stream: &mut dyn Read, depth: usize) -> Result<(), ImportError> {
        let unreadable = |error| ImportError::from_io(name, error);
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(unreadable)? {
            let mut entry = entry.map_err(unreadable)?;
            let place = place_in(name, &String::from_utf8_lossy(&entry.path_bytes()));
            if let Some(place) = place.filter(|_| entry.header().entry_type().is_file()) {
                let bytes = entry.size();
                check_size(&place, bytes, self.bounds.file_bytes)?;
                self.add_stream(&place, &mut entry, bytes, depth + 1)?;
            }
        }
        // gzip compares its checksum only when a read reaches the end, and a tar ends with blocks of zeros.
        match io::copy(&mut archive.into_inner().take(16 << 20), &mut io::sink()).map_err(unreadable)? {
            0 => Err(unreadable(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// `bytes` is what the file, or the gzip around it, says of its size.
    fn add_stream(&mut self, name: &str, stream: &mut dyn Read, bytes: u64, depth: usize) -> Result<(), ImportError> {
        // macOS puts a twin of each file into a zip, and Office a lock file beside an open one.
        if name.rsplit('/').next().is_some_and(|base| base.starts_with("._") || base.starts_with("~$")) {
            return Ok(());
        }
        self.files += 1;
        if self.files > MOST_FILES {
            return Err(ImportError::at(
                name,
                format!("there are over {MOST_FILES} files; give only the set's IDX, CSV, NumPy or CIFAR files"),
            ));
        }
        let mut start = Vec::new();
        let mut stream = Bounded::new(stream, self.bounds.file_bytes);
        let unreadable = |error| ImportError::from_io(name, error);
        (&mut stream).take(SNIFFED_BYTES).read_to_end(&mut start).map_err(unreadable)?;
        let mut whole = start.as_slice().chain(stream);
        let is_latest = self.bounds.is_latest();
        let is_tar = is_latest && start.get(257..262) == Some(b"ustar");
        let is_wrapped = is_tar || matches!(start[..], [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..]);
        let records = cifar::Format::of(name, &start, (start.len() as u64) < SNIFFED_BYTES).filter(|_| is_latest);
        let spool = &mut Spool { scratch: &mut self.scratch, bounds: self.bounds };
        let contents = match start.as_slice() {
            _ if is_wrapped && depth >= MOST_WRAPPINGS => {
                return Err(ImportError::at(
                    name,
                    format!("it is zipped more than {MOST_WRAPPINGS} times over; unzip it yourself"),
                ));
            }
            [0x1F, 0x8B, ..] => {
                return self.add_stream(name, &mut MultiGzDecoder::new(BufReader::new(whole)), bytes, depth + 1);
            }
            [b'P', b'K', 3, 4, ..] => {
                let mut bytes = Vec::new();
                whole.take(MOST_NESTED_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
                if bytes.len() as u64 > MOST_NESTED_BYTES {
                    return Err(ImportError::at(
                        name,
                        "it is a zip of over 1 GB inside another archive; unzip it yourself",
                    ));
                }
                return self.add_zip(name, Cursor::new(bytes), depth);
            }
            _ if is_tar => return self.add_tar(name, &mut whole, depth),
            // A dark image of CIFAR-10's first class can look like the start of an IDX file.
            [0, 0, 0x08..=0x0E, 1..=4, ..] if records.is_none() || !cifar::is_batch(name) => {
                idx::read(name, &mut whole, spool)?
            }
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(name, &mut whole, spool)?,
            _ if is_bad_download(name, &start) => {
                let what = if start.len() < 4 { "empty or cut short" } else { "a web page, and not data" };
                return Err(ImportError::at(name, format!("it is {what}; fetch the file again")));
            }
            _ if let Some(format) = records => cifar::read(name, &mut whole, format, spool)?,
            [0x80, 2..=5, ..] if is_latest => {
                Contents::Other("it is a pickle, as in CIFAR's Python version, which has a binary version too".into())
            }
            _ if is_latest && class_names::is_named_so(name) && base_name(name).contains(".txt") => {
                Contents::Names(ClassNames::read(name, &mut whole)?)
            }
            _ => {
                check_size(name, bytes, MOST_TABLE_BYTES)?;
                let text = &mut Bounded::new(whole, MOST_TABLE_BYTES);
                table::read(name, &start, text, self.options.label_column.as_deref(), spool)?
            }
        };
        self.keep(name, contents)
    }

    fn keep(&mut self, name: &str, contents: Contents) -> Result<(), ImportError> {
        match contents {
            // torchvision keeps each file both zipped and unzipped.
            Contents::Data(part) if self.has(&part)? => {
                self.skipped.push((name.into(), "it repeats another file".into()))
            }
            Contents::Data(part) => self.parts.push(part),
            Contents::Names(list) => self.lists.push(list),
            Contents::Other(why) => self.skipped.push((name.into(), why)),
        }
        let images: usize = self.parts.iter().filter(|part| part.images.is_some()).map(Part::count).sum();
        if images > self.bounds.limits.images { Err(self.bounds.too_many(name)) } else { Ok(()) }
    }

    fn has(&mut self, part: &Part) -> Result<bool, ImportError> {
        let spool = &mut Spool { scratch: &mut self.scratch, bounds: self.bounds };
        self.parts.iter().try_fold(false, |found, known| Ok(found || known.repeats(part, spool)?))
    }
}

fn check_size(name: &str, bytes: u64, most: u64) -> Result<(), ImportError> {
    if bytes > most { Err(ImportError::at(name, TooLarge(most))) } else { Ok(()) }
}

/// Names a file of an archive, unless it is hidden. As in a folder, those are not the user's: `.git/`, `.ipynb_checkpoints/`.
fn place_in(archive: &str, inner: &str) -> Option<String> {
    let inner = inner.replace('\\', "/");
    let is_hidden = inner.split('/').any(|part| part.starts_with('.') && !matches!(part, "." | ".."));
    (!is_hidden)
        .then(|| format!("{archive}/{}", inner.chars().filter(|c| !c.is_control()).take(200).collect::<String>()))
}

/// Tells whether a file is a zip, and its size. A gzip file ends with its unzipped size, so a huge one is refused unread.
fn measure(file: &mut (impl Read + Seek)) -> io::Result<(bool, u64)> {
    let mut bytes = file.seek(SeekFrom::End(0))?;
    let mut magic = [0; 4];
    let mut trailer = [0; 4];
    if bytes >= 8 {
        file.seek(SeekFrom::End(-4))?;
        file.read_exact(&mut trailer)?;
        file.rewind()?;
        file.read_exact(&mut magic)?;
    }
    file.rewind()?;
    let claimed = u64::from(u32::from_le_bytes(trailer));
    if magic.starts_with(&[0x1F, 0x8B]) && claimed > MOST_TABLE_BYTES {
        // The end of a file that was cut short is noise, so its start must be packed about as tightly as it claims.
        // A large buffer would read far ahead, and make it seem loosely packed.
        let mut decoder = MultiGzDecoder::new(BufReader::with_capacity(512, &mut *file)).take(4 << 20);
        let unzipped = io::copy(&mut decoder, &mut io::sink()).unwrap_or_default();
        if 2 * unzipped * bytes.min(MOST_TABLE_BYTES) >= claimed * file.stream_position()? {
            bytes = bytes.max(claimed);
        }
    }
    file.rewind().map(|()| (magic == *b"PK\x03\x04", bytes))
}

/// Tells whether a download has left an error page or nothing in place of the data.
///
/// A web page under a page's own name is just a stray file, and so is an empty one without a data file's name.
fn is_bad_download(name: &str, start: &[u8]) -> bool {
    let base = base_name(name);
    let text = String::from_utf8_lossy(&start[..start.len().min(512)])
        .trim_start_matches('\u{FEFF}')
        .trim_start()
        .to_lowercase();
    let is_page = ["<!doctype", "<html", "<?xml", "<head", "<body", "<!--"].iter().any(|tag| text.starts_with(tag));
    (is_page || start.len() < 4 && is_named_as_data(&base))
        && !base.starts_with('.')
        && ![".html", ".htm", ".xml", ".rels", ".svg", ".md", ".py"].iter().any(|end| base.ends_with(end))
}

/// This reader fails once more than `most` bytes have come.
struct Bounded<R> {
    stream: R,
    most: u64,
    read: u64,
}

impl<R> Bounded<R> {
    fn new(stream: R, most: u64) -> Self {
        Self { stream, most, read: 0 }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.read += read as u64;
        if self.read > self.most {
            Err(io::Error::new(io::ErrorKind::FileTooLarge, TooLarge(self.most)))
        } else {
            Ok(read)
        }
    }
}
