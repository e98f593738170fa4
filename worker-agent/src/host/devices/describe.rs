//! A device in words.

use derby_protocol::Device;

/// Gives a device's name, how it is used, and what to know about it.
pub(crate) fn describe(device: &Device) -> String {
    let emulated = if device.software { "software GPU, " } else { "" };
    let label = device.certified_in_words().unwrap_or_else(|| device.caution.clone());
    let stop = if label.is_empty() { "" } else { ". " };
    format!("{} ({emulated}{}){stop}{}", device.name, device.detail, label.trim_end_matches('.'))
}
