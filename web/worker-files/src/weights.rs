//! Reads a user's weights for a net.

use std::error::Error;

use derby_files::weights::{self, OtherHead};
use derby_spec::Spec;
use derby_studio::Answer;

pub(crate) fn import(chosen: &serde_json::Value, bytes: &[u8]) -> Result<(Answer, Vec<u8>), Box<dyn Error>> {
    let own = weights::spec_of(bytes);
    // The same shapes under other activations or another scale of pixels are another net.
    let is_alike = |spec: &Spec| {
        own.as_ref()
            .is_none_or(|own| own.net() == spec.net() && own.graph().pixel_values() == spec.graph().pixel_values())
    };
    let spec = Spec::read(chosen.to_string())
        .ok()
        .filter(is_alike)
        .or(own)
        .ok_or("it names no spec; choose or mend the net that it belongs to first")?;
    let (weights, note) = weights::decode_with(&spec, bytes, OtherHead::Replace)?;
    Ok((Answer::Weights(spec.with_init(&weights).to_value(), note), weights.to_bytes()))
}
