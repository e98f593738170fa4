//! The numbers of an IDX or NumPy file, once its header has given their type and shape.

use std::io::{self, Read};

use super::error::ImportError;
use super::layout::Layout;
use super::part::{Contents, Part};
use super::pixels::{self, Pixels};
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
    fn read(self, bytes: &[u8]) -> f64 {
        let join = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, join) } else { bytes.iter().rev().fold(0, join) };
        let spare = 64 - 8 * self.bytes;
        match self.kind {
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

/// Reads the numbers after the header. The shape tells images from labels.
pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    number: NumberType,
    shape: &[u64],
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let Some((&count, sides)) = shape.split_first() else {
        return Ok(Contents::Other("it holds a single number".into()));
    };
    let bounds = spool.bounds;
    let layout = sides.iter().any(|&side| side != 1).then(|| Layout::of(sides, bounds.is_latest()));
    let layout = layout.transpose().map_err(|cure| {
        let sides = sides.iter().map(u64::to_string).collect::<Vec<_>>().join("×");
        ImportError::at(name, format!("its items are {sides}; {cure}"))
    })?;
    let (noun, values) = layout.map_or(("label", 1), |layout| ("image", layout.shape.size()));
    let whole = format!("{name}, with {count} {noun}s");
    if count > bounds.limits.images as u64 {
        return Err(bounds.too_many(&whole));
    }
    let mut images = layout.map(|layout| spool.begin(&whole, layout, count)).transpose()?;
    let mut file = io::BufReader::with_capacity(1 << 16, file);
    let mut item = vec![0; values * number.bytes];
    let mut pixels = Pixels::default();
    let mut labels = Vec::new();
    for index in 1..=count {
        let place = || format!("{name}, {noun} {index} of {count}");
        let refuse = |problem| ImportError::at(&place(), problem);
        file.read_exact(&mut item).map_err(|error| ImportError::from_io(&place(), error))?;
        match (&mut images, number.kind, number.bytes) {
            (None, ..) => labels.push(pixels::label(number.read(&item), bounds.limits.classes).map_err(refuse)?),
            (Some(images), NumberKind::Unsigned, 1) if pixels.is_to_255() => spool.push(images, &item, place)?,
            (Some(images), ..) => {
                let values = item.chunks_exact(number.bytes).map(|bytes| Ok(number.read(bytes)));
                spool.push(images, pixels.image(values).map_err(refuse)?, place)?;
                images.scaled_up = pixels.scaled_up();
            }
        }
    }
    // gzip and zip compare their checksums only when a read reaches the end.
    if io::copy(&mut file.take(values as u64), &mut io::sink()).map_err(|error| ImportError::from_io(name, error))?
        == values as u64
    {
        return Err(ImportError::at(
            name,
            format!("it goes on after the {count} {noun}s that its header names; fetch it again"),
        ));
    }
    Ok(Contents::Data(Part::new(name, images, images.is_none().then_some(labels))))
}
