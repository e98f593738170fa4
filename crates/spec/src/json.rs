//! From a file's bytes, as editors really save them, to a JSON value.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::error::{WHOLE_SPEC, excerpt};
use crate::{SpecError, lfs, limits, syntax};

pub(crate) fn read(bytes: &[u8]) -> Result<Value, SpecError> {
    let refuse = |problem: String| SpecError::new(WHOLE_SPEC, problem);
    if bytes.len() > limits::TEXT_BYTES {
        let limit = limits::TEXT_BYTES / 1024;
        return Err(refuse(format!("the text is over the limit of {limit} KiB; check that this is the spec's file")));
    }
    lfs::refuse_lfs_pointer(bytes).map_err(|problem| refuse(problem.into()))?;
    let typed =
        decode_text(bytes).ok_or_else(|| refuse("this is not UTF-8 text; save the spec as UTF-8 JSON".into()))?;
    let invalid = |problem: String| refuse(format!("not valid JSON: {}", syntax::diagnose(&typed).unwrap_or(problem)));
    // Comments and trailing commas become spaces, so lines and columns still match the file.
    let mut text = typed.clone();
    json_strip_comments::strip(&mut text)
        .map_err(|_| invalid("a stray `/` or an open comment; remove or close it".into()))?;
    if text.trim().is_empty() {
        return Err(refuse(
            "it is empty; write `layers`, `optimizer`, `batch_size` and `epochs` in a JSON object".into(),
        ));
    }
    serde_json::from_str::<UniqueKeys>(&text)
        .and_then(|_| serde_json::from_str(&text))
        .map_err(|error| invalid(format!("{error}; correct the text there")))
}

/// Returns a file's text without its byte order mark, from UTF-8 or from the UTF-16 that PowerShell's `>` writes.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(rest.as_chunks().0.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

/// Any JSON in which no object repeats a key. `Value` would silently keep the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("`{}` is given twice", excerpt(&key))));
            }
        }
        Ok(self)
    }
}
