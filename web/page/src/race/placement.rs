//! Where a lane runs, and which lanes the page must keep apart.

use derby_protocol::Device;
use serde::{Deserialize, Serialize};

use crate::agents::Agent;
use crate::shell::BrowserEngine;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Browser(BrowserEngine),
    /// The agent at this address.
    Agent(String),
    /// The recording in this file.
    Recording(String),
}

/// A device, and the place through which the page reaches it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub place: Place,
    pub device: Device,
    /// Whether the device is in the browser's machine, or may be.
    pub is_here: bool,
}

impl Placement {
    pub(crate) fn on(agent: &Agent, device: Device) -> Self {
        let is_here = agent.welcome.same_machine && device.host == agent.welcome.host;
        Self { place: Place::Agent(agent.link.address.clone()), device, is_here }
    }

    /// Returns its agent's address.
    pub(super) fn agent(&self) -> Option<&str> {
        if let Place::Agent(address) = &self.place { Some(address) } else { None }
    }

    /// Places a device in this browser. `hardware` is `cpu` or `gpu`.
    pub(super) fn in_browser(engine: BrowserEngine, mut device: Device, hardware: &str) -> Self {
        device.host = "browser".into();
        device.hardware = hardware.into();
        Self { place: Place::Browser(engine), device, is_here: true }
    }

    /// Returns whether the page must keep the two apart, because their devices [compete](Device::competes_with).
    ///
    /// An agent does so itself for its own lanes, even with the page closed.
    pub(super) fn must_take_turns_with(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Place::Agent(ours), Place::Agent(theirs)) => ours != theirs && self.device.competes_with(&other.device),
            _ => self.is_here && other.is_here && self.as_browser_sees_it().competes_with(&other.as_browser_sees_it()),
        }
    }

    /// Returns whether the two devices are one processor, as far as the page can tell.
    pub(crate) fn competes_with(&self, other: &Self) -> bool {
        self.must_take_turns_with(other) || self.place == other.place && self.device.competes_with(&other.device)
    }

    /// Returns whether it is the CPU of the browser's machine.
    pub(super) fn is_local_cpu(&self) -> bool {
        self.is_here && self.device.hardware == "cpu"
    }

    /// Returns a device of the browser's machine as one CPU or one GPU. A browser does not say which card it uses.
    fn as_browser_sees_it(&self) -> Device {
        let mut device = Device::default();
        device.hardware = if self.is_local_cpu() { "cpu" } else { "gpu" }.into();
        device
    }
}
