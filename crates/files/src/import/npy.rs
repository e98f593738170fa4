//! NumPy's `.npy` files. `npyz` parses the header, and the numbers are read like those of an IDX file.

use std::io::Read;

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::array::{self, NumberKind, NumberType};
use super::class_names;
use super::error::ImportError;
use super::part::Contents;
use super::spool::Spool;

/// NumPy writes a longer header only for an array of records.
const MOST_HEADER_BYTES: usize = 1 << 16;

const OTHER_TYPE: &str = "it is not an array of whole numbers, float32 or float64";

pub(super) fn read(name: &str, file: &mut dyn Read, spool: &mut Spool) -> Result<Contents, ImportError> {
    let Some(header) = plain_header(name, file)? else { return Ok(Contents::Other(OTHER_TYPE.into())) };
    let Ok(header) = NpyHeader::from_reader(header.as_slice()) else {
        return Ok(Contents::Other(format!("its header is damaged, or {OTHER_TYPE}")));
    };
    if spool.bounds.is_latest() && class_names::is_named_so(name) && is_list_of_text(&header) {
        let names = NpyFile::with_header(header, file).into_vec::<String>();
        let names = names.map_err(|error| ImportError::from_io(name, error))?;
        return Ok(Contents::Names(class_names::ClassNames::new(name, names.iter().map(String::as_str))));
    }
    let Some(number) = number_type(&header.dtype()) else { return Ok(Contents::Other(OTHER_TYPE.into())) };
    if header.order() == Order::Fortran && header.shape().len() > 1 {
        return Err(ImportError::at(name, "its array is in Fortran order; save numpy.ascontiguousarray of it"));
    }
    array::read(name, file, number, header.shape(), spool)
}

/// Returns the header's bytes, unless it is too long or too deeply nested for an array of plain numbers.
///
/// `npyz` must not see such a header. It allocates whatever length a file claims, and each level of nesting doubles
/// its time.
fn plain_header(name: &str, file: &mut dyn Read) -> Result<Option<Vec<u8>>, ImportError> {
    let mut magic = [0; 8];
    array::read_header(name, file, &mut magic)?;
    let [.., major_version, _] = magic;
    let length_bytes = if major_version == 1 { 2 } else { 4 };
    let mut length = [0; 4];
    array::read_header(name, file, &mut length[..length_bytes])?;
    let mut text = vec![0; MOST_HEADER_BYTES.min(u32::from_le_bytes(length) as usize)];
    array::read_header(name, file, &mut text)?;
    // Python 2 on Windows wrote a shape as `(60000L, 784L)`. No other part of a plain header has that letter.
    text.iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    let brackets = text.iter().filter(|byte| b"{([".contains(byte)).count();
    let is_plain = text.len() < MOST_HEADER_BYTES && brackets <= 2;
    Ok(is_plain.then(|| [&magic, &length[..length_bytes], &text].concat()))
}

/// Tells whether an array is of `str`, and small enough for the classes' names.
fn is_list_of_text(header: &NpyHeader) -> bool {
    let (DType::Plain(plain), &[count]) = (header.dtype(), header.shape()) else { return false };
    let is_small = |bytes: usize| bytes > 0 && count.max(1).saturating_mul(bytes as u64) <= class_names::MOST_BYTES;
    plain.type_char() == TypeChar::UnicodeStr && plain.num_bytes().is_some_and(is_small)
}

fn number_type(dtype: &DType) -> Option<NumberType> {
    let DType::Plain(plain) = dtype else { return None };
    let bytes = plain.num_bytes()?;
    let kind = match (plain.type_char(), bytes) {
        (TypeChar::Bool | TypeChar::Uint, _) => NumberKind::Unsigned,
        (TypeChar::Int, _) => NumberKind::Signed,
        (TypeChar::Float, 4 | 8) => NumberKind::Float,
        _ => return None,
    };
    Some(NumberType { kind, bytes, is_big_endian: plain.endianness() == Endianness::Big })
}

#[cfg(test)]
mod tests {
    use super::super::bounds::Bounds;
    use super::*;

    fn npy(version: u8, header: &str, numbers: &[u8]) -> Vec<u8> {
        let length = (header.len() as u32).to_le_bytes();
        [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), numbers]
            .concat()
    }

    fn header(descr: &str, shape: &str) -> String {
        format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}    \n")
    }

    /// Returns the file's labels, or why it has none.
    fn labels(file: &[u8]) -> Result<Vec<u32>, String> {
        let mut spool = Spool { scratch: &mut std::io::Cursor::new(Vec::new()), bounds: Bounds::MEMORY };
        match read("y.npy", &mut &*file, &mut spool).map_err(|error| error.to_string())? {
            Contents::Data(part) => Ok(part.labels.unwrap()),
            Contents::Names(_) => panic!("these are no names"),
            Contents::Other(reason) => Err(format!("left out: {reason}")),
        }
    }

    #[test]
    fn headers_of_every_version_and_of_python_2_are_read() {
        for (version, descr, shape, numbers) in [
            (1, "'|b1'", "(2,)", &[1, 0][..]),
            (1, "'<u2'", "(2L, 1L)", &[1, 0, 0, 0]),
            (2, "'>i2'", "(2,)", &[0, 1, 0, 0]),
            (3, "'<f4'", "(2, 1)", &[0, 0, 0x80, 0x3F, 0, 0, 0, 0]),
        ] {
            assert_eq!(labels(&npy(version, &header(descr, shape), numbers)), Ok(vec![1, 0]), "{descr} {shape}");
        }
    }

    #[test]
    fn other_headers_get_a_reason() {
        let nested = format!("{}1{}", "[".repeat(20_000), "]".repeat(20_000));
        let mut endless = npy(2, "", &[b' '; 1 << 17]);
        endless[8..12].fill(0xFF);
        for (file, words) in [
            (npy(1, &header("'<f2'", "(2,)"), &[]), "left out: it is not an array"),
            (npy(1, &header("'|O'", "(2,)"), &[]), "left out: it is not an array"),
            (npy(1, &header("[('a', '<i4')]", "(2,)"), &[]), "left out: it is not an array"),
            (npy(1, &header(&nested, "(2,)"), &[]), "left out: it is not an array"),
            (endless, "left out: it is not an array"),
            (npy(1, &header("'|u1'", "(-2,)"), &[]), "left out: its header is damaged"),
            (npy(1, &header("'|u1'", "()"), &[]), "left out: it holds a single number"),
            (npy(1, &header("'|u1'", &format!("({}, 784)", u64::MAX)), &[]), "over the limit"),
            (npy(1, &header("'|u1'", "(2,)"), &[])[..30].to_vec(), "y.npy, header: it is cut short"),
        ] {
            let reason = labels(&file).unwrap_err();
            assert!(reason.contains(words), "{reason:?} lacks {words:?}");
        }
    }
}
