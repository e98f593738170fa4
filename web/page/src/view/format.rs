//! Numbers as people read them.

use derby_protocol::wire::Queue;
use derby_protocol::{Device, Record};

/// `1234567` as `1,234,567`.
pub(super) fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

pub(super) fn seconds(seconds: f64) -> String {
    format!("{seconds:.*} s", usize::from(seconds < 10.0) + usize::from(seconds < 100.0))
}

/// To three digits or more.
pub(super) fn figure(value: f64) -> String {
    match value {
        100.0.. => count(value.round() as u64),
        _ => format!("{value:.*}", (2.0 - value.log10().floor()).clamp(1.0, 6.0) as usize),
    }
}

/// A time that may be very short.
pub(super) fn brief(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} µs", figure(1e6 * seconds)),
        ..1.0 => format!("{} ms", figure(1e3 * seconds)),
        _ => format!("{} s", figure(seconds)),
    }
}

/// As precisely as a guess deserves.
pub(super) fn roughly(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

pub(super) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// A point's figure, to four digits or so.
pub(super) fn value(value: f64) -> String {
    if value.fract() == 0.0 { tick(value) } else { format!("{value:.*}", if value < 10.0 { 4 } else { 2 }) }
}

/// A message that was written to follow a colon, standing alone.
pub(super) fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let stop = if message.ends_with(['.', '?']) { "" } else { "." };
    format!("{}{}{stop}", letters.next().unwrap_or(' ').to_uppercase(), letters.as_str())
}

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

/// A round number, with only the digits that it needs.
pub(super) fn tick(value: f64) -> String {
    if value >= 1000.0 {
        return count(value.round() as u64);
    }
    format!("{value:.7}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(super) fn engine(device: &Device) -> String {
    if device.engine.is_empty() { String::new() } else { format!("{} · {}", device.engine, device.detail) }
}

/// Of a run on several devices: each one's share, and what they spent on communicating.
pub(super) fn ranks(record: &Record) -> Option<String> {
    let ranks = record
        .started
        .as_ref()?
        .ranks
        .iter()
        .map(|rank| format!("{} on {} takes {}", rank.device, rank.host, rank.share));
    let communication =
        record.communication_seconds().map(|time| format!(" They spent {} communicating.", seconds(time)));
    Some(format!(
        " Of each batch, {}.{}",
        ranks.reduce(|all, rank| format!("{all}, {rank}"))?,
        communication.unwrap_or_default()
    ))
}

pub(super) fn queue(queue: Queue) -> String {
    match (queue.busy, queue.waiting) {
        (false, 0) => "Free".into(),
        (true, 0) => "Busy, none waiting".into(),
        (_, waiting) => format!("Busy, {waiting} waiting"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([count(0), count(999), count(1_002_003)], ["0", "999", "1,002,003"]);
        assert_eq!([seconds(0.456), seconds(12.34), seconds(456.7)], ["0.46 s", "12.3 s", "457 s"]);
        assert_eq!([tick(0.0), tick(0.1 + 0.2), tick(100.0), tick(2000.0)], ["0", "0.3", "100", "2,000"]);
    }
}
