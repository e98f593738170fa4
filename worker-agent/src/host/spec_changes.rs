//! Changes to a spec's JSON, as a command line gives them.

use std::fmt;
use std::str::FromStr;

use derby_spec::{Spec, SpecError};
use serde_json::{Map, Value};

/// A path is far shorter in any valid spec.
const MOST_DEPTH: usize = 32;

/// A new value for the field at a path, such as `optimizer.lr=0.1`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    path: Vec<String>,
    text: String,
    value: Value,
}

impl FromStr for Change {
    type Err = String;

    fn from_str(argument: &str) -> Result<Self, String> {
        let (path, text) = argument.split_once('=').ok_or("write it as PATH=VALUE, such as optimizer.lr=0.1")?;
        Self::new(path, text)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.path(), self.text)
    }
}

impl Change {
    /// Reads a path whose parts are joined by `.` or stand in `[]`, and a value that is JSON or else plain text.
    pub(crate) fn new(path: &str, text: &str) -> Result<Self, String> {
        let path: Vec<_> = path.trim().replace(']', "").split(['.', '[']).map(str::to_owned).collect();
        if path.iter().any(String::is_empty) || path.len() > MOST_DEPTH {
            return Err("a path is names and numbers with `.` between them, such as layers.0.channels".into());
        }
        let text = text.trim();
        // A shell's user writes .1 and Python's True, which are no JSON.
        let number = text.parse::<f64>().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
        let truth = text.to_ascii_lowercase().parse::<bool>().ok().map(Value::Bool);
        let value = match serde_json::from_str(text) {
            Ok(value) => value,
            Err(_) if text.is_empty() => return Err("give a value after `=`, or null for the field's default".into()),
            Err(error) if text.starts_with(['{', '[', '"']) => {
                return Err(format!("the value is broken JSON ({error}); put the whole argument in single quotes"));
            }
            Err(_) => number.or(truth).unwrap_or_else(|| text.into()),
        };
        let is_text = matches!(path.last().map(String::as_str), Some("name" | "dataset")) && !value.is_null();
        let value = if is_text && !value.is_string() { text.into() } else { value };
        Ok(Self { path, text: text.into(), value })
    }

    pub(crate) fn path(&self) -> String {
        self.path.join(".")
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    /// Returns the object or list that holds the field, and makes any object on the way that is missing.
    fn holder<'a>(&self, mut json: &'a mut Value) -> Result<&'a mut Value, String> {
        for (depth, part) in self.path.iter().enumerate() {
            let so_far = if depth == 0 { "the spec".into() } else { format!("`{}`", self.path[..depth].join(".")) };
            if json.is_null() {
                *json = Map::new().into();
            }
            match &*json {
                Value::Object(_) => {}
                Value::Array(items) if index(part, items.len()).is_some() => {}
                Value::Array(items) => {
                    let count = items.len();
                    return Err(format!("{so_far} is a list of {count}; use a number from 0, or from -1 for the last"));
                }
                _ => return Err(format!("{so_far} has no fields; give it a whole value")),
            }
            if depth + 1 < self.path.len() {
                json = match json.as_array().and_then(|items| index(part, items.len())) {
                    Some(at) => &mut json[at],
                    None => &mut json[part],
                };
            }
        }
        Ok(json)
    }

    fn apply(&self, json: &mut Value) -> Result<(), String> {
        let field = &self.path[self.path.len() - 1];
        match self.holder(json)? {
            Value::Array(items) => {
                let at = index(field, items.len()).unwrap_or_default();
                items.splice(at..=at, Some(self.value.clone()).filter(|value| !value.is_null()));
            }
            Value::Object(fields) if self.value.is_null() => _ = fields.remove(field),
            holder => {
                // These describe the set that was named before.
                if self.path == ["data", "dataset"] && holder[field] != self.value {
                    holder["source"].take();
                    holder["synthetic"].take();
                }
                holder[field] = self.value.clone();
            }
        }
        Ok(())
    }

    /// Removes the field that an error calls unknown, if this change's new `type` has left it over.
    fn remove_leftover(&self, json: &mut Value, error: &SpecError, changes: &[Self]) -> bool {
        let unknown = error.problem().strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
        let (Some(field), Some((last, owner))) = (unknown, self.path.split_last()) else { return false };
        let is_asked_for = changes.iter().any(|change| change.path.split_last() == Some((&field.to_owned(), owner)));
        let is_ours = last == "type" && error.to_string().contains(&format!("({})", self.text));
        let fields = self.holder(json).ok().and_then(Value::as_object_mut);
        is_ours && !is_asked_for && fields.and_then(|fields| fields.remove(field)).is_some()
    }
}

/// Reads a list's index, which counts from the end if it is negative.
fn index(part: &str, count: usize) -> Option<usize> {
    let index: isize = part.parse().ok()?;
    let index = if index < 0 { count.checked_add_signed(index)? } else { index.unsigned_abs() };
    (index < count).then_some(index)
}

/// Makes the changes in their order. The result is not checked, since its data set may not be known yet.
pub(super) fn apply(json: &mut Value, changes: &[Change]) -> Result<(), String> {
    for change in changes {
        change.apply(json).map_err(|problem| format!("{:.80}: {problem}", change.to_string()))?;
    }
    // With `optimizer.type=sgd`, Adam's `betas` go and its `lr` stays. Only the spec's parser knows which are which.
    while let Err(error) = Spec::read(json.to_string())
        && changes.iter().any(|change| change.remove_leftover(json, &error, changes))
    {}
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(arguments: &[&str]) -> Result<Value, String> {
        let mut json = derby_spec::presets::find("quick").unwrap().spec().to_value();
        let changes = arguments.iter().map(|argument| argument.parse()).collect::<Result<Vec<_>, _>>()?;
        apply(&mut json, &changes).map(|()| json)
    }

    #[test]
    fn a_change_sets_the_field_at_its_path() {
        for (arguments, pointer, expected) in [
            (&["epochs=9", "epochs=3"][..], "/epochs", Some(json!(3))),
            (&["optimizer.lr=.1"], "/optimizer/lr", Some(json!(0.1))),
            (&["optimizer.nesterov=True"], "/optimizer/nesterov", Some(json!(true))),
            (&["optimizer.betas=[0.5, 0.6]", "optimizer.betas.1=0.7"], "/optimizer/betas", Some(json!([0.5, 0.7]))),
            (&["layers[0].channels=4"], "/layers/0/channels", Some(json!(4))),
            (&["layers.-1.units=7"], "/layers/9/units", Some(json!(7))),
            (&["layers.1=null"], "/layers/1/type", Some(json!("relu"))),
            (&["name=2024"], "/name", Some(json!("2024"))),
            (&["name=a=b, c"], "/name", Some(json!("a=b, c"))),
            (&["data.augment.flip=true"], "/data/augment", Some(json!({"flip": true}))),
            (&["target_accuracy=null"], "/target_accuracy", None),
            (&["optimizer.type=sgd"], "/optimizer", Some(json!({"type": "sgd", "lr": 0.006, "weight_decay": 0.01}))),
            (&["optimizer.eps=1", "optimizer.type=sgd"], "/optimizer/eps", Some(json!(1))),
        ] {
            assert_eq!(changed(arguments).unwrap().pointer(pointer), expected.as_ref(), "{arguments:?}");
        }
    }

    #[test]
    fn a_change_that_cannot_be_made_says_why() {
        for (argument, words) in [
            ("epochs", "PATH=VALUE"),
            ("epochs=", "give a value"),
            ("optimizer..lr=1", "a path is"),
            ("schedule={type:cosine}", "single quotes"),
            ("layers.10.units=1", "`layers` is a list of 10"),
            ("layers.-11=null", "`layers` is a list of 10"),
            ("layers.units=1", "`layers` is a list of 10"),
            ("epochs.count=1", "`epochs` has no fields"),
        ] {
            assert!(changed(&[argument]).unwrap_err().contains(words), "{argument}");
        }
    }
}
