//! A file's tensors, whatever its format, grouped into the layers that they belong to.

use std::borrow::Cow;
use std::collections::BTreeMap;

use half::{bf16, f16};

/// Batch norm's count of its steps, which no result depends on.
pub(super) const STEP_COUNT: &str = "num_batches_tracked";

/// The largest net has a twentieth of this, which leaves room for a checkpoint's optimizer.
const MOST_TENSORS: usize = 100_000;

#[derive(Clone, Copy)]
pub(super) enum Float {
    F16,
    BF16,
    F32,
    F64,
}

/// Gives a tensor's bytes, little-endian and in row-major order.
pub(super) type Bytes<'a> = Box<dyn Fn() -> Result<Cow<'a, [u8]>, String> + 'a>;

/// A tensor whose values have not been read yet.
pub(super) struct Tensor<'a> {
    pub shape: Vec<usize>,
    /// The error is the name of any other type.
    pub float: Result<Float, String>,
    pub bytes: Bytes<'a>,
    /// Where the model listed it, if the file keeps that order.
    pub position: Option<usize>,
}

impl Tensor<'_> {
    /// The error goes on from the tensor's name.
    pub(super) fn values(&self) -> Result<Vec<f32>, String> {
        fn each<const SIZE: usize>(bytes: &[u8], value: fn([u8; SIZE]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(value).collect()
        }
        let float = self.float.clone().map_err(|other| format!("is {other}; save the model after model.float()"))?;
        let bytes = (self.bytes)()?;
        let values = match float {
            Float::F16 => each(&bytes, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Float::BF16 => each(&bytes, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            Float::F32 => each(&bytes, f32::from_le_bytes),
            Float::F64 => each(&bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        };
        match values.iter().all(|value| value.is_finite()) {
            true => Ok(values),
            false => Err("has values that are not finite; use the weights of a run that did not diverge".into()),
        }
    }
}

/// One layer's tensors, by the last part of their names.
pub(super) type Layer<'a> = BTreeMap<String, Tensor<'a>>;

pub(super) struct StateDict<'a> {
    /// A layer's name is what its tensors' names have before their last dot.
    pub layers: BTreeMap<String, Layer<'a>>,
    /// It says what else the file holds.
    pub note: Option<String>,
}

impl<'a> StateDict<'a> {
    pub(super) fn new(tensors: impl ExactSizeIterator<Item = (String, Tensor<'a>)>) -> Result<Self, String> {
        if tensors.len() > MOST_TENSORS {
            return Err(format!("it is over the limit of {MOST_TENSORS} tensors; save one net's state_dict"));
        }
        let mut layers = BTreeMap::<_, Layer>::new();
        for (name, tensor) in tensors {
            let (layer, part) = name.rsplit_once('.').unwrap_or(("", &name));
            if part != STEP_COUNT {
                layers.entry(layer.to_owned()).or_default().insert(part.to_owned(), tensor);
            }
        }
        match layers.is_empty() {
            true => Err("it holds no tensors; save the model's state_dict()".into()),
            false => Ok(Self { layers, note: None }),
        }
    }
}

/// Returns a file's text for a message: short, and free of control characters.
pub(super) fn shown(text: &str) -> String {
    format!("{text:.80}").replace(char::is_control, " ")
}

/// Returns a tensor's whole name, for a message.
pub(super) fn tensor_name(layer: &str, part: &str) -> String {
    shown(&if layer.is_empty() { part.into() } else { format!("{layer}.{part}") })
}

/// Joins the first of some items, and counts the others.
pub(super) fn listed(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let first = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        others => format!("{first} and {others} more"),
    }
}
