//! What reading an archive takes: its files' names, and limits on their size.
//!
//! A file's path is only ever a name in a message or a class's name. Nothing is written to it.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::MultiGzDecoder;

use super::bounds::MOST_TABLE_BYTES;
use super::error::{ImportError, TooLarge};

/// An archive may unpack to so many times its size, or to [`FREE_GROWTH_BYTES`] if that is more.
const MOST_GROWTH: u64 = 200;
const FREE_GROWTH_BYTES: u64 = 1_000_000_000;

/// A name is cut to this many characters.
const LONGEST_NAME: usize = 1000;

/// Counts down what one of the user's files, with all archives inside it, may still unpack to.
pub(super) struct Growth(Cell<u64>);

impl Growth {
    pub(super) fn of(archive_bytes: u64) -> Self {
        Self(Cell::new(archive_bytes.saturating_mul(MOST_GROWTH).max(FREE_GROWTH_BYTES)))
    }

    /// Counts what is read from a decompressor.
    pub(super) fn watch(&self, stream: impl Read) -> impl Read {
        Watched(stream, |read| {
            let left = self.0.get().checked_sub(read).ok_or_else(|| {
                let problem = format!(
                    "its archive unpacks to over 1 GB and over {MOST_GROWTH} times its size; unpack it yourself"
                );
                io::Error::new(io::ErrorKind::FileTooLarge, problem)
            });
            left.map(|left| self.0.set(left))
        })
    }
}

/// Returns a reader that fails once more than `most` bytes have come.
pub(super) fn bounded(stream: impl Read, most: u64) -> impl Read {
    let mut total = 0;
    Watched(stream, move |read| {
        total += read;
        if total > most { Err(io::Error::new(io::ErrorKind::FileTooLarge, TooLarge(most))) } else { Ok(()) }
    })
}

/// Has a function check the length of each read.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        (self.1)(read as u64).map(|()| read)
    }
}

/// Reads the rest of a file, of at most `most` bytes, into memory.
pub(super) fn read_whole(name: &str, file: &mut dyn Read, most: u64) -> Result<Vec<u8>, ImportError> {
    let mut bytes = Vec::new();
    bounded(file, most).read_to_end(&mut bytes).map(|_| bytes).map_err(|error| ImportError::from_io(name, error))
}

pub(super) fn check_size(name: &str, bytes: u64, most: u64) -> Result<(), ImportError> {
    if bytes > most { Err(ImportError::at(name, TooLarge(most))) } else { Ok(()) }
}

/// Makes a path fit for messages.
pub(super) fn tidy_path(path: &str) -> String {
    path.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LONGEST_NAME).collect()
}

/// Names a file of an archive, unless it is hidden. As in a folder, those are not the user's: `.git/`, `.ipynb_checkpoints/`.
pub(super) fn place_in(archive: &str, inner: &str) -> Option<String> {
    let parts: Vec<_> = inner.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
    parts.iter().all(|part| !part.starts_with('.')).then(|| format!("{archive}/{}", tidy_path(&parts.join("/"))))
}

/// Says why a file is left out, if it is of a well-known kind that is not read.
pub(super) fn unread_kind(start: &[u8]) -> Option<String> {
    let archives: [(&[u8], _); 5] = [
        (b"7z\xBC\xAF", "7z"),
        (b"Rar!", "RAR"),
        (b"BZh9", "bzip2"),
        (b"\xFD7zXZ", "xz"),
        (b"\x28\xB5\x2F\xFD", "Zstandard"),
    ];
    let arrays: [(&[u8], _); 3] = [(b"\x89HDF", "an HDF5"), (b"MATLAB ", "a MATLAB"), (b"ARROW1", "an Arrow")];
    let find = |kinds: &[(&[u8], &'static str)]| Some(kinds.iter().find(|(mark, _)| start.starts_with(mark))?.1);
    find(&archives)
        .map(|kind| format!("it is packed with {kind}, which is not read; unpack it yourself"))
        .or_else(|| find(&arrays).map(|kind| format!("it is {kind} file, which is not read; save it with numpy.savez")))
}

/// Tells whether a file is a zip, and its size. A gzip file ends with its unzipped size, so a huge one is refused unread.
pub(super) fn measure(file: &mut (impl Read + Seek)) -> io::Result<(bool, u64)> {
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
