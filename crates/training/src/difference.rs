//! Says in words how a checkpoint's spec differs from a run's.

use derby_spec::Spec;
use serde_json::Value;

/// Names the spec `theirs`, and the first field in which it is not `ours`.
pub(crate) fn difference(theirs: &Spec, ours: &Spec) -> String {
    let label = |spec: &Spec| match spec.name() {
        Some(name) => format!("{:?}", format!("{name:.60}")),
        None => format!("{:.8}", spec.digest()),
    };
    let [their_label, our_label] = [theirs, ours].map(label);
    let specs = match their_label == our_label {
        true => format!("another spec named {their_label}"),
        false => format!("another spec, {their_label} and not {our_label}"),
    };
    if theirs.dataset() != ours.dataset() || theirs.source() != ours.source() {
        let [their_set, our_set] = [theirs, ours].map(|spec| {
            let digest = spec.source().map(|source| format!(" ({:.8})", source.digest)).unwrap_or_default();
            format!("{:?}{digest}", format!("{:.60}", spec.dataset()))
        });
        return format!("{specs}, on the data set {their_set} and not {our_set}");
    }
    match first_difference("", &theirs.to_value(), &ours.to_value()) {
        Some(field) => format!("{specs}, whose {field}"),
        None => specs,
    }
}

fn first_difference(path: &str, theirs: &Value, ours: &Value) -> Option<String> {
    let inside = |key: &dyn std::fmt::Display| if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
    match (theirs, ours) {
        _ if theirs == ours => None,
        (Value::Object(their_fields), Value::Object(our_fields)) if theirs.get("type") == ours.get("type") => {
            // Names change no result, and the version follows from the other fields.
            let mut keys =
                their_fields.keys().chain(our_fields.keys()).filter(|&key| key != "name" && key != "version");
            keys.find_map(|key| first_difference(&inside(key), &theirs[key], &ours[key]))
        }
        (Value::Object(_), Value::Object(_)) => first_difference(&inside(&"type"), &theirs["type"], &ours["type"]),
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            let mut pairs = theirs.iter().zip(ours).enumerate();
            pairs.find_map(|(index, (theirs, ours))| first_difference(&inside(&index), theirs, ours))
        }
        _ => Some(format!("`{path}` is {} and not {}", in_short(theirs), in_short(ours))),
    }
}

fn in_short(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        Value::Array(entries) => format!("a list of {}", entries.len()),
        other => format!("{:.60}", other.to_string()),
    }
}
