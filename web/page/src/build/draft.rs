//! A spec's JSON while it is being edited, and so perhaps wrong.

use std::ops::Range;

use derby_dataset::BUILT_IN;
use derby_spec::{Plan, Spec};
use serde_json::{Value, json};

use super::layers::{self, Outline};
use super::set::ChosenSet;

pub(crate) const LONGEST_SET_NAME: usize = 40;

/// The optimizers on offer, with rates that suit each.
pub(crate) const OPTIMIZERS: [&str; 4] = [
    r#"{"type": "sgd", "lr": 0.05, "momentum": 0.9, "nesterov": false, "weight_decay": 0}"#,
    r#"{"type": "adam", "lr": 0.003, "weight_decay": 0}"#,
    r#"{"type": "adamw", "lr": 0.003, "weight_decay": 0.01}"#,
    r#"{"type": "adadelta", "lr": 1, "rho": 0.9, "weight_decay": 0}"#,
];

pub(crate) const SCHEDULES: [&str; 5] = [
    r#"{"type": "constant", "warmup_steps": 0}"#,
    r#"{"type": "step", "every": 1, "gamma": 0.7, "warmup_steps": 0}"#,
    r#"{"type": "milestones", "epochs": [1], "gamma": 0.1, "warmup_steps": 0}"#,
    r#"{"type": "cosine", "warmup_steps": 10}"#,
    r#"{"type": "linear", "warmup_steps": 10}"#,
];

/// A change to a draft. Layers are named by their [paths and prefixes](layers).
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// Puts a value at a JSON pointer. Null removes what is there.
    Set(String, Value),
    /// Adds a layer where it is likely to fit.
    AddLayer(Value),
    /// Adds a layer that keeps the shape to the end of a residual's list.
    ExtendBranch(String),
    /// Puts some layers in the place of others, in the list that has this prefix.
    Splice {
        prefix: String,
        range: Range<usize>,
        layers: Vec<Value>,
    },
    ReplaceLayer(String, Value),
    RemoveLayer(String),
    /// Swaps a layer with the next.
    LowerLayer(String),
    /// Trains on this set. The last linear layer gets a unit for each class, and a mean or a deviation that lists other
    /// channels becomes the set's.
    UseData(Box<ChosenSet>),
}

/// Returns the entry of a list above whose `type` is `kind`.
pub(crate) fn template<'a>(list: impl IntoIterator<Item = &'a str>, kind: &str) -> Option<Value> {
    list.into_iter()
        .filter_map(|json| serde_json::from_str::<Value>(json).ok())
        .find(|value| value["type"] == *kind.trim().to_lowercase())
}

pub(crate) fn apply(draft: &mut Value, edit: Edit) {
    match edit {
        Edit::Set(pointer, value) => {
            // A spec may leave its schedule out, but not the schedule's type.
            if pointer.starts_with("/schedule/") && draft["schedule"].is_null() {
                set(draft, "/schedule/type", "constant".into());
            }
            set(draft, &pointer, value);
        }
        Edit::AddLayer(layer) => change_list(draft, "", |list, outline| {
            let index = layers::likely_index(list, &layer);
            list.insert(index, layers::filled(layer, outline.input_at("", index)));
        }),
        Edit::ExtendBranch(prefix) => change_list(draft, &prefix, |list, outline| {
            list.push(layers::shape_keeping(outline.input_at(&prefix, list.len())));
        }),
        Edit::Splice { prefix, range, layers: new } => change_list(draft, &prefix, |list, outline| {
            let input = outline.input_at(&prefix, range.start);
            if range.end <= list.len() {
                list.splice(range, new.into_iter().map(|layer| layers::filled(layer, input)));
            }
        }),
        Edit::ReplaceLayer(path, layer) => {
            let input = layers::split(&path).and_then(|(prefix, index)| Outline::of(draft).input_at(prefix, index));
            change_layer(draft, &path, |list, index| list[index] = layers::filled(layer, input));
        }
        Edit::RemoveLayer(path) => change_layer(draft, &path, |list, index| drop(list.remove(index))),
        Edit::LowerLayer(path) => change_layer(draft, &path, |list, index| {
            let next = (index + 1).min(list.len() - 1);
            list.swap(index, next);
        }),
        Edit::UseData(data) => use_data(draft, *data),
    }
}

fn change_list(draft: &mut Value, prefix: &str, change: impl FnOnce(&mut Vec<Value>, &Outline)) {
    let pointer = layers::pointer(prefix);
    let mut list = draft.pointer(&pointer).and_then(Value::as_array).cloned().unwrap_or_default();
    change(&mut list, &Outline::of(draft));
    set(draft, &pointer, list.into());
}

/// Hands `change` a layer's list and its index there, if there is such a layer.
fn change_layer(draft: &mut Value, path: &str, change: impl FnOnce(&mut Vec<Value>, usize)) {
    if let Some((prefix, index)) = layers::split(path)
        && let Some(list) = draft.pointer_mut(&layers::pointer(prefix)).and_then(Value::as_array_mut)
        && index < list.len()
    {
        change(list, index);
    }
}

fn use_data(draft: &mut Value, ChosenSet { name, source, details }: ChosenSet) {
    set(draft, "/data/dataset", name.into());
    set(draft, "/data/source", json!(source));
    set(draft, "/data/synthetic", Value::Null);
    let channels = layers::image_shape(draft).channels;
    for (field, own) in [("mean", details.mean), ("std", details.std)] {
        if draft["data"][field].as_array().is_some_and(|listed| listed.len() != channels) {
            set(draft, &format!("/data/{field}"), json!(Some(own).filter(|own| !own.is_empty())));
        }
    }
    if let Some(units) = output_pointer(draft) {
        set(draft, &units, classes(draft).into());
    }
}

fn set(mut place: &mut Value, pointer: &str, value: Value) {
    let (parents, last) = pointer.rsplit_once('/').unwrap_or_default();
    for key in parents.split('/').skip(1) {
        place = match key.parse::<usize>().ok().filter(|&index| place.get(index).is_some()) {
            Some(index) => &mut place[index],
            None => &mut object(place)[key],
        };
    }
    match (place, last.parse::<usize>()) {
        (Value::Array(items), Ok(index)) if index < items.len() => items[index] = value,
        (other, _) if value.is_null() => drop(other.as_object_mut().map(|fields| fields.remove(last))),
        (other, _) => object(other)[last] = value,
    }
}

fn object(value: &mut Value) -> &mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    value
}

/// Checks a spec that was stored, here or on an agent. Returns `None` if this version cannot run it.
pub(crate) fn plan_of(spec: &Value) -> Option<Plan> {
    Plan::among(Spec::read(spec.to_string()).ok()?, BUILT_IN).ok()
}

/// Returns the digest of a draft's data set, or `None` for MNIST or a synthetic set.
pub(crate) fn set_digest(draft: &Value) -> Option<&str> {
    draft["data"]["source"]["digest"].as_str()
}

pub(crate) fn is_synthetic(draft: &Value) -> bool {
    !draft["data"]["synthetic"].is_null()
}

/// Names a draft's data set, for a sentence.
pub(crate) fn set_name(draft: &Value) -> String {
    match set_digest(draft) {
        Some(digest) => format!("“{:.LONGEST_SET_NAME$}”", draft["data"]["dataset"].as_str().unwrap_or(digest)),
        None if is_synthetic(draft) => "a synthetic set".into(),
        None => "MNIST".into(),
    }
}

/// Returns the number of classes in a draft's data set.
pub(super) fn classes(draft: &Value) -> u64 {
    let of_set = |field: &str| draft["data"][field]["classes"].as_u64();
    of_set("synthetic").or_else(|| of_set("source")).unwrap_or(BUILT_IN[0].1.classes as u64)
}

/// Says which of a spec's blobs this is, for a sentence.
pub(crate) fn blob_in_words(spec: &Spec, digest: &str) -> String {
    if spec.init() == Some(digest) {
        return "the loaded weights".into();
    }
    format!("the data set {}", set_name(&spec.to_value()))
}

/// Returns the units of the last linear layer, which is the one that [`Edit::UseData`] changes.
pub(crate) fn output_units(draft: &Value) -> Option<u64> {
    draft.pointer(&output_pointer(draft)?)?.as_u64()
}

fn output_pointer(draft: &Value) -> Option<String> {
    let last = layers::list(draft, "layers").iter().rposition(|layer| layers::kind(layer) == "linear")?;
    Some(format!("/layers/{last}/units"))
}
