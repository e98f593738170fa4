//! Sets in pickles: CIFAR's Python version, other dicts of images and labels, and tuples of such pairs.

use std::io::{self, Read};

use super::array::{Array, NumberType};
use super::cifar;
use super::class_names::ClassNames;
use super::error::ImportError;
use super::labels::TextLabels;
use super::names::base_name;
use super::part::{Contents, Form, Part};
use super::pickle::{Id, Pickle};
use super::spool::Spool;

const IMAGE_KEYS: [&str; 5] = ["data", "images", "features", "x", "X"];
const LABEL_KEYS: [&str; 7] = ["labels", "fine_labels", "label", "targets", "target", "y", "Y"];
const NAME_KEYS: [&str; 4] = ["label_names", "fine_label_names", "class_names", "classes"];

const NO_SET: &str = "it is a pickle without images and their labels";

pub(super) fn read(
    name: &str,
    file: &mut dyn Read,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Contents, ImportError> {
    let is_cifars = cifar::is_batch(name) || ["train", "test"].contains(&base_name(name).as_str());
    let pickle = match Pickle::read(file) {
        Ok(pickle) => pickle,
        Err(error) if error.kind() == io::ErrorKind::InvalidData && !is_cifars => {
            return Ok(Contents::Other(NO_SET.into()));
        }
        Err(error) => return Err(ImportError::from_io(name, error)),
    };
    let root = pickle.root;
    let mut found = Vec::new();
    if let Some(names) = pickle.field(root, &NAME_KEYS).and_then(|names| pickle.texts(names)) {
        let list = ClassNames::new(name, names.iter().map(String::as_str));
        found.push(Contents::Names(ClassNames { is_declared: true, ..list }));
    }
    // Such tuples are what Keras's `load_data` returns, and what `mnist.pkl.gz` holds.
    let pair = |&id: &Id| <[Id; 2]>::try_from(pickle.list(id)?).ok();
    let pairs: Vec<_> = pickle.list(root).unwrap_or_default().iter().take(4).map_while(pair).collect();
    let parts = match (pickle.field(root, &IMAGE_KEYS).zip(pickle.field(root, &LABEL_KEYS)), &pairs[..]) {
        (Some(pair), _) => vec![("", pair.into())],
        (None, &[train, test]) => vec![("/train", train), ("/test", test)],
        (None, &[train, validation, test]) => vec![("/train", train), ("/val", validation), ("/test", test)],
        (None, _) => pair(&root).map(|pair| ("", pair)).into_iter().collect(),
    };
    for (role, pair) in parts {
        found.extend(part(&format!("{name}{role}"), &pickle, pair, label_column, spool)?.map(Contents::Data));
    }
    match (found.is_empty(), is_cifars) {
        (true, true) => Err(ImportError::at(name, format!("{NO_SET}; fetch it again"))),
        (true, false) => Ok(Contents::Other(NO_SET.into())),
        (false, _) => Ok(Contents::Several(found)),
    }
}

fn part(
    name: &str,
    pickle: &Pickle,
    [images, labels]: [Id; 2],
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Option<Part>, ImportError> {
    let Some(images) = array(name, pickle, images, label_column, spool)?.filter(Part::has_images) else {
        return Ok(None);
    };
    let labels = match pickle.texts(labels) {
        Some(texts) => {
            let mut labels = TextLabels::new(spool.bounds.limits.classes);
            for (at, text) in texts.iter().enumerate() {
                labels.push(text.as_bytes(), || format!("{name}, label {}", at + 1))?;
            }
            labels.finish("it")?
        }
        None => array(name, pickle, labels, label_column, spool)?.and_then(|part| part.labels),
    };
    let count = images.count();
    if let Some(other) = labels.as_ref().map(|labels| labels.values.len()).filter(|&other| other != count) {
        return Err(ImportError::at(name, format!("it has {count} images and {other} labels; fetch it again")));
    }
    Ok(Some(Part { labels, batch: cifar::training_batch(name), ..images }))
}

/// Reads a value as a file of its own would be, if it is a NumPy array of numbers.
fn array(
    name: &str,
    pickle: &Pickle,
    id: Id,
    label_column: Option<&str>,
    spool: &mut Spool,
) -> Result<Option<Part>, ImportError> {
    let Some((number, mut shape, is_in_fortran_order, mut bytes)) = describe(pickle, id) else { return Ok(None) };
    if let ([count, 3072], false) = (&shape[..], is_in_fortran_order) {
        shape = vec![*count, 3, 32, 32];
    }
    let array = Array { name, form: Form::Pickle, number, shape: &shape, is_in_fortran_order };
    Ok(if let Contents::Data(part) = array.read(&mut bytes, label_column, spool)? { Some(part) } else { None })
}

/// Returns an array's type, its shape, whether it is in Fortran order, and its bytes.
fn describe(pickle: &Pickle, id: Id) -> Option<(NumberType, Vec<u64>, bool, &[u8])> {
    let (bytes, dtype, shape, is_in_fortran_order) =
        match (pickle.call(id, "_reconstruct"), pickle.call(id, "_frombuffer")) {
            (Some((_, &[_, shape, dtype, order, bytes])), _) => (bytes, dtype, shape, pickle.number(order)? != 0.0),
            (_, Some((&[bytes, dtype, shape, order], _))) => (bytes, dtype, shape, pickle.bytes(order)? == b"F"),
            _ => return None,
        };
    let (&[code, ..], &[_, byte_order, ..]) = pickle.call(dtype, "dtype")? else { return None };
    let &[letter, size @ b'1'..=b'8'] = pickle.bytes(code)? else { return None };
    let number = NumberType::of_numpy(letter.into(), (size - b'0').into(), pickle.bytes(byte_order)? == b">")?;
    let shape = pickle.list(shape)?.iter().map(|&side| Some(pickle.number(side)? as u64)).collect::<Option<_>>()?;
    Some((number, shape, is_in_fortran_order, pickle.bytes(bytes)?))
}
