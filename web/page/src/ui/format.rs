//! Numbers as people read them.

/// Writes `1234567` as `1,234,567`.
pub(crate) fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

pub(crate) fn seconds(seconds: f64) -> String {
    format!("{seconds:.*} s", usize::from(seconds < 10.0) + usize::from(seconds < 100.0))
}

/// Writes a number to three digits or more.
pub(crate) fn figure(value: f64) -> String {
    match value {
        100.0.. => count(value.round() as u64),
        _ => format!("{value:.*}", (2.0 - value.log10().floor()).clamp(1.0, 6.0) as usize),
    }
}

/// Writes a time that may be very short.
pub(crate) fn brief(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} µs", figure(1e6 * seconds)),
        ..1.0 => format!("{} ms", figure(1e3 * seconds)),
        _ => format!("{} s", figure(seconds)),
    }
}

/// Writes a time as precisely as a guess deserves.
pub(crate) fn roughly(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{} days", count((seconds / 86_400.0).round() as u64)),
    }
}

/// Writes an amount of memory as the engines do.
pub(crate) fn bytes(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mebibytes @ ..1024.0 => format!("{mebibytes:.0} MiB"),
        mebibytes => format!("{:.1} GiB", mebibytes / 1024.0),
    }
}

pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// Writes a point's value, to four digits or so.
pub(crate) fn value(value: f64) -> String {
    if value.fract() == 0.0 { tick(value) } else { format!("{value:.*}", if value < 10.0 { 4 } else { 2 }) }
}

/// Makes a sentence of a message that was written to follow a colon.
pub(crate) fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let stop = if message.ends_with(['.', '?']) { "" } else { "." };
    format!("{}{}{stop}", letters.next().unwrap_or(' ').to_uppercase(), letters.as_str())
}

pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

/// Writes a round number, with only the digits that it needs.
pub(crate) fn tick(value: f64) -> String {
    if value >= 1000.0 {
        return count(value.round() as u64);
    }
    format!("{value:.7}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Writes a loss, which can be of any size.
pub(crate) fn loss(loss: f64) -> String {
    if loss < 1e5 { figure(loss) } else { format!("{loss:.1e}") }
}

/// Writes a setting such as a learning rate as one would type it, to three digits.
pub(crate) fn setting(value: f64) -> String {
    let rounded = format!("{value:.2e}").parse().unwrap_or(value);
    if (1e-6..1e6).contains(&rounded) || rounded == 0.0 { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Writes a round number briefly enough for a chart's margin.
pub(crate) fn short_tick(value: f64) -> String {
    match value {
        _ if value.round() % 1000.0 != 0.0 => tick(value),
        1e6.. => format!("{}M", tick(value / 1e6)),
        1e4.. => format!("{}k", tick(value / 1e3)),
        _ => tick(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([count(0), count(999), count(1_002_003)], ["0", "999", "1,002,003"]);
        assert_eq!([seconds(0.456), seconds(12.34), seconds(456.7)], ["0.46 s", "12.3 s", "457 s"]);
        assert_eq!([5000.0, 65_536.0, 150_000.0, 1.5e6].map(short_tick), ["5,000", "65,536", "150k", "1.5M"]);
        assert_eq!([0.1 * 0.006, 0.5 * (1.0 - 0.9), 1e30, 0.0].map(setting), ["0.0006", "0.05", "1e30", "0"]);
        assert_eq!([tick(0.0), tick(0.1 + 0.2), tick(100.0), tick(2000.0)], ["0", "0.3", "100", "2,000"]);
    }
}
