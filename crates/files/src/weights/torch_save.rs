//! The files of `torch.save`, zipped or of the older kind. Their pickle is parsed as data, and nothing in it is called.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use pytorch_reader::{DType, PytorchReader};

use super::state_dict::{Float, StateDict, Tensor, listed, shown};

/// The keys under which training scripts usually put the net in a checkpoint, the likeliest first.
const NET_KEYS: [&str; 7] = ["state_dict", "model_state_dict", "model_state", "model", "net", "network", "weights"];

/// Either kind of file starts with its pickle, and a net's names lie within this much of it.
const NAMES_BYTES: usize = 1 << 20;

pub(super) fn open<'a>(bytes: &[u8]) -> Result<StateDict<'a>, String> {
    let read = |key: Option<&str>| PytorchReader::from_bytes(bytes.into(), key).map(PytorchReader::into_tensors);
    let mut tensors = read(None).map_err(|error| {
        format!(
            "it is no state_dict from torch.save, or is cut short ({}); fetch it again, or save it with \
             torch.save(model.state_dict(), path)",
            shown(&error.to_string())
        )
    })?;
    let mut note = None;
    // A name's first part may also be a module of the net itself. The file then has no such key, and is taken whole.
    if let Some((key, others)) = checkpoint_keys(tensors.keys())
        && let Ok(net) = read(Some(&key))
    {
        note = Some(format!("Took the checkpoint's `{}`, and left out {others}.", shown(&key)));
        tensors = net;
    }
    let positions = positions(&bytes[..bytes.len().min(NAMES_BYTES)]);
    let tensors = tensors.into_iter().map(|(name, tensor)| {
        // The keys of the dictionaries around the net's are strings of their own.
        let endings = [0].into_iter().chain(name.match_indices('.').map(|(dot, _)| dot + 1));
        let position = endings.take(8).find_map(|start| positions.get(&name.as_bytes()[start..]).copied());
        let float = match tensor.dtype() {
            DType::F16 => Ok(Float::F16),
            DType::BF16 => Ok(Float::BF16),
            DType::F32 => Ok(Float::F32),
            DType::F64 => Ok(Float::F64),
            other => Err(format!("{other:?}")),
        };
        let shape = tensor.shape().into();
        let damaged = |error: std::io::Error| format!("is damaged ({}); fetch it again", shown(&error.to_string()));
        let bytes = Box::new(move || tensor.read().map(Cow::Owned).map_err(damaged));
        (name, Tensor { shape, float, bytes, position })
    });
    Ok(StateDict { note, ..StateDict::new(tensors)? })
}

/// Returns the key of the net, and a list of the other keys that hold tensors, if there are any.
fn checkpoint_keys<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Option<(String, String)> {
    let key_of = |name: &'a String| name.split('.').next().unwrap_or_default();
    let keys: BTreeSet<_> = names.clone().map(key_of).collect();
    let of_nets: BTreeSet<_> = names.filter(|name| name.ends_with(".weight")).map(key_of).collect();
    let only = of_nets.first().copied().filter(|_| of_nets.len() == 1);
    let key = NET_KEYS.iter().copied().find(|key| of_nets.contains(key)).or(only)?;
    let others = keys.iter().filter(|&&other| other != key).map(|other| format!("`{}`", shown(other)));
    (keys.len() > 1).then(|| (key.into(), listed(others, 8)))
}

/// Returns where each name of a weight or a bias first stands in a pickle.
///
/// A `state_dict` lists its layers in the model's order, which the library's hash maps lose. One that has been sorted
/// by name has lost it too, and gets no positions.
fn positions(pickle: &[u8]) -> HashMap<&[u8], usize> {
    const BINUNICODE: u8 = b'X';
    const SHORT_BINUNICODE: u8 = 0x8C;
    let strings = (0..pickle.len()).filter_map(|at| match &pickle[at..] {
        [BINUNICODE, length, 0, 0, 0, rest @ ..] | [SHORT_BINUNICODE, length, rest @ ..] => {
            rest.get(..usize::from(*length))
        }
        _ => None,
    });
    let mut positions = HashMap::new();
    let mut order = Vec::new();
    for name in strings.filter(|name| name.ends_with(b".weight") || name.ends_with(b".bias")) {
        positions.entry(name).or_insert_with(|| {
            order.push(name);
            order.len()
        });
    }
    if order.is_sorted() { HashMap::new() } else { positions }
}
