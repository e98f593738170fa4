//! The numbers of an IDX or NumPy file, once its header has given their type and shape.

use std::io::{self, Read};

use super::bounds::MOST_HELD_BYTES;
use super::error::ImportError;
use super::fortran::InCOrder;
use super::label_rows::{self, LabelRows};
use super::layout::Layout;
use super::names::is_named_as_labels;
use super::part::{Contents, Form, Part};
use super::pixels::Pixels;
use super::spool::Spool;

#[derive(Clone, Copy)]
pub(super) enum NumberKind {
    Unsigned,
    Signed,
    Float,
}

/// Says how each number of an array is stored.
#[derive(Clone, Copy)]
pub(super) struct NumberType {
    pub kind: NumberKind,
    pub bytes: usize,
    pub is_big_endian: bool,
}

impl NumberType {
    /// Takes NumPy's letter for a kind of number.
    pub(super) fn of_numpy(letter: char, bytes: usize, is_big_endian: bool) -> Option<Self> {
        let kind = match (letter, bytes) {
            ('b' | 'u', 1 | 2 | 4 | 8) => NumberKind::Unsigned,
            ('i', 1 | 2 | 4 | 8) => NumberKind::Signed,
            ('f', 2 | 4 | 8) => NumberKind::Float,
            _ => return None,
        };
        Some(Self { kind, bytes, is_big_endian })
    }

    fn read(self, bytes: &[u8]) -> f64 {
        let join = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, join) } else { bytes.iter().rev().fold(0, join) };
        let spare = 64 - 8 * self.bytes;
        match self.kind {
            NumberKind::Float if self.bytes == 2 => half::f16::from_bits(bits as u16).into(),
            NumberKind::Float if self.bytes == 4 => f32::from_bits(bits as u32).into(),
            NumberKind::Float => f64::from_bits(bits),
            NumberKind::Signed => ((bits << spare) as i64 >> spare) as f64,
            NumberKind::Unsigned => bits as f64,
        }
    }
}

/// Fills `bytes` with the next piece of a file's header.
pub(super) fn read_header(name: &str, file: &mut dyn Read, bytes: &mut [u8]) -> Result<(), ImportError> {
    file.read_exact(bytes).map_err(|error| ImportError::from_io(&format!("{name}, header"), error))
}

/// Describes an array, as its file's header does.
pub(super) struct Array<'a> {
    pub name: &'a str,
    pub form: Form,
    pub number: NumberType,
    pub shape: &'a [u64],
    pub is_in_fortran_order: bool,
}

impl Array<'_> {
    /// Reads the numbers after the header. The shape tells images from labels.
    pub(super) fn read(
        &self,
        file: &mut dyn Read,
        label_column: Option<&str>,
        spool: &mut Spool,
    ) -> Result<Contents, ImportError> {
        let Self { name, number, .. } = *self;
        let Some((&count, sides)) = self.shape.split_first() else {
            return Ok(Contents::Other("it holds a single number".into()));
        };
        let bounds = spool.bounds;
        let no_image = |cure| {
            let sides = sides.iter().map(u64::to_string).collect::<Vec<_>>().join("×");
            ImportError::at(name, format!("its items are {sides}; {cure}"))
        };
        // A row that is no image may be a label. It is then refused as an image if it turns out to be none.
        let (layout, values, refusal) = match (Layout::of(sides, bounds.is_latest()), sides) {
            _ if sides.iter().all(|&side| side == 1) => (None, 1, None),
            (Ok(layout), _) => (Some(layout), layout.shape.size(), None),
            (Err(cure), &[width]) if (2..=bounds.limits.classes as u64).contains(&width) => {
                (None, width as usize, Some(no_image(cure)).filter(|_| width as usize > label_rows::MOST_COLUMNS))
            }
            (Err(cure), _) => return Err(no_image(cure)),
        };
        let noun = if layout.is_some() { "image" } else { "label" };
        let whole = format!("{name}, with {count} {noun}s");
        if count > bounds.limits.images as u64 {
            return Err(bounds.too_many(&whole));
        }
        let mut images = layout.map(|layout| spool.begin(&whole, layout, count)).transpose()?;
        let mut file = io::BufReader::with_capacity(1 << 16, file);
        let mut item = vec![0; values * number.bytes];
        let held = (self.is_in_fortran_order && values > 1).then(|| hold(name, &mut file, count * item.len() as u64));
        let held = held.transpose()?;
        let mut turned = held.as_ref().map(|bytes| InCOrder::new(bytes, number.bytes, count as usize, sides));
        let mut pixels = Pixels::default();
        let mut labels = LabelRows::new(values, label_column);
        let mut row = Vec::new();
        for index in 1..=count {
            let place = || format!("{name}, {noun} {index} of {count}");
            let read = match &mut turned {
                Some(turned) => turned.read_exact(&mut item),
                None => file.read_exact(&mut item),
            };
            read.map_err(|error| ImportError::from_io(&place(), error))?;
            let numbers = item.chunks_exact(number.bytes).map(|bytes| number.read(bytes));
            match (&mut images, number.kind, number.bytes) {
                (None, ..) => {
                    row.clear();
                    row.extend(numbers);
                    let is_one_hot = labels.push(&row);
                    if let Some(refusal) = refusal.as_ref().filter(|_| !is_one_hot && !is_named_as_labels(name)) {
                        return Err(refusal.clone());
                    }
                }
                (Some(images), NumberKind::Unsigned, 1) if pixels.is_to_255() => spool.push(images, &item, place)?,
                (Some(images), ..) => {
                    let image = pixels.image(numbers.map(Ok)).map_err(|problem| ImportError::at(&place(), problem))?;
                    spool.push(images, image, place)?;
                    images.scaled_up = pixels.scaled_up();
                }
            }
        }
        // gzip and zip compare their checksums only when a read reaches the end.
        let rest = io::copy(&mut file.take(values as u64), &mut io::sink());
        if rest.map_err(|error| ImportError::from_io(name, error))? == values as u64 {
            let problem = format!("it goes on after the {count} {noun}s that its header names; fetch it again");
            return Err(ImportError::at(name, problem));
        }
        let labels = images.is_none().then(|| labels.finish(name, bounds.limits.classes));
        let (labels, note) = labels.transpose()?.unzip();
        Ok(Contents::Data(Part { note: note.flatten(), ..Part::new(name, self.form, images, labels) }))
    }
}

/// Reads a whole array into memory, because each of its items is spread over all of it.
fn hold(name: &str, file: &mut dyn Read, length: u64) -> Result<Vec<u8>, ImportError> {
    if length > MOST_HELD_BYTES {
        return Err(ImportError::at(name, "it is over 1 GB and in Fortran order; save numpy.ascontiguousarray of it"));
    }
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes).map_err(|error| ImportError::from_io(name, error))?;
    match bytes.len() as u64 == length {
        true => Ok(bytes),
        false => Err(ImportError::from_io(name, io::ErrorKind::UnexpectedEof.into())),
    }
}
