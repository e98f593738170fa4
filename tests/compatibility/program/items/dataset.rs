//! The public items of `derby_dataset`.

use std::error::Error;
use std::fmt::Debug;
use std::io;
use std::ops::Range;

use derby_dataset::{DataError, Dataset, Pack, Samples};
use derby_spec::{DataSize, Plan};

use crate::checks::AutoTraits;

constant!(derby_dataset::PIXELS: usize);
constant!(derby_dataset::BUILT_IN: &[(&str, DataSize)]);

implements!(Pack<'_>: AutoTraits, Copy);
functions!(Pack {
    fn encode(train: &Samples, test: &Samples, classes: usize) -> Vec<u8>;
    fn read<'a>(bytes: &'a [u8]) -> Result<Pack<'a>, DataError>;
    fn size(this: Pack<'_>) -> DataSize;
    fn test(this: Pack<'_>, limit: usize) -> Samples;
    fn for_plan(this: Pack<'_>, plan: &Plan) -> Result<Dataset, DataError>;
});

implements!(Samples: AutoTraits, Clone, Debug, Default, Eq);
functions!(Samples {
    fn from_idx(images: &[u8], labels: &[u8], limit: usize) -> Result<Samples, DataError>;
    fn from_pieces(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Samples, DataError>;
    fn piece(this: &Samples, range: Range<usize>) -> Vec<u8>;
    fn new(pixels: Vec<u8>, labels: Vec<u8>) -> Option<Samples>;
    fn len(this: &Samples) -> usize;
    fn is_empty(this: &Samples) -> bool;
    fn images(this: &Samples) -> &[[u8; 784]];
    fn labels(this: &Samples) -> &[u8];
    fn push(this: &mut Samples, image: &[u8; 784], label: u8);
    fn truncate(this: &mut Samples, count: usize);
});

variants!(DataError {
    NotIdx(&'static str), NotPack, ImageSize { rows: usize, columns: usize },
    Damaged { what: &'static str, cause: io::Error }, CountsDiffer { images: usize, labels: usize },
    TooFew { part: &'static str, needed: usize, found: usize },
    Label { part: &'static str, sample: usize, label: u8, classes: usize }, ..
});
implements!(DataError: Send, Sync, Unpin, Error);

implements!(Dataset: AutoTraits, Debug, Eq);
functions!(Dataset {
    fn for_plan(plan: &Plan, train: Samples, test: Samples) -> Result<Dataset, DataError>;
    fn synthetic(plan: &Plan) -> Dataset;
    fn train(this: &Dataset) -> &Samples;
    fn test(this: &Dataset) -> &Samples;
    fn digest(this: &Dataset) -> String;
});
