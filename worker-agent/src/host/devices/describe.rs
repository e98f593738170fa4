//! A device in words.

use derby_protocol::Device;

/// Gives a device's name, how it is used, and what to know about it.
pub(crate) fn describe(device: &Device) -> String {
    let emulated = if device.software { "software GPU, " } else { "" };
    let stop = if device.caution.is_empty() { "" } else { ". " };
    format!("{} ({emulated}{}){stop}{}", device.name, device.detail, device.caution.trim_end_matches('.'))
}
