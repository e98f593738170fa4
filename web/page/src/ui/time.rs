//! Dates and times in the user's own form.

use js_sys::{Date, JSON};

/// Writes a time, given in milliseconds since 1970, to the minute.
pub(crate) fn local_time(milliseconds: f64) -> String {
    let options = JSON::parse(r#"{"dateStyle": "medium", "timeStyle": "short"}"#).unwrap_or_default();
    Date::new(&milliseconds.into()).to_locale_string("default", &options).into()
}
