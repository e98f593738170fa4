//! The binary files of CIFAR-10 and CIFAR-100: no header, and for each image its label and then three planes of 32×32.

use std::io::Read;

use super::error::ImportError;
use super::labels::Labels;
use super::layout::Layout;
use super::names::base_name;
use super::part::{Batch, Contents, Form, Part};
use super::spool::Spool;

const IMAGE_BYTES: usize = 3 * 32 * 32;

/// Says how many classes each byte before an image tells apart. The last of those bytes is the label.
#[derive(Clone, Copy)]
pub(super) struct Format(&'static [u8]);

const CIFAR_10: Format = Format(&[10]);
const CIFAR_100: Format = Format(&[20, 100]);

impl Format {
    /// Tells the format from a file's name and its first bytes, which may be all of them.
    pub(super) fn of(name: &str, start: &[u8], is_whole: bool) -> Option<Self> {
        let base = base_name(name);
        if !base.contains(".bin") || !["batch", "train", "test", "cifar"].iter().any(|word| base.contains(word)) {
            return None;
        }
        if is_batch(name) {
            return Some(CIFAR_10);
        }
        let has_labels = |format: &Self| {
            start.len() >= format.record_bytes() && start.chunks(format.record_bytes()).all(|at| format.is_sound(at))
        };
        let is_ragged = |format: &Self| is_whole && !start.len().is_multiple_of(format.record_bytes());
        [CIFAR_100, CIFAR_10].into_iter().filter(has_labels).min_by_key(is_ragged)
    }

    fn record_bytes(self) -> usize {
        self.0.len() + IMAGE_BYTES
    }

    fn is_sound(self, record: &[u8]) -> bool {
        record.iter().zip(self.0).all(|(label, classes)| label < classes)
    }
}

/// Tells whether a file has the name of one of CIFAR-10's six.
pub(super) fn is_batch(name: &str) -> bool {
    ["data_batch", "test_batch"].iter().any(|stem| base_name(name).starts_with(stem))
}

pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    format: Format,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let mut images = spool.begin(name, Layout::planar(3, 32, 32), 0)?;
    let mut labels = Vec::new();
    let mut record = Vec::new();
    for index in 1.. {
        let place = || format!("{name}, image {index}");
        record.clear();
        let read = file.take(format.record_bytes() as u64).read_to_end(&mut record);
        match read.map_err(|error| ImportError::from_io(&place(), error))? {
            0 if index > 1 => break,
            bytes if bytes < format.record_bytes() => {
                return Err(ImportError::at(&place(), "it is cut short; fetch it again"));
            }
            _ if !format.is_sound(&record) => {
                return Err(ImportError::at(&place(), "its label is none of CIFAR's; fetch the binary version again"));
            }
            _ => {}
        }
        let (label, image) = record.split_at(format.0.len());
        labels.extend(label.last().copied().map(u32::from));
        spool.push(&mut images, image, place)?;
    }
    let part = Part::new(name, Form::Cifar, Some(images), Some(Labels::numbers(labels)));
    Ok(Contents::Data(Part { batch: training_batch(name), ..part }))
}

/// Returns a file's place among CIFAR-10's training batches, if it is one.
pub(super) fn training_batch(name: &str) -> Option<Batch> {
    let base = base_name(name);
    let mut numbers = base.strip_prefix("data_batch")?.split(|c: char| !c.is_ascii_digit());
    Some(Batch { series: String::new(), number: numbers.find_map(|digits| digits.parse().ok()).unwrap_or_default() })
}
