//! A browser's file as a stream, so that a table of a gigabyte never has to fit in memory.

use std::error::Error;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

/// Each read is a round trip to the browser's main process.
const BUFFER_BYTES: usize = 4 << 20;

#[wasm_bindgen]
extern "C" {
    pub type File;
    #[wasm_bindgen(method, getter)]
    pub fn name(this: &File) -> String;
    #[wasm_bindgen(method, getter)]
    fn size(this: &File) -> f64;
    #[wasm_bindgen(method, catch)]
    fn read(this: &File, start: f64, end: f64) -> Result<Uint8Array, JsValue>;
}

/// Reads a file of the browser, from a worker.
pub struct Reader {
    file: File,
    position: u64,
}

impl Reader {
    pub fn buffered(file: File) -> BufReader<Self> {
        BufReader::with_capacity(BUFFER_BYTES.min(file.size() as usize).max(1), Self { file, position: 0 })
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.position as f64 + buffer.len() as f64;
        let bytes = self
            .file
            .read(self.position as f64, end)
            .map_err(|_| io::Error::other("the browser can no longer read it"))?;
        let length = bytes.length() as usize;
        bytes.copy_to(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => (self.file.size() as u64).checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Reads whole files, each of at most this size.
pub fn contents(
    files: impl Iterator<Item = (String, impl Read + Seek)>,
    most_bytes: u64,
) -> Result<Vec<Vec<u8>>, Box<dyn Error>> {
    let read = |(_, mut file): (String, _)| -> Result<Vec<u8>, Box<dyn Error>> {
        let size = Seek::seek(&mut file, SeekFrom::End(0))?;
        if size > most_bytes {
            return Err(format!("it is over the limit of {} MiB", most_bytes >> 20).into());
        }
        let mut bytes = vec![0; size as usize];
        Seek::rewind(&mut file).and_then(|()| Read::read_exact(&mut file, &mut bytes))?;
        Ok(bytes)
    };
    files.map(read).collect()
}
