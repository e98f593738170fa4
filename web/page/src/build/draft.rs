//! A spec's JSON while it is being edited, and so perhaps wrong.

use derby_dataset::BUILT_IN;
use derby_spec::net::LayerType;
use derby_spec::{Plan, Source, Spec};
use serde_json::{Value, json};

pub(crate) const LONGEST_SET_NAME: usize = 40;

/// A `LayerOffer` is one entry of the editor's menu of layers.
pub(crate) struct LayerOffer {
    pub(crate) name: &'static str,
    /// The layer as it is added.
    pub(crate) template: Value,
    pub(crate) meaning: &'static str,
    /// Whether it must come before `flatten`.
    needs_image: bool,
}

pub(crate) fn layer_offers() -> impl Iterator<Item = LayerOffer> {
    LayerType::ALL.iter().map(|&kind| {
        let (mut template, meaning) = match kind {
            LayerType::Conv2d => {
                (json!({"channels": 8, "kernel": 3, "stride": 1, "padding": 0}), "slides small filters over the image")
            }
            LayerType::MaxPool => (json!({"size": 2, "stride": 2}), "keeps each patch's largest value"),
            LayerType::AvgPool => (json!({"size": 2, "stride": 2}), "keeps each patch's mean"),
            LayerType::Linear => (json!({"units": 32}), "connects every input to every output"),
            LayerType::Flatten => (json!({}), "lays an image out as a list"),
            LayerType::Relu => (json!({}), "turns negative values to zero"),
            LayerType::Tanh => (json!({}), "squeezes values between −1 and 1"),
            LayerType::Sigmoid => (json!({}), "squeezes values between 0 and 1"),
            LayerType::Gelu => (json!({}), "fades negative values smoothly toward zero"),
            LayerType::GlobalAvgPool => (json!({}), "keeps each channel's mean"),
            LayerType::Residual => (json!({"layers": []}), "adds its layers' output to their input"),
            LayerType::BatchNorm => (json!({}), "rescales values by the batch's mean and spread"),
            LayerType::Dropout => (json!({"p": 0.25}), "zeroes random values in training"),
            LayerType::Dropout2d => (json!({"p": 0.25}), "zeroes random channels in training"),
        };
        let name: &str = kind.into();
        template["type"] = name.into();
        LayerOffer { name, template, meaning, needs_image: needs_image(kind) }
    })
}

fn needs_image(kind: LayerType) -> bool {
    use LayerType::*;
    match kind {
        Conv2d | MaxPool | AvgPool | GlobalAvgPool | Dropout2d | Residual => true,
        Linear | Flatten | Relu | Tanh | Sigmoid | Gelu | BatchNorm | Dropout => false,
    }
}

/// The optimizers on offer, with rates that suit each.
pub(crate) const OPTIMIZERS: [&str; 4] = [
    r#"{"type": "sgd", "lr": 0.05, "momentum": 0.9, "nesterov": false, "weight_decay": 0}"#,
    r#"{"type": "adam", "lr": 0.003, "weight_decay": 0}"#,
    r#"{"type": "adamw", "lr": 0.003, "weight_decay": 0.01}"#,
    r#"{"type": "adadelta", "lr": 1, "rho": 0.9, "weight_decay": 0}"#,
];

pub(crate) const SCHEDULES: [&str; 4] = [
    r#"{"type": "constant"}"#,
    r#"{"type": "step", "every": 1, "gamma": 0.7}"#,
    r#"{"type": "milestones", "epochs": [1], "gamma": 0.1}"#,
    r#"{"type": "cosine", "warmup_steps": 10}"#,
];

/// The keys in the order that a reader expects. Other keys follow in the alphabet's order.
const KEY_ORDER: [&str; 17] = [
    "type",
    "version",
    "name",
    "seed",
    "data",
    "dataset",
    "layers",
    "optimizer",
    "schedule",
    "batch_size",
    "channels",
    "kernel",
    "size",
    "stride",
    "lr",
    "train_limit",
    "epochs",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// Puts a value at a JSON pointer. Null removes what is there.
    Set(String, Value),
    /// Adds a layer where it is likely to fit.
    AddLayer(Value),
    RemoveLayer(usize),
    /// Swaps a layer with the next.
    LowerLayer(usize),
    /// Trains on this set, or with `None` on MNIST. The last linear layer gets a unit for each class.
    UseData(Option<(String, Source)>),
}

/// Returns the entry of a list above whose `type` is `kind`.
pub(crate) fn template<'a>(list: impl IntoIterator<Item = &'a str>, kind: &str) -> Option<Value> {
    list.into_iter()
        .filter_map(|json| serde_json::from_str::<Value>(json).ok())
        .find(|value| value["type"] == *kind.trim().to_lowercase())
}

pub(crate) fn layers(draft: &Value) -> &[Value] {
    draft["layers"].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn apply(draft: &mut Value, edit: Edit) {
    let mut list = layers(draft).to_vec();
    let last_of = |list: &[Value], kind: &str| list.iter().rposition(|layer| layer["type"] == kind);
    match edit {
        Edit::Set(pointer, value) => return set(draft, &pointer, value),
        Edit::AddLayer(layer) => {
            let needs_image = layer_offers().any(|offer| offer.needs_image && layer["type"] == offer.name);
            let before = needs_image.then(|| list.iter().position(|layer| layer["type"] == "flatten")).flatten();
            let is_first_linear = layer["type"] == "linear" && last_of(&list, "linear").is_none();
            list.insert(before.or(last_of(&list, "linear")).filter(|_| !is_first_linear).unwrap_or(list.len()), layer);
        }
        Edit::RemoveLayer(index) if index < list.len() => drop(list.remove(index)),
        Edit::LowerLayer(index) if index + 1 < list.len() => list.swap(index, index + 1),
        Edit::RemoveLayer(_) | Edit::LowerLayer(_) => {}
        Edit::UseData(data) => {
            let classes = data.as_ref().map_or(10, |(_, source)| source.classes);
            if let Some(last) = last_of(&list, "linear") {
                set(&mut list[last], "/units", classes.into());
            }
            let (name, source) = data.unzip();
            set(draft, "/data/dataset", name.unwrap_or_else(|| "mnist".into()).into());
            set(draft, "/data/source", json!(source));
        }
    }
    set(draft, "/layers", list.into());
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

/// Returns the digest of a draft's data set, or `None` for MNIST.
pub(crate) fn set_digest(draft: &Value) -> Option<&str> {
    draft["data"]["source"]["digest"].as_str()
}

/// Names a draft's data set, for a sentence.
pub(crate) fn set_name(draft: &Value) -> String {
    match set_digest(draft) {
        Some(digest) => format!("“{:.LONGEST_SET_NAME$}”", draft["data"]["dataset"].as_str().unwrap_or(digest)),
        None => "MNIST".into(),
    }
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
    layers(draft).iter().rfind(|layer| layer["type"] == "linear")?["units"].as_u64()
}

/// Lays JSON out as a person would: a line for each setting and each layer.
pub(crate) fn pretty(draft: &Value) -> String {
    let line =
        |(key, value): (&String, &Value)| match value.as_array().filter(|items| key == "layers" && !items.is_empty()) {
            Some(items) => {
                format!("  \"layers\": [\n    {}\n  ]", items.iter().map(inline).collect::<Vec<_>>().join(",\n    "))
            }
            None => format!("  {}: {}", json!(key), inline(value)),
        };
    format!("{{\n{}\n}}\n", in_order(draft).into_iter().map(line).collect::<Vec<_>>().join(",\n"))
}

pub(crate) fn inline(value: &Value) -> String {
    match value {
        Value::Object(_) => format!(
            "{{{}}}",
            in_order(value)
                .iter()
                .map(|(key, value)| format!("{}: {}", json!(key), inline(value)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        plain => plain.to_string(),
    }
}

pub(crate) fn in_order(object: &Value) -> Vec<(&String, &Value)> {
    let mut fields: Vec<_> = object.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(key, _)| KEY_ORDER.iter().position(|known| known == key).unwrap_or(usize::MAX));
    fields
}

/// Returns the settings in which specs differ, each with every spec's value.
pub(crate) fn differences(specs: &[&Spec]) -> Vec<(String, Vec<String>)> {
    let all: Vec<_> = specs.iter().map(|spec| settings(spec)).collect();
    let mut rows = Vec::<(String, Vec<String>)>::new();
    for (name, _) in all.iter().flatten() {
        let value = |own: &Vec<(String, String)>| {
            own.iter().find(|(key, _)| key == name).map_or("–".into(), |(_, value)| value.clone())
        };
        let values: Vec<_> = all.iter().map(value).collect();
        if values.iter().any(|value| *value != values[0]) && rows.iter().all(|(known, _)| known != name) {
            rows.push((name.clone(), values));
        }
    }
    rows
}

fn settings(spec: &Spec) -> Vec<(String, String)> {
    let json = spec.to_value();
    let mut settings = Vec::new();
    let plain = |value: &Value| inline(value).replace(['"', '{', '}'], "").replace("type: ", "");
    for (key, value) in in_order(&json).into_iter().filter(|(key, _)| *key != "name") {
        match value {
            Value::Object(_) => settings.extend(
                in_order(value)
                    .into_iter()
                    .map(|(field, value)| (format!("{key}.{field}"), format!("{:.24}", plain(value)))),
            ),
            Value::Array(layers) => settings
                .extend(layers.iter().enumerate().map(|(index, layer)| (format!("layer {index}"), plain(layer)))),
            _ => settings.push((key.clone(), format!("{:.12}", plain(value)))),
        }
    }
    settings
}
