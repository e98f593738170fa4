//! IDX and NumPy files: a header with a type and a shape, and then the numbers.

use std::io::{self, Read};

use derby_dataset::PIXELS;
use derby_spec::limits;

use super::pixels::{self, Pixels};
use super::{Found, ImportError, Part, read_error};

#[derive(Clone, Copy)]
struct Number {
    /// NumPy's letter: `u`, `i`, `f` or `b`.
    kind: u8,
    bytes: usize,
    is_big_endian: bool,
}

impl Number {
    fn read(self, bytes: &[u8]) -> f64 {
        let join = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, join) } else { bytes.iter().rev().fold(0, join) };
        let spare = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (b'f', 4) => f32::from_bits(bits as u32).into(),
            (b'f', _) => f64::from_bits(bits),
            (b'i', _) => ((bits << spare) as i64 >> spare) as f64,
            _ => bits as f64,
        }
    }
}

pub(super) fn read_idx(name: &str, file: &mut dyn Read) -> Found {
    let mut word = || take(name, file, 4).map(|bytes| [bytes[0], bytes[1], bytes[2], bytes[3]]);
    let [_, _, code, dimensions] = word()?;
    let shape = (0..dimensions).map(|_| Ok(u32::from_be_bytes(word()?).into())).collect::<Result<Vec<_>, _>>()?;
    let (kind, bytes) =
        [(b'u', 1), (b'i', 1), (b'u', 1), (b'i', 2), (b'i', 4), (b'f', 4), (b'f', 8)][usize::from(code - 8)];
    read_array(name, file, Number { kind, bytes, is_big_endian: true }, &shape)
}

pub(super) fn read_npy(name: &str, file: &mut dyn Read) -> Found {
    let length_bytes = if take(name, file, 8)?[6] == 1 { 2 } else { 4 };
    let length =
        Number { kind: b'u', bytes: length_bytes, is_big_endian: false }.read(&take(name, file, length_bytes)?);
    let header = String::from_utf8_lossy(&take(name, file, (length as usize).min(1 << 16))?).replace(' ', "");
    let between = |before: &str, after: char| {
        header.split_once(before).and_then(|(_, rest)| rest.split(after).next()).unwrap_or_default()
    };
    let shape: Vec<u64> =
        between("'shape':(", ')').split(',').filter_map(|side| side.trim_end_matches('L').parse().ok()).collect();
    let number = match *between("'descr':'", '\'').as_bytes() {
        [order, kind @ (b'u' | b'i' | b'b'), bytes @ (b'1' | b'2' | b'4' | b'8')]
        | [order, kind @ b'f', bytes @ (b'4' | b'8')] => {
            Number { kind, bytes: usize::from(bytes - b'0'), is_big_endian: order == b'>' }
        }
        _ => return Ok(Err("it is not an array of whole numbers, float32 or float64".into())),
    };
    if header.contains("'fortran_order':True") && shape.len() > 1 {
        return Err(ImportError::at(name, "its array is in Fortran order; save numpy.ascontiguousarray of it"));
    }
    read_array(name, file, number, &shape)
}

fn take(name: &str, file: &mut dyn Read, count: usize) -> Result<Vec<u8>, ImportError> {
    let mut bytes = vec![0; count];
    file.read_exact(&mut bytes).map(|()| bytes).map_err(|error| read_error(&format!("{name}, header"), error))
}

fn read_array(name: &str, file: &mut dyn Read, number: Number, shape: &[u64]) -> Found {
    let Some((&count, sides)) = shape.split_first() else { return Ok(Err("it holds a single number".into())) };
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
    let (mut file, mut item) = (io::BufReader::with_capacity(1 << 16, file), vec![0; values * number.bytes]);
    let (mut pixels, mut labels) = (Pixels::default(), Vec::new());
    for index in 1..=count {
        let place = || format!("{name}, {noun} {index} of {count}");
        file.read_exact(&mut item).map_err(|error| read_error(&place(), error))?;
        let taken = match (values, number.kind, number.bytes) {
            (1, ..) => pixels::label(number.read(&item)).map(|label| labels.push(label)),
            (_, b'u', 1) if pixels.is_to_255() => {
                pixels.bytes.extend_from_slice(&item);
                Ok(())
            }
            _ => item.chunks_exact(number.bytes).try_for_each(|bytes| pixels.push(number.read(bytes))),
        };
        taken.map_err(|problem| ImportError::at(&place(), problem))?;
    }
    // gzip and zip compare their checksums only when a read reaches the end.
    if io::copy(&mut file.take(values as u64), &mut io::sink()).map_err(|error| read_error(name, error))?
        == values as u64
    {
        return Err(ImportError::at(
            name,
            format!("it goes on after the {count} {noun}s that its header names; fetch it again"),
        ));
    }
    let (pixels, labels) = ((values > 1).then_some(pixels.bytes), (values == 1).then_some(labels));
    Ok(Ok(Part { name: name.into(), pixels, labels, rows: Vec::new() }))
}
