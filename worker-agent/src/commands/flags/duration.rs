//! Reads the value of a flag that is a time.

use std::time::Duration;

/// Reads seconds, or a time with a unit.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    // A hundred years is for ever, and still fits in a clock.
    parsed
        .map(|time| time.min(Duration::from_hours(876_000)))
        .map_err(|_| "use seconds, or a time such as 90s, 10m, 12h or 7d")
}
