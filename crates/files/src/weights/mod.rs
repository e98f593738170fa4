//! Weights in files. They are written as safetensors, named, shaped and typed as the `state_dict` of the matching
//! PyTorch module, and read from that or from what `torch.save` writes.
//!
//! A tensor's name starts with its layer's name, or else its path. So the ResNet presets' files are torchvision's.

mod fill;
mod matching;
mod safetensors;
mod state_dict;
mod torch_save;

use derby_spec::{Spec, Weights};

#[doc(hidden)]
pub use self::fill::OtherHead;
use self::fill::{OWN_SPEC, fill};
#[doc(hidden)]
pub use self::safetensors::{details_of, encode_with, with_details};
pub use self::safetensors::{encode, spec_of};
use self::state_dict::StateDict;

/// Room for the largest net of version 1, in float64.
pub const MOST_BYTES: u64 = 512 << 20;

/// What is wrong with a file of weights, and the cure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WeightsError(String);

/// Returns the most bytes that a file for this spec's net may have.
#[doc(hidden)]
pub fn most_bytes(spec: &Spec) -> u64 {
    // Float64, and as much again for batch norm's running statistics and for a head with more classes.
    MOST_BYTES.max(16 * spec.parameters())
}

/// Reads a file that fits this spec's net, whatever program saved it.
pub fn decode(spec: &Spec, bytes: &[u8]) -> Result<Weights, WeightsError> {
    decode_with(spec, bytes, OtherHead::Refuse(OWN_SPEC)).map(|(weights, _)| weights)
}

/// Does the same as [`decode`], and also returns a note on any layers that were renamed, left out or replaced.
#[doc(hidden)]
pub fn decode_with(
    spec: &Spec,
    bytes: &[u8],
    other_head: OtherHead,
) -> Result<(Weights, Option<String>), WeightsError> {
    let (weights, notes) = open(bytes).and_then(|file| read(spec, &file, other_head)).map_err(WeightsError)?;
    Ok((weights, (!notes.is_empty()).then(|| notes.join(" "))))
}

/// Reads what a run of this spec has left: plain floats, or its own safetensors. It links none of the other readers.
#[doc(hidden)]
pub fn decode_own(spec: &Spec, bytes: &[u8]) -> Result<Weights, WeightsError> {
    let from_file = || {
        let names = matching::own_names(spec);
        fill(spec, &safetensors::open(bytes)?, &names, OtherHead::Refuse(OWN_SPEC)).map(|(weights, _)| weights)
    };
    Weights::from_bytes(spec, bytes).map_or_else(from_file, Ok).map_err(WeightsError)
}

/// Finds out whether a file holds weights at all, for when there is no spec to fit them to.
#[doc(hidden)]
pub fn check(bytes: &[u8]) -> Result<(), WeightsError> {
    open(bytes).map(drop).map_err(WeightsError)
}

fn open(bytes: &[u8]) -> Result<StateDict<'_>, String> {
    derby_spec::refuse_lfs_pointer(bytes)?;
    let foreign = match bytes {
        _ if bytes.get(8) == Some(&b'{') => return safetensors::open(bytes),
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => return torch_save::open(bytes),
        [0x89, b'H', b'D', b'F', ..] => "HDF5, as Keras saves",
        [0x08, _, 0x12, ..] => "an ONNX model",
        _ if bytes.starts_with(b"DERBY-CHECKPOINT") => {
            return Err("it is a checkpoint of Digit Derby; give it to `train --resume`".into());
        }
        [0x1F, 0x8B, ..] => return Err("it is compressed with gzip; unpack it first".into()),
        _ => return safetensors::open(bytes),
    };
    Err(format!("it is {foreign}, which is not read; use a PyTorch state_dict, as safetensors or from torch.save"))
}

/// Takes the layers by their names if they fit so, and otherwise by their shapes and order.
fn read(spec: &Spec, file: &StateDict, other_head: OtherHead) -> Result<(Weights, Vec<String>), String> {
    let filled = |matched: matching::Match| {
        let (weights, head_note) = fill(spec, file, &matched.names, other_head)?;
        Ok((weights, [file.note.clone(), matched.note, head_note].into_iter().flatten().collect()))
    };
    match matching::by_name(spec, file).map(filled) {
        Some(Ok(read)) => Ok(read),
        // Where all the names are right, the one tensor that is wrong says more than two lists do.
        named => matching::by_shape(spec, file).map_or_else(|problem| named.unwrap_or(Err(problem)), filled),
    }
}
