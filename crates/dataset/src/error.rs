/// A `DataError` says why bytes could not be used as data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    #[error("the {0} are not in IDX format; check that this is the right file, and not a saved error page")]
    NotIdx(&'static str),
    #[error("this is no data set that this version has stored; add the set again")]
    NotPack,
    #[error("the images are {rows}×{columns}; use a set of 28×28 images")]
    ImageSize { rows: usize, columns: usize },
    #[error("the {what} are damaged or cut short ({cause}); fetch the file again")]
    Damaged { what: &'static str, cause: std::io::Error },
    #[error("there are {images} images and {labels} labels; use files that belong together")]
    CountsDiffer { images: usize, labels: usize },
    #[error("the run needs {needed} {part} samples, and there are {found}; fetch the data again")]
    TooFew { part: &'static str, needed: usize, found: usize },
    #[error("{part} sample {sample} has label {label}; use labels from 0 to {}", classes - 1)]
    Label { part: &'static str, sample: usize, label: u8, classes: usize },
    #[error("the data set is stored in version {0} of its format, which this build does not read; upgrade Digit Derby")]
    NewerPack(u32),
    #[error("the data set is not the one that the spec describes: {0}; choose the set again")]
    OtherSet(String),
    #[error("there is no room in memory for {} MB of images; use fewer, with `data.train_limit`", .0 / 1_000_000)]
    TooLarge(u64),
}
