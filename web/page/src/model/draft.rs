//! A spec's JSON while it is being edited, and so perhaps wrong.

use derby_spec::{Source, Spec};
use serde_json::{Value, json};

/// Each kind of layer as it is added, and what it does.
pub(crate) const LAYERS: [(&str, &str); 11] = [
    (
        r#"{"type": "conv2d", "channels": 8, "kernel": 3, "stride": 1, "padding": 0}"#,
        "slides small filters over the image",
    ),
    (r#"{"type": "max_pool", "size": 2, "stride": 2}"#, "keeps each patch's largest value"),
    (r#"{"type": "avg_pool", "size": 2, "stride": 2}"#, "keeps each patch's mean"),
    (r#"{"type": "flatten"}"#, "lays an image out as a list"),
    (r#"{"type": "linear", "units": 32}"#, "connects every input to every output"),
    (r#"{"type": "relu"}"#, "turns negative values to zero"),
    (r#"{"type": "tanh"}"#, "squeezes values between −1 and 1"),
    (r#"{"type": "sigmoid"}"#, "squeezes values between 0 and 1"),
    (r#"{"type": "batch_norm"}"#, "rescales values by the batch's mean and spread"),
    (r#"{"type": "dropout", "p": 0.25}"#, "zeroes random values in training"),
    (r#"{"type": "dropout2d", "p": 0.25}"#, "zeroes random channels in training"),
];

/// With rates that suit each.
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

/// As a reader expects them. Other keys follow in the alphabet's order.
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
    /// A JSON pointer, and what to put there. Null removes it.
    Set(String, Value),
    /// Where it is likely to fit.
    AddLayer(Value),
    RemoveLayer(usize),
    /// Swaps a layer with the next.
    LowerLayer(usize),
    /// `None` is MNIST. The last linear layer gets a unit for each class.
    UseData(Option<(String, Source)>),
}

/// The entry of a list above whose `type` this is.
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
            let needs_image = ["conv2d", "max_pool", "avg_pool", "dropout2d"].iter().any(|kind| layer["type"] == *kind);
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

/// What was typed into a number's box. Text that is no number stays text, for the spec's own message to quote.
pub(crate) fn typed_number(text: &str) -> Value {
    let plain: String = text.chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
    // In "10,000" the comma groups digits, and in "0,001" it is a decimal mark.
    let is_grouped = !plain.starts_with(['0', ',']) && plain.split(',').skip(1).all(|group| group.len() == 3);
    match plain.replace(',', if is_grouped { "" } else { "." }).parse::<f64>() {
        _ if plain.is_empty() => Value::Null,
        Ok(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        Ok(number) if number.is_finite() => number.into(),
        _ => text.into(),
    }
}

/// The same for a whole number, where the dot of "10.000" can only group digits.
pub(crate) fn typed_count(text: &str) -> Value {
    let is_group = |group: &str| group.len() == 3 && group.bytes().all(|digit| digit.is_ascii_digit());
    let is_grouped = !text.trim().starts_with(['0', '.']) && text.trim().split('.').skip(1).all(is_group);
    match typed_number(&text.replace('.', "")) {
        Value::Number(count) if is_grouped => count.into(),
        _ => typed_number(text),
    }
}

/// The units of the last linear layer, which is the one that [`Edit::UseData`] changes.
pub(crate) fn output_units(draft: &Value) -> Option<u64> {
    layers(draft).iter().rfind(|layer| layer["type"] == "linear")?["units"].as_u64()
}

/// JSON as a person would lay it out: a line for each setting and each layer.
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

/// The settings in which specs differ, each with every spec's value.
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
    let (json, mut settings) = (spec.to_value(), Vec::new());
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
