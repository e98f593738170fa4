//! Reads one JSON object's fields, with errors that say where, what came and what to write.

use serde_json::{Map, Value};
use strum::VariantArray;

use crate::SpecError;
use crate::advice::{self, Role};
use crate::error::excerpt;

/// The values that a field may take.
pub(crate) struct Rule<T> {
    pub wanted: &'static str,
    pub read: fn(&Value) -> Option<T>,
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    // Adding zero turns -0 into 0, so that both have one digest.
    value.as_f64().map(|number| number + 0.0)
}

pub(crate) fn whole(value: &Value) -> Option<usize> {
    number(value).filter(|n| n.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(n)).map(|n| n as usize)
}

pub(crate) fn below_one(value: &Value) -> Option<f64> {
    number(value).filter(|n| (0.0..1.0).contains(n))
}

pub(crate) const WHOLE: Rule<usize> = Rule { wanted: "a whole number from 0 to 4294967295", read: whole };
pub(crate) const COUNT: Rule<usize> =
    Rule { wanted: "a whole number from 1 to 4294967295", read: |v| whole(v).filter(|&n| n > 0) };
pub(crate) const NUMBER: Rule<f64> = Rule { wanted: "a number", read: number };
pub(crate) const POSITIVE: Rule<f64> = Rule { wanted: "a number above 0", read: |v| number(v).filter(|&n| n > 0.0) };
pub(crate) const NOT_NEGATIVE: Rule<f64> =
    Rule { wanted: "a number of at least 0", read: |v| number(v).filter(|&n| n >= 0.0) };
pub(crate) const BELOW_ONE: Rule<f64> = Rule { wanted: "a number of at least 0 and below 1", read: below_one };
pub(crate) const FLAG: Rule<bool> = Rule { wanted: "true or false", read: Value::as_bool };
pub(crate) const TEXT: Rule<String> = Rule { wanted: "text in quotes", read: |v| v.as_str().map(str::to_owned) };

pub(crate) struct Fields<'a> {
    pub place: String,
    object: &'a Map<String, Value>,
}

impl<'a> Fields<'a> {
    pub(crate) fn of(value: &'a Value, place: impl Into<String>) -> Result<Self, SpecError> {
        match value.as_object() {
            Some(object) => Ok(Self { place: place.into(), object }),
            None => Err(SpecError::new(place, format!("this is {}; use an object, in braces", shown(value)))),
        }
    }

    /// Does the same for an object that has a `type`, which people often write by itself.
    pub(crate) fn of_typed(value: &'a Value, place: impl Into<String>) -> Result<Self, SpecError> {
        if !value.is_string() {
            return Self::of(value, place);
        }
        let word = shown(value);
        Err(SpecError::new(place, format!(r#"this is {word}; use an object, such as {{"type": {word}}}"#)))
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> SpecError {
        SpecError::new(&self.place, problem)
    }

    /// Refuses any field but these. Call it before reading, so that a misspelt field is not reported as missing.
    pub(crate) fn allow(&self, known: &[&str]) -> Result<(), SpecError> {
        let Some((key, value)) = self.object.iter().find(|(key, _)| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let cure = match key.eq_ignore_ascii_case("activation") && self.place.starts_with("layer ") {
            true => advice::for_activation(value),
            false => advice::for_word(key, Role::Field, known),
        };
        Err(self.error(format!("unknown field `{}`; {cure}", excerpt(key))))
    }

    /// Returns the variant that the `type` field names, in any letter case.
    pub(crate) fn kind<T: VariantArray + Copy + Into<&'static str>>(&self) -> Result<T, SpecError> {
        let names: Vec<&str> = T::VARIANTS.iter().map(|&variant| variant.into()).collect();
        let Some(given) = self.optional("type", TEXT)? else {
            return Err(self.error(format!("`type` is missing; add one of {}", names.join(", "))));
        };
        match names.iter().position(|name| name.eq_ignore_ascii_case(given.trim())) {
            Some(index) => Ok(T::VARIANTS[index]),
            None => {
                let cure = advice::for_word(&given, Role::Type, &names);
                Err(self.error(format!("unknown type `{}`; {cure}", excerpt(&given))))
            }
        }
    }

    /// A field's value; `null` counts as absent.
    pub(crate) fn raw(&self, name: &str) -> Option<&'a Value> {
        self.object.get(name).filter(|value| !value.is_null())
    }

    pub(crate) fn optional<T>(&self, name: &str, rule: Rule<T>) -> Result<Option<T>, SpecError> {
        let refuse = |value| {
            let cure = advice::for_value(name, value).unwrap_or_else(|| format!("use {}", rule.wanted));
            self.error(format!("`{name}` is {}; {cure}", shown(value)))
        };
        self.raw(name).map(|value| (rule.read)(value).ok_or_else(|| refuse(value))).transpose()
    }

    pub(crate) fn or<T>(&self, name: &str, rule: Rule<T>, default: T) -> Result<T, SpecError> {
        Ok(self.optional(name, rule)?.unwrap_or(default))
    }

    pub(crate) fn required<T>(&self, name: &str, rule: Rule<T>) -> Result<T, SpecError> {
        let wanted = rule.wanted;
        self.optional(name, rule)?.ok_or_else(|| self.missing(name, wanted))
    }

    pub(crate) fn missing(&self, name: &str, wanted: &str) -> SpecError {
        self.error(format!("`{name}` is missing; add it, as {wanted}"))
    }
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string())
}
