//! Numbers into pixels and labels.

use derby_dataset::PIXELS;
use derby_spec::limits;

/// Arithmetic in float32 can leave a pixel this far outside its range.
const SLACK: f64 = 0.001;

const MIXED: &str = "some images have pixels from 0 to 1, and others go above 1; use one scale for all";

/// Collects pixels that go from 0 to 1 or from 0 to 255. Only a value above 1 tells which.
#[derive(Default)]
pub(super) struct Pixels {
    pub bytes: Vec<u8>,
    is_to_255: bool,
    /// A whole image had greys between 0 and 1, and nothing above.
    is_to_1: bool,
    /// This and `is_above_1` describe the image that is being read.
    has_grey: bool,
    is_above_1: bool,
}

impl Pixels {
    pub(super) fn is_to_255(&self) -> bool {
        self.is_to_255
    }

    pub(super) fn push(&mut self, value: f64) -> Result<(), String> {
        if !(-SLACK..=255.0 + SLACK).contains(&value) {
            return Err(format!(
                "a pixel is {value}; use 0 to 255, or 0 to 1, and leave normalising to `data.mean` and `data.std`"
            ));
        }
        self.has_grey |= value > 0.1 && value < 0.9;
        self.is_above_1 |= value > 1.0 + SLACK;
        if self.is_above_1 && !std::mem::replace(&mut self.is_to_255, true) {
            self.bytes.iter_mut().for_each(|byte| *byte /= 128);
        }
        self.bytes.push((if self.is_to_255 { value } else { 255.0 * value } + 0.5) as u8);
        if self.bytes.len().is_multiple_of(PIXELS) {
            self.is_to_1 |= self.has_grey && !self.is_above_1;
            self.has_grey = false;
            self.is_above_1 = false;
        }
        if self.is_to_1 && self.is_to_255 { Err(MIXED.into()) } else { Ok(()) }
    }
}

pub(super) fn label(value: f64) -> Result<u8, String> {
    match value.fract() == 0.0 && (0.0..limits::CLASSES as f64).contains(&value) {
        true => Ok(value as u8),
        false => Err(format!("the label is {value}; use whole numbers from 0 to {}", limits::CLASSES - 1)),
    }
}
