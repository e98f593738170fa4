//! The machine that a run had.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Describes a machine as it was when a run began. What it cannot tell is empty or `None`.
///
/// Events are made to be shared, so this has no address, account, path or serial number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HostRecord {
    /// This is the `--name` of an agent or a node, or else the machine's own name.
    pub name: String,
    /// This is the kind of system and of processor, such as `linux x86_64`.
    pub platform: String,
    /// This is the system's release, with its kernel's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub system: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub processor: String,
    /// This counts the logical cores that the run may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// This is the load average over the last minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<f64>,
    /// This names each card that the run uses there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cards: Vec<String>,
    /// This is the version of those cards' driver.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub driver: String,
    /// This gives the version of each library that the run computes with.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<String, String>,
    /// This is the version of Digit Derby.
    pub version: String,
    /// This is when the record was made, in seconds since 1970 by the machine's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
}

// JSON has no NaN.
impl Eq for HostRecord {}

impl HostRecord {
    /// Drops what a machine's guests need not know: how well it is patched, and how busy others keep it.
    #[doc(hidden)]
    pub fn hide_from_guest(&mut self) {
        self.system.clear();
        self.driver.clear();
        self.libraries.clear();
        self.load = None;
    }
}
