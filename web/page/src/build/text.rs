//! A spec as text: its JSON laid out for reading, and the settings in which several differ.

use derby_spec::Spec;
use serde_json::{Value, json};

use super::layers::{self, BRANCHES};
use crate::ui::format;

/// The keys in the order that a reader expects. Other keys follow in the alphabet's order.
const KEY_ORDER: [&str; 22] = [
    "type",
    "version",
    "name",
    "seed",
    "data",
    "dataset",
    "augment",
    "layers",
    "shortcut",
    "label_smoothing",
    "optimizer",
    "schedule",
    "batch_size",
    "channels",
    "units",
    "kernel",
    "size",
    "stride",
    "padding",
    "lr",
    "train_limit",
    "epochs",
];

/// Nets that differ in more layers than this are simply other nets.
const MOST_DIFFERING_LAYERS: usize = 24;

/// Lays JSON out as a person would: a line for each setting, and for each layer at any depth.
pub(crate) fn pretty(draft: &Value) -> String {
    let lines: Vec<_> = in_order(draft).into_iter().map(|(key, value)| field(key, value, "  ")).collect();
    format!("{{\n  {}\n}}\n", lines.join(",\n  "))
}

/// `indent` is that of the line on which the field begins.
fn field(key: &str, value: &Value, indent: &str) -> String {
    let text = match value.as_array().filter(|items| BRANCHES.contains(&key) && !items.is_empty()) {
        Some(items) => {
            let inner = format!("{indent}  ");
            let lines: Vec<_> = items.iter().map(|item| inner.clone() + &inline(item, &inner)).collect();
            format!("[\n{}\n{indent}]", lines.join(",\n"))
        }
        None => inline(value, indent),
    };
    format!("{}: {text}", json!(key))
}

fn inline(value: &Value, indent: &str) -> String {
    match value {
        Value::Object(_) => {
            let fields: Vec<_> = in_order(value).into_iter().map(|(key, value)| field(key, value, indent)).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, indent)).collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

pub(super) fn in_order(object: &Value) -> Vec<(&String, &Value)> {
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
    let is_layer = |(name, _): &(String, _)| name.starts_with("layer ");
    if rows.iter().filter(|row| is_layer(row)).count() > MOST_DIFFERING_LAYERS {
        let size = |spec: &&Spec| {
            format!("{}, {} parameters", format::counted(spec.net().len(), "layer"), format::count(spec.parameters()))
        };
        rows.retain(|row| !is_layer(row));
        rows.insert(0, ("net".into(), specs.iter().map(size).collect()));
    }
    rows
}

fn settings(spec: &Spec) -> Vec<(String, String)> {
    let json = spec.to_value();
    let mut settings = Vec::new();
    let plain = |value: &Value| inline(value, "").replace(['"', '{', '}'], "").replace("type: ", "");
    let of_layer = |(path, layer): (String, &Value)| {
        let own = if layers::is_residual(layer) { &layer["type"] } else { layer };
        (format!("layer {path}"), plain(own))
    };
    for (key, value) in in_order(&json).into_iter().filter(|(key, _)| *key != "name") {
        match value {
            Value::Object(_) => settings.extend(
                in_order(value)
                    .into_iter()
                    .map(|(field, value)| (format!("{key}.{field}"), format!("{:.24}", plain(value)))),
            ),
            Value::Array(_) if key == "layers" => settings.extend(layers::walk(&json).into_iter().map(of_layer)),
            Value::Array(_) => settings.push((key.clone(), format!("{:.60}", plain(value)))),
            _ => settings.push((key.clone(), format!("{:.12}", plain(value)))),
        }
    }
    settings
}
