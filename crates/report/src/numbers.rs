//! Numbers and dates as a reader expects them.

use std::time::{Duration, UNIX_EPOCH};

/// Writes at least three digits, and commas between the thousands.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 99.95..1e15 => format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round() as u64)),
        size @ 1e-6..99.95 => format!("{value:.*}", (2.0 - size.log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}

pub(crate) fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Writes a count with its noun, such as `3 runs`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// Writes a size in the largest binary unit that it fills.
pub(crate) fn bytes(size: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB"];
    let unit = (size.max(1).ilog2() as usize / 10).min(units.len() - 1);
    let number = format!("{:.1}", size as f64 / (1u64 << (10 * unit)) as f64);
    format!("{} {}", number.trim_end_matches(".0"), units[unit])
}

/// Writes the day in UTC of a time in seconds since 1970, unless no real clock could show that.
pub(crate) fn date(seconds: u64) -> Option<String> {
    let time = (1..1 << 33).contains(&seconds).then(|| UNIX_EPOCH + Duration::from_secs(seconds))?;
    Some(format!("{:.10}", humantime::format_rfc3339(time).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [1_234_567.8, 99.96, 12.345, 0.012_34, 0.0, -1500.0, 1e300].map(figure),
            ["1,234,568", "100", "12.3", "0.0123", "0", "-1,500", "1.00e300"]
        );
        assert_eq!([0, 1024, 3 << 29].map(bytes), ["0 B", "1 KiB", "1.5 GiB"]);
        assert_eq!([1_769_817_600, 0, u64::MAX].map(date), [Some("2026-01-31".into()), None, None]);
    }
}
