//! The public items of `derby_files`.

use std::error::Error;
use std::fmt::Debug;
use std::io::{Read, Seek};

use derby_files::weights::{self, WeightsError};
use derby_files::{ImportError, ImportOptions, Imported, Importer, Summary};
use derby_spec::{Plan, Source, Spec, Weights};

use crate::checks::{AutoTraits, Serde};

constant!(derby_files::weights::MOST_BYTES: u64);

functions!(weights {
    fn encode(plan: &Plan, weights: &Weights) -> Vec<u8>;
    fn spec_of(bytes: &[u8]) -> Option<Spec>;
    fn decode(spec: &Spec, bytes: &[u8]) -> Result<Weights, WeightsError>;
});

implements!(ImportError: AutoTraits, Clone, Eq, Error);

fields!(ImportOptions { transpose: bool, labels_from_one: bool, label_column: Option<String>, .. });
implements!(ImportOptions: AutoTraits, Clone, Debug, Default, Eq, Serde);

fields!(Imported { summary: Summary, pack: Vec<u8>, .. });
implements!(Imported: AutoTraits);

implements!(Importer: AutoTraits, Default);
functions!(Importer {
    fn new(options: ImportOptions) -> Importer;
    fn add(this: &mut Importer, name: &str, file: impl Read + Seek) -> Result<(), ImportError>;
    fn finish(this: Importer) -> Result<Imported, ImportError>;
});

fields!(Summary { source: Source, class_counts: Vec<[usize; 2]>, highest_label: String, notes: Vec<String>, .. });
implements!(Summary: AutoTraits, Clone, Debug, Eq, Serde);

implements!(WeightsError: AutoTraits, Error);
