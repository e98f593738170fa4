//! Writes a blob from its start to its end, holding one image at a time.

use std::io::{self, Write};

use derby_spec::Source;
use sha2::{Digest, Sha256};

use super::details::{Details, Moments};
use super::header::Header;

/// Takes the training part's labels and then its images, and the same for the test part.
pub struct SetWriter<'a> {
    header: Header,
    sink: &'a mut dyn Write,
    hash: Sha256,
    written: u64,
    moments: Moments,
}

impl<'a> SetWriter<'a> {
    pub fn new(header: Header, sink: &'a mut dyn Write) -> io::Result<Self> {
        let moments = Moments::new(header.shape.channels);
        let mut writer = Self { header, sink, hash: Sha256::new(), written: 0, moments };
        writer.write(&header.to_bytes()).map(|()| writer)
    }

    pub fn labels(&mut self, labels: &[u32]) -> io::Result<()> {
        let width = self.header.label_bytes();
        self.write(&labels.iter().flat_map(|label| label.to_le_bytes().into_iter().take(width)).collect::<Vec<_>>())
    }

    /// Takes an image as `[channel, row, column]`.
    pub fn image(&mut self, image: &[u8]) -> io::Result<()> {
        if self.written < self.header.labels_at(1) {
            self.moments.add(image);
        }
        self.write(image)
    }

    /// Ends the blob, and returns what a spec needs to name it.
    ///
    /// # Panics
    ///
    /// It panics unless it has had as many labels and images as its header says.
    pub fn finish(mut self, class_names: Vec<String>) -> io::Result<(Source, Details)> {
        let Header { version, size, shape } = self.header;
        assert_eq!(self.written, self.header.samples_end(), "the samples fit the header");
        let details = self.moments.details(class_names);
        if version > 1 {
            self.write(&serde_json::to_vec(&details)?)?;
        }
        self.sink.flush()?;
        let mut source = Source::new(hex::encode(self.hash.finalize()), size);
        source.shape = [shape.channels, shape.rows, shape.columns];
        Ok((source, details))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.written += bytes.len() as u64;
        self.sink.write_all(bytes)
    }
}
