//! The numbers of an IDX or NumPy file, once its header has given their type and shape.

use std::io::{self, Read};

use derby_dataset::PIXELS;
use derby_spec::limits;

use super::error::ImportError;
use super::part::{Contents, Part};
use super::pixels::{self, Pixels};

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
) -> Result<Contents, ImportError> {
    let Some((&count, sides)) = shape.split_first() else {
        return Ok(Contents::Other("it holds a single number".into()));
    };
    let (noun, values) = match sides.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>()[..] {
        [] => ("label", 1),
        [28, 28] | [784] => ("image", PIXELS),
        _ => {
            let sides = sides.iter().map(u64::to_string).collect::<Vec<_>>().join("×");
            return Err(ImportError::at(
                name,
                format!("its items are {sides}; use grey images of 28×28, and labels that are single numbers"),
            ));
        }
    };
    if count > limits::IMAGES as u64 {
        return Err(ImportError::too_many(&format!("{name}, with {count} {noun}s")));
    }
    let mut file = io::BufReader::with_capacity(1 << 16, file);
    let mut item = vec![0; values * number.bytes];
    let mut pixels = Pixels::default();
    let mut labels = Vec::new();
    for index in 1..=count {
        let place = || format!("{name}, {noun} {index} of {count}");
        file.read_exact(&mut item).map_err(|error| ImportError::from_io(&place(), error))?;
        let taken = match (values, number.kind, number.bytes) {
            (1, ..) => pixels::label(number.read(&item)).map(|label| labels.push(label)),
            (_, NumberKind::Unsigned, 1) if pixels.is_to_255() => {
                pixels.bytes.extend_from_slice(&item);
                Ok(())
            }
            _ => item.chunks_exact(number.bytes).try_for_each(|bytes| pixels.push(number.read(bytes))),
        };
        taken.map_err(|problem| ImportError::at(&place(), problem))?;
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
    let pixels = (values > 1).then_some(pixels.bytes);
    let labels = (values == 1).then_some(labels);
    Ok(Contents::Data(Part { name: name.into(), pixels, labels, rows: Vec::new() }))
}
