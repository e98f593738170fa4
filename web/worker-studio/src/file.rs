//! A browser's file as a stream, so that a table of a gigabyte never has to fit in memory.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

/// Each read is a round trip to the browser's main process.
const BUFFER_BYTES: usize = 4 << 20;

#[wasm_bindgen]
extern "C" {
    pub type File;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn name(this: &File) -> String;
    #[wasm_bindgen(method, getter)]
    fn size(this: &File) -> f64;
    #[wasm_bindgen(method, catch)]
    fn read(this: &File, start: f64, end: f64) -> Result<Uint8Array, JsValue>;
}

pub(crate) struct Reader {
    file: File,
    position: u64,
}

impl Reader {
    pub(crate) fn buffered(file: File) -> BufReader<Self> {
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
