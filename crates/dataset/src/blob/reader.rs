//! Reads from a blob of any version just what is asked for.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;

use derby_spec::Plan;

use super::details::{Details, Moments};
use super::header::Header;
use crate::dataset::Dataset;
use crate::error::DataError;
use crate::images::Images;
use crate::samples::Samples;
use crate::store::ImageStore;

const PARTS: [&str; 2] = ["training", "test"];

/// This is room for the longest name of each of the most classes.
const MOST_DETAILS_BYTES: u64 = 32 << 20;

/// A class's numbers of training and test samples, and some of its images.
type ClassExamples = ([usize; 2], Vec<u8>);

/// A `SetReader` reads a data set's blob. Whoever opens it has checked it against its digest.
pub struct SetReader<R> {
    header: Header,
    blob: R,
}

impl<'a> SetReader<Cursor<&'a [u8]>> {
    pub fn of(bytes: &'a [u8]) -> Result<Self, DataError> {
        Self::open(Cursor::new(bytes))
    }
}

impl<R: Read + Seek> SetReader<R> {
    pub fn open(mut blob: R) -> Result<Self, DataError> {
        let length = blob.seek(SeekFrom::End(0)).map_err(damaged)?;
        blob.rewind().map_err(damaged)?;
        let header = Header::read(&mut blob)?;
        let details_bytes = if header.version == 1 { 0..=0 } else { 1..=MOST_DETAILS_BYTES };
        let is_whole = length.checked_sub(header.samples_end()).is_some_and(|rest| details_bytes.contains(&rest));
        is_whole.then_some(Self { header, blob }).ok_or(DataError::NotPack)
    }

    pub fn header(&self) -> Header {
        self.header
    }

    /// Returns the statistics and the classes' names. A version 1 blob has no names, and its statistics are counted anew.
    pub fn details(&mut self) -> Result<Details, DataError> {
        let Header { version, size, shape } = self.header;
        if version == 1 {
            let mut moments = Moments::new(shape.channels);
            let mut image = vec![0; shape.size()];
            self.blob.seek(SeekFrom::Start(self.header.pixels_at(0))).map_err(damaged)?;
            for _ in 0..size.train {
                self.blob.read_exact(&mut image).map_err(damaged)?;
                moments.add(&image);
            }
            return Ok(moments.details(Vec::new()));
        }
        let mut json = Vec::new();
        self.blob.seek(SeekFrom::Start(self.header.samples_end())).map_err(damaged)?;
        self.blob.read_to_end(&mut json).map_err(damaged)?;
        let fits = |details: &Details| {
            [details.mean.len(), details.std.len()] == [shape.channels; 2]
                && [0, size.classes].contains(&details.class_names.len())
        };
        serde_json::from_slice(&json).ok().filter(fits).ok_or(DataError::NotPack)
    }

    /// Returns the first `limit` training samples.
    pub fn train(&mut self, limit: usize) -> Result<Images, DataError> {
        self.images(0, limit, self.header.size.classes)
    }

    /// Returns the first `limit` test samples.
    pub fn test(&mut self, limit: usize) -> Result<Images, DataError> {
        self.images(1, limit, self.header.size.classes)
    }

    /// Counts the training and the test samples of each of the first `classes` classes, and returns with those counts
    /// its first `most` training images, end to end.
    #[doc(hidden)]
    pub fn examples(&mut self, classes: usize, most: usize) -> Result<Vec<ClassExamples>, DataError> {
        let Header { size, shape, .. } = self.header;
        let mut found = vec![([0; 2], Vec::new()); classes.min(size.classes)];
        for label in self.labels(1, size.test, size.classes)? {
            found.get_mut(label as usize).into_iter().for_each(|(counts, _)| counts[1] += 1);
        }
        let mut image = vec![0; shape.size()];
        let mut next = 0;
        // The images follow the labels. Short steps forward keep what a buffer holds.
        for (sample, label) in self.labels(0, size.train, size.classes)?.into_iter().enumerate() {
            let Some(([count, _], images)) = found.get_mut(label as usize) else { continue };
            *count += 1;
            if *count <= most {
                let skipped = (sample - next) as i64 * shape.size() as i64;
                self.blob.seek_relative(skipped).and_then(|()| self.blob.read_exact(&mut image)).map_err(damaged)?;
                images.extend(&image);
                next = sample + 1;
            }
        }
        Ok(found)
    }

    /// Reads the samples that a plan uses into memory.
    pub fn for_plan(&mut self, plan: &Plan) -> Result<Dataset, DataError> {
        let (digest, [train, test]) = self.check(plan)?;
        if self.header.version == 1 {
            return Dataset::for_plan(plan, self.samples(0, train)?, self.samples(1, test)?);
        }
        let classes = plan.data().classes;
        Ok(Dataset::of_blob(digest, [self.images(0, train, classes)?, self.images(1, test, classes)?]))
    }

    /// Reads only the labels. `open` gives a part's store, from the place in the blob at which its images start.
    ///
    /// A version 1 set is read into memory all the same, since its digest needs every pixel.
    pub fn for_plan_outside(
        &mut self,
        plan: &Plan,
        open: impl Fn(u64) -> Arc<dyn ImageStore>,
    ) -> Result<Dataset, DataError> {
        if self.header.version == 1 {
            return self.for_plan(plan);
        }
        let (digest, counts) = self.check(plan)?;
        let mut part = |part: usize| {
            let labels = self.labels(part, counts[part], plan.data().classes)?;
            Ok(Images::outside(self.header.shape, open(self.header.pixels_at(part)), labels))
        };
        Ok(Dataset::of_blob(digest, [part(0)?, part(1)?]))
    }

    /// Returns the digest that the plan has for the blob, and how many samples of each part it uses.
    fn check<'p>(&self, plan: &'p Plan) -> Result<(&'p str, [usize; 2]), DataError> {
        let source = plan.spec().source().ok_or_else(|| DataError::OtherSet("the spec has no `source`".into()))?;
        let [own, wanted] = [self.header.shape, plan.spec().image_shape()];
        if own != wanted {
            return Err(DataError::OtherSet(format!("its images are {own}, and not {wanted}")));
        }
        let counts = [plan.data().train, plan.data().test];
        for ((part, needed), found) in PARTS.into_iter().zip(counts).zip(self.header.counts()) {
            if found < needed {
                return Err(DataError::TooFew { part, needed, found });
            }
        }
        Ok((&source.digest, counts))
    }

    fn images(&mut self, part: usize, limit: usize, classes: usize) -> Result<Images, DataError> {
        let count = limit.min(self.header.counts()[part]);
        let labels = self.labels(part, count, classes)?;
        Images::new(self.header.shape, self.pixels(part, count)?, labels).ok_or(DataError::NotPack)
    }

    fn samples(&mut self, part: usize, count: usize) -> Result<Samples, DataError> {
        let labels = self.bytes(self.header.labels_at(part), count as u64)?;
        Ok(Samples { labels, pixels: self.pixels(part, count)? })
    }

    fn labels(&mut self, part: usize, count: usize, classes: usize) -> Result<Vec<u32>, DataError> {
        let width = self.header.label_bytes();
        let bytes = self.bytes(self.header.labels_at(part), (count * width) as u64)?;
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |label, &byte| label << 8 | u32::from(byte));
        let labels: Vec<_> = bytes.chunks_exact(width).map(number).collect();
        match labels.iter().position(|&label| label as usize >= classes) {
            None => Ok(labels),
            Some(sample) => Err(DataError::OtherSet(format!(
                "{} sample {sample} has label {}, and there are {classes} classes",
                PARTS[part], labels[sample]
            ))),
        }
    }

    fn pixels(&mut self, part: usize, count: usize) -> Result<Vec<u8>, DataError> {
        self.bytes(self.header.pixels_at(part), count as u64 * self.header.shape.size() as u64)
    }

    fn bytes(&mut self, first: u64, count: u64) -> Result<Vec<u8>, DataError> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(count.try_into().unwrap_or(usize::MAX)).map_err(|_| DataError::TooLarge(count))?;
        bytes.resize(count as usize, 0);
        self.blob.seek(SeekFrom::Start(first)).and_then(|_| self.blob.read_exact(&mut bytes)).map_err(damaged)?;
        Ok(bytes)
    }
}

fn damaged(cause: io::Error) -> DataError {
    DataError::Damaged { what: "data set's bytes", cause }
}
