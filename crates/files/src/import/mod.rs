//! A data set from users' files. Their bytes say what each is; names only tell training from test.

mod arrays;
mod assemble;
mod pixels;
mod table;

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use derby_spec::{Source, limits};
use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

/// Of one file, zipped or unzipped. EMNIST's largest CSV has 1.4 GB.
const MOST_BYTES: u64 = 2_000_000_000;

/// Of a zip inside an archive, which has to be held in memory.
const MOST_NESTED_BYTES: u64 = 1_000_000_000;

/// With those inside archives.
const MOST_FILES: usize = 1000;

const MOST_WRAPPINGS: usize = 4;

/// Enough for a title, a header and some rows of a table.
const SNIFFED_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Rows and columns are swapped, as in EMNIST.
    pub transpose: bool,
    /// The first class is 1, as in EMNIST's letters.
    pub labels_from_one: bool,
    /// A table's label column: its heading, or its number from 1.
    pub label_column: Option<String>,
}

/// Names the file, the row where there is one, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

impl ImportError {
    fn at(place: &str, problem: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {problem}"))
    }

    fn unreadable(place: &str, error: impl std::fmt::Display) -> Self {
        Self::at(place, format!("it is damaged or cut short ({error}); fetch it again"))
    }

    fn still_zipped(place: &str, error: impl std::fmt::Display) -> Self {
        Self::at(place, format!("it cannot be unzipped here ({error}); unzip it yourself, and give its files"))
    }

    fn too_large(name: &str) -> Self {
        Self::at(
            name,
            format!("it is over the limit of {} GB, unzipped; use a part of the set", MOST_BYTES / 1_000_000_000),
        )
    }

    fn too_many(place: &str) -> Self {
        Self::at(place, format!("this takes the set over the limit of {} images; use a part of it", limits::IMAGES))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    #[serde(flatten)]
    pub source: Source,
    /// Training and test samples of each class.
    pub class_counts: Vec<[usize; 2]>,
    /// Where the highest label first stands, for a message about the number of classes.
    pub highest_label: String,
    /// What was read from where, and what was left out.
    pub notes: Vec<String>,
}

#[non_exhaustive]
pub struct Imported {
    pub summary: Summary,
    /// The bytes of a [`Pack`](derby_dataset::Pack).
    pub pack: Vec<u8>,
}

/// What one file held. A table has both.
#[derive(Default)]
struct Part {
    name: String,
    pixels: Option<Vec<u8>>,
    labels: Option<Vec<u8>>,
    /// Of a table: each sample's line.
    rows: Vec<u32>,
}

/// Takes files in any order, and then puts them together.
#[derive(Default)]
pub struct Importer {
    options: ImportOptions,
    parts: Vec<Part>,
    /// Files that hold no data, each with why.
    skipped: Vec<(String, String)>,
    files: usize,
}

impl Importer {
    pub fn new(options: ImportOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// `name` is for messages, and may have the folders below the one that the user chose.
    pub fn add(&mut self, name: &str, mut file: impl Read + Seek) -> Result<(), ImportError> {
        let name: String = name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect();
        let (is_zip, bytes) = measure(&mut file).map_err(|error| ImportError::unreadable(&name, error))?;
        match is_zip {
            _ if bytes > MOST_BYTES => Err(ImportError::too_large(&name)),
            true => self.add_zip(&name, file, 0),
            false => self.add_stream(&name, &mut file, 0),
        }
    }

    pub fn finish(self) -> Result<Imported, ImportError> {
        assemble::assemble(self)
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
            if entry.size() > MOST_BYTES {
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
        let (mut start, mut stream) = (Vec::new(), Bounded { stream, left: MOST_BYTES });
        let unreadable = |error| read_error(name, error);
        (&mut stream).take(SNIFFED_BYTES).read_to_end(&mut start).map_err(unreadable)?;
        let mut whole = start.as_slice().chain(stream);
        let found = match start.as_slice() {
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
            [0, 0, 0x08..=0x0E, 1..=4, ..] => arrays::read_idx(name, &mut whole)?,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => arrays::read_npy(name, &mut whole)?,
            _ if is_bad_download(name, &start) => {
                let what = if start.len() < 4 { "empty or cut short" } else { "a web page, and not data" };
                return Err(ImportError::at(name, format!("it is {what}; fetch the file again")));
            }
            _ => table::read(name, &start, &mut whole, self.options.label_column.as_deref())?,
        };
        match found {
            // torchvision keeps each file both zipped and unzipped.
            Ok(part) if self.parts.iter().any(|known| known.repeats(&part)) => {
                self.skipped.push((name.into(), "it repeats another file".into()))
            }
            Ok(part) => self.parts.push(part),
            Err(why) => self.skipped.push((name.into(), why)),
        }
        let images: usize = self.parts.iter().filter(|part| part.pixels.is_some()).map(Part::count).sum();
        if images > limits::IMAGES { Err(ImportError::too_many(name)) } else { Ok(()) }
    }
}

impl Part {
    fn count(&self) -> usize {
        self.labels
            .as_ref()
            .map(Vec::len)
            .or(self.pixels.as_ref().map(|pixels| pixels.len() / derby_dataset::PIXELS))
            .unwrap_or_default()
    }

    /// A small set can have the same labels in both of its parts.
    fn repeats(&self, other: &Self) -> bool {
        let roles = [self, other].map(|part| assemble::is_test(&part.name));
        self.pixels == other.pixels
            && self.labels == other.labels
            && !matches!(roles, [Some(ours), Some(theirs)] if ours != theirs)
    }
}

/// What a file's reader gives: its data, or why it is no data file at all.
type Found = Result<Result<Part, String>, ImportError>;

/// Whether a file is a zip, and its size. A gzip file ends with its unzipped size, so a huge one is refused unread.
fn measure(file: &mut (impl Read + Seek)) -> io::Result<(bool, u64)> {
    let (mut bytes, mut magic, mut trailer) = (file.seek(SeekFrom::End(0))?, [0; 4], [0; 4]);
    if bytes >= 8 {
        file.seek(SeekFrom::End(-4))?;
        file.read_exact(&mut trailer)?;
        file.rewind()?;
        file.read_exact(&mut magic)?;
    }
    file.rewind()?;
    let claimed = u64::from(u32::from_le_bytes(trailer));
    if magic.starts_with(&[0x1F, 0x8B]) && claimed > MOST_BYTES {
        // The end of a file that was cut short is noise, so its start must be packed about as tightly as it claims.
        // A large buffer would read far ahead, and make it seem loosely packed.
        let mut decoder = MultiGzDecoder::new(BufReader::with_capacity(512, &mut *file)).take(4 << 20);
        let unzipped = io::copy(&mut decoder, &mut io::sink()).unwrap_or_default();
        if 2 * unzipped * bytes.min(MOST_BYTES) >= claimed * file.stream_position()? {
            bytes = claimed;
        }
    }
    file.rewind().map(|()| (magic == *b"PK\x03\x04", bytes))
}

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

fn is_named_as_data(base: &str) -> bool {
    [".csv", ".tsv", ".npy", ".npz", ".gz", ".zip", "ubyte"].iter().any(|mark| base.contains(mark))
}

/// Without its folders, in lower case.
fn base_name(name: &str) -> String {
    name.rsplit('/').next().unwrap_or_default().to_lowercase()
}

fn read_error(place: &str, error: io::Error) -> ImportError {
    match error.kind() {
        io::ErrorKind::FileTooLarge => ImportError::too_large(place),
        io::ErrorKind::Unsupported => ImportError::still_zipped(place, error),
        io::ErrorKind::UnexpectedEof => ImportError::at(place, "it is cut short; fetch it again"),
        _ => ImportError::unreadable(place, error),
    }
}

/// Fails once more than `left` bytes have come.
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
