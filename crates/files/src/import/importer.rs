//! Takes users' files one at a time: unpacks each, tells its format from its first bytes, and has it read.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use derby_spec::limits;
use flate2::bufread::MultiGzDecoder;

use super::assemble::assemble;
use super::error::{ImportError, MOST_FILE_BYTES};
use super::names::{base_name, is_named_as_data};
use super::options::ImportOptions;
use super::part::{Contents, Part};
use super::summary::Imported;
use super::{idx, npy, table};

/// A zip inside an archive may have this many bytes, since it has to be held in memory.
const MOST_NESTED_BYTES: u64 = 1_000_000_000;

/// One import takes this many files, counting those inside archives.
const MOST_FILES: usize = 1000;

/// A file may be zipped this many times over.
const MOST_WRAPPINGS: usize = 4;

/// This many bytes tell a file's format. They are enough for a title, a header and some rows of a table.
const SNIFFED_BYTES: u64 = 256 << 10;

/// Takes files in any order, and then puts them together.
#[derive(Default)]
pub struct Importer {
    options: ImportOptions,
    parts: Vec<Part>,
    /// These are the names of the files that hold no data, each with the reason.
    skipped: Vec<(String, String)>,
    files: usize,
}

impl Importer {
    /// Makes an importer that has no files yet.
    pub fn new(options: ImportOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Reads one file or archive. `name` is for messages, and may have the folders below the one that the user chose.
    pub fn add(&mut self, name: &str, mut file: impl Read + Seek) -> Result<(), ImportError> {
        let name: String = name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect();
        let (is_zip, bytes) = measure(&mut file).map_err(|error| ImportError::unreadable(&name, error))?;
        match is_zip {
            _ if bytes > MOST_FILE_BYTES => Err(ImportError::too_large(&name)),
            true => self.add_zip(&name, file, 0),
            false => self.add_stream(&name, &mut file, 0),
        }
    }

    /// Puts the files together as one set, with a training part and a test part.
    pub fn finish(self) -> Result<Imported, ImportError> {
        assemble(self.parts, &self.skipped, &self.options)
    }

    fn add_zip(&mut self, name: &str, file: impl Read + Seek, depth: usize) -> Result<(), ImportError> {
        let mut archive = zip::ZipArchive::new(file).map_err(|error| ImportError::unreadable(name, error))?;
        if archive.index_for_name("xl/workbook.xml").is_some() || archive.index_for_name("content.xml").is_some() {
            self.skipped.push((name.into(), "it is a spreadsheet's workbook, which must first be saved as CSV".into()));
            return Ok(());
        }
        for index in 0..archive.len() {
            let inner = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().replace('\\', "/");
            // As in a folder, hidden files are not the user's: `.git/`, `.ipynb_checkpoints/`.
            if inner.split('/').any(|part| part.starts_with('.') && !matches!(part, "." | "..")) {
                continue;
            }
            let place = format!("{name}/{}", inner.chars().filter(|c| !c.is_control()).take(200).collect::<String>());
            let mut entry = archive.by_index(index).map_err(|error| ImportError::still_zipped(&place, error))?;
            if entry.size() > MOST_FILE_BYTES {
                return Err(ImportError::too_large(&place));
            }
            if entry.is_file() {
                self.add_stream(&place, &mut entry, depth + 1)?;
            }
        }
        Ok(())
    }

    fn add_stream(&mut self, name: &str, stream: &mut dyn Read, depth: usize) -> Result<(), ImportError> {
        // macOS puts a twin of each file into a zip, and Office a lock file beside an open one.
        if name.rsplit('/').next().is_some_and(|base| base.starts_with("._") || base.starts_with("~$")) {
            return Ok(());
        }
        self.files += 1;
        if self.files > MOST_FILES {
            return Err(ImportError::at(
                name,
                format!("there are over {MOST_FILES} files; give only the set's IDX, CSV or NumPy files"),
            ));
        }
        let mut start = Vec::new();
        let mut stream = Bounded { stream, left: MOST_FILE_BYTES };
        let unreadable = |error| ImportError::from_io(name, error);
        (&mut stream).take(SNIFFED_BYTES).read_to_end(&mut start).map_err(unreadable)?;
        let mut whole = start.as_slice().chain(stream);
        let contents = match start.as_slice() {
            [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..] if depth >= MOST_WRAPPINGS => {
                return Err(ImportError::at(
                    name,
                    format!("it is zipped more than {MOST_WRAPPINGS} times over; unzip it yourself"),
                ));
            }
            [0x1F, 0x8B, ..] => {
                return self.add_stream(name, &mut MultiGzDecoder::new(BufReader::new(whole)), depth + 1);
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
            [0, 0, 0x08..=0x0E, 1..=4, ..] => idx::read(name, &mut whole)?,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(name, &mut whole)?,
            _ if is_bad_download(name, &start) => {
                let what = if start.len() < 4 { "empty or cut short" } else { "a web page, and not data" };
                return Err(ImportError::at(name, format!("it is {what}; fetch the file again")));
            }
            _ => table::read(name, &start, &mut whole, self.options.label_column.as_deref())?,
        };
        match contents {
            // torchvision keeps each file both zipped and unzipped.
            Contents::Data(part) if self.parts.iter().any(|known| known.repeats(&part)) => {
                self.skipped.push((name.into(), "it repeats another file".into()))
            }
            Contents::Data(part) => self.parts.push(part),
            Contents::Other(why) => self.skipped.push((name.into(), why)),
        }
        let images: usize = self.parts.iter().filter(|part| part.pixels.is_some()).map(Part::count).sum();
        if images > limits::IMAGES { Err(ImportError::too_many(name)) } else { Ok(()) }
    }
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
    if magic.starts_with(&[0x1F, 0x8B]) && claimed > MOST_FILE_BYTES {
        // The end of a file that was cut short is noise, so its start must be packed about as tightly as it claims.
        // A large buffer would read far ahead, and make it seem loosely packed.
        let mut decoder = MultiGzDecoder::new(BufReader::with_capacity(512, &mut *file)).take(4 << 20);
        let unzipped = io::copy(&mut decoder, &mut io::sink()).unwrap_or_default();
        if 2 * unzipped * bytes.min(MOST_FILE_BYTES) >= claimed * file.stream_position()? {
            bytes = claimed;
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

/// This reader fails once more than `left` bytes have come.
struct Bounded<R> {
    stream: R,
    left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.left = self.left.checked_sub(read as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(read)
    }
}
