//! IDX files, the format in which MNIST was published.

use std::io::Read;

use super::array::{self, Array, NumberKind, NumberType};
use super::error::ImportError;
use super::part::{Contents, Form};
use super::spool::Spool;

/// These are the kinds and sizes of number that the type codes from 8 to 14 stand for.
const TYPES: [(NumberKind, usize); 7] = [
    (NumberKind::Unsigned, 1),
    (NumberKind::Signed, 1),
    (NumberKind::Unsigned, 1),
    (NumberKind::Signed, 2),
    (NumberKind::Signed, 4),
    (NumberKind::Float, 4),
    (NumberKind::Float, 8),
];

/// Reads a file whose third byte is a type code from 8 to 14.
pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let mut magic = [0; 4];
    array::read_header(name, file, &mut magic)?;
    let [_, _, code, dimensions] = magic;
    let mut sides = vec![[0; 4]; dimensions.into()];
    array::read_header(name, file, sides.as_flattened_mut())?;
    let shape: Vec<u64> = sides.into_iter().map(|side| u32::from_be_bytes(side).into()).collect();
    let (kind, bytes) = TYPES[usize::from(code - 8)];
    let number = NumberType { kind, bytes, is_big_endian: true };
    Array { name, form: Form::Idx, number, shape: &shape, is_in_fortran_order: false }.read(file, label_column, spool)
}
