//! NumPy's `.npy` files. `npyz` parses the header, and the numbers are read like those of an IDX file.

use std::collections::HashSet;
use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order};

use super::array::{self, Array, NumberType};
use super::bounds::{Bounds, MOST_HELD_BYTES};
use super::class_names::{self, ClassNames};
use super::error::ImportError;
use super::labels::TextLabels;
use super::names::is_named_as_labels;
use super::part::{Contents, Form, Part};
use super::pickle::Pickle;
use super::spool::Spool;

/// NumPy writes a longer header only for an array of records.
const MOST_HEADER_BYTES: usize = 1 << 16;

const OTHER_TYPE: &str = "it is not an array of real numbers, nor of labels";

pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let Some(header) = plain_header(name, file)? else { return Ok(Contents::Other(OTHER_TYPE.into())) };
    let Ok(header) = NpyHeader::from_reader(header.as_slice()) else {
        return Ok(Contents::Other(format!("its header is damaged, or {OTHER_TYPE}")));
    };
    let DType::Plain(plain) = header.dtype() else { return Ok(Contents::Other(OTHER_TYPE.into())) };
    let letter = plain.type_char().to_str().chars().next().unwrap_or_default();
    let bytes = plain.num_bytes().unwrap_or_default();
    let shape = header.shape();
    let is_big_endian = plain.endianness() == Endianness::Big;
    let texts = match (letter, shape) {
        ('U' | 'S', &[count] | &[count, 1])
            if bytes > 0 && count.max(1).saturating_mul(bytes as u64) <= MOST_HELD_BYTES =>
        {
            let mut item = vec![0; bytes];
            let text = |_| file.read_exact(&mut item).map(|()| text_of(&item, letter, is_big_endian));
            let most = spool.bounds.limits.images as u64;
            if count > most {
                return Err(spool.bounds.too_many(name));
            }
            Some((0..count).map(text).collect::<Result<_, _>>().map_err(|error| ImportError::from_io(name, error))?)
        }
        // pandas and scikit-learn keep labels as Python's own objects.
        ('O', [_] | [_, 1]) => Pickle::read(file).ok().and_then(|pickle| pickle.texts(pickle.root)),
        _ => None,
    };
    if let Some(texts) = texts {
        return names_or_labels(name, &texts, spool.bounds);
    }
    let Some(number) = NumberType::of_numpy(letter, bytes, is_big_endian) else {
        return Ok(Contents::Other(OTHER_TYPE.into()));
    };
    let is_in_fortran_order = header.order() == Order::Fortran;
    Array { name, form: Form::NumPy, number, shape, is_in_fortran_order }.read(file, label_column, spool)
}

/// Reads one item of an array of `bytes` or of `str`, which is padded with zeros.
fn text_of(item: &[u8], letter: char, is_big_endian: bool) -> String {
    let unit = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let text: String = match letter {
        'S' => String::from_utf8_lossy(item).into(),
        _ => item.as_chunks().0.iter().filter_map(|&bytes| char::from_u32(unit(bytes))).collect(),
    };
    text.trim_end_matches('\0').into()
}

/// Takes texts for the classes' names or for labels. Names that are neither, such as those of files, are left out.
fn names_or_labels(name: &str, texts: &[String], bounds: Bounds) -> Result<Contents, ImportError> {
    let is_each_different = texts.iter().collect::<HashSet<_>>().len() == texts.len();
    if is_each_different && bounds.is_latest() && class_names::is_named_so(name) {
        return Ok(Contents::Names(ClassNames::new(name, texts.iter().map(String::as_str))));
    }
    if is_each_different && !is_named_as_labels(name) {
        return Ok(Contents::Other("it holds a different text in each place, as labels do not".into()));
    }
    let mut labels = TextLabels::new(bounds.limits.classes);
    for (at, text) in texts.iter().enumerate() {
        labels.push(text.as_bytes(), || format!("{name}, label {}", at + 1))?;
    }
    Ok(match labels.finish("it")? {
        None => Contents::Other("its labels are all blank".into()),
        labels => Contents::Data(Part::new(name, Form::NumPy, None, labels)),
    })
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

#[cfg(test)]
mod tests {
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
        match read("y.npy", &mut &*file, None, &mut spool).map_err(|error| error.to_string())? {
            Contents::Data(part) => Ok(part.labels.unwrap().values),
            Contents::Names(_) | Contents::Several(_) => panic!("these are no labels"),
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
            (npy(1, &header("'<c8'", "(2,)"), &[]), "left out: it is not an array"),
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
