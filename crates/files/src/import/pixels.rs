//! Numbers into pixels and labels.

/// Arithmetic in float32 can leave a pixel this far outside its range.
const SLACK: f64 = 0.001;

const MIXED: &str = "some images have pixels from 0 to 1, and others go above 1; use one scale for all";

/// Converts one file's pixels, which go from 0 to 1 or from 0 to 255. Only a value above 1 tells which.
#[derive(Default)]
pub(super) struct Pixels {
    /// The image that is being read.
    image: Vec<u8>,
    /// The number of whole images before the first value above 1.
    images_to_1: usize,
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

    /// Returns how many of the first images were taken to go from 0 to 1, and then turned out not to.
    pub(super) fn scaled_up(&self) -> usize {
        if self.is_to_255 { self.images_to_1 } else { 0 }
    }

    /// Converts one image.
    pub(super) fn image(&mut self, mut values: impl Iterator<Item = Result<f64, String>>) -> Result<&[u8], String> {
        self.image.clear();
        values.try_for_each(|value| self.push(value?))?;
        self.is_to_1 |= self.has_grey && !self.is_above_1;
        self.has_grey = false;
        self.is_above_1 = false;
        self.images_to_1 += usize::from(!self.is_to_255);
        if self.is_to_1 && self.is_to_255 { Err(MIXED.into()) } else { Ok(&self.image) }
    }

    fn push(&mut self, value: f64) -> Result<(), String> {
        if !(-SLACK..=255.0 + SLACK).contains(&value) {
            return Err(format!(
                "a pixel is {value}; use 0 to 255, or 0 to 1, and leave normalising to `data.mean` and `data.std`"
            ));
        }
        self.has_grey |= value > 0.1 && value < 0.9;
        self.is_above_1 |= value > 1.0 + SLACK;
        if self.is_above_1 && !std::mem::replace(&mut self.is_to_255, true) {
            self.image.iter_mut().for_each(|byte| *byte /= 128);
        }
        self.image.push((if self.is_to_255 { value } else { 255.0 * value } + 0.5) as u8);
        Ok(())
    }
}

pub(super) fn label(value: f64, most_classes: usize) -> Result<u32, String> {
    match value.fract() == 0.0 && (0.0..most_classes as f64).contains(&value) {
        true => Ok(value as u32),
        false => Err(format!("the label is {value}; use whole numbers from 0 to {}", most_classes - 1)),
    }
}

/// Reads a table's cell as a number, with a decimal point or a decimal comma.
pub(super) fn number(cell: &[u8]) -> Option<f64> {
    let cell = cell.trim_ascii();
    if (1..=3).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
        return Some(cell.iter().fold(0, |whole, digit| 10 * whole + u16::from(digit - b'0')).into());
    }
    let text = std::str::from_utf8(cell).ok()?.trim().trim_matches('"');
    if text.contains(',') { text.replace(',', ".").parse().ok() } else { text.parse().ok() }
}
