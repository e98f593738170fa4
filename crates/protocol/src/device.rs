//! Devices, and the IDs that select them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A run can use this many devices of one host together.
const MOST_LOCAL_RANKS: usize = 16;

/// This kind's ranks are processes on the one CPU, so its indices only count them.
const TORCH_CPU: &str = "torch-cpu";

/// Describes hardware, and the engine that drives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// This selects the device on its host, such as `cpu`. That of a node that has joined an agent is `HOST/cpu`.
    pub id: String,
    /// This is the hardware's own name.
    pub name: String,
    pub engine: String,
    /// This says how the engine uses the hardware, such as `AVX2, 2 threads`.
    pub detail: String,
    /// This is equal for the devices of one agent's machine, or of one browser.
    pub host: String,
    /// This is equal for a host's devices that compete for one processor. Several ranks' values are joined by `+`.
    pub hardware: String,
    /// This marks a GPU that the CPU emulates.
    pub software: bool,
    /// This marks an imitation for tests, which is not the hardware that its kind names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
    /// This is what a user should know before trusting its figures.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub caution: String,
    /// This is the day on which it passed `certify` with the software that it has now. Then it has no caution.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub certified: String,
    /// This is the version of a card's driver. An agent lists its devices without it, and a run has it in `hosts`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub driver: String,
    /// This gives the version of each library that its engine computes with. It travels as `driver` does.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<String, String>,
}

impl Device {
    /// Makes a device with these three fields, and the others empty.
    pub fn new(id: impl Into<String>, name: impl Into<String>, engine: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), engine: engine.into(), ..Self::default() }
    }

    /// Says that the device is certified, if it is.
    #[doc(hidden)]
    pub fn certified_in_words(&self) -> Option<String> {
        (!self.certified.is_empty()).then(|| format!("Certified on {}.", self.certified))
    }

    /// Returns a key that is equal for devices that use the same processors, whichever engines drive them.
    pub fn processor(&self) -> String {
        format!("{}/{}", self.host, self.hardware)
    }

    /// Returns the [`processor`](Self::processor) of each rank.
    pub fn processors(&self) -> impl Iterator<Item = String> {
        self.hardware.split('+').map(|hardware| format!("{}/{hardware}", self.host))
    }

    /// Tells whether the two devices share a processor, so that one would slow the other down.
    pub fn competes_with(&self, other: &Self) -> bool {
        self.processors().any(|ours| other.processors().any(|theirs| ours == theirs))
    }

    /// Returns the device that `id` names: one of those `offered`, or several together, such as `cuda:0+1`.
    pub fn select(offered: &[Self], id: &str) -> Result<Self, SelectError> {
        let find = |id: &str| offered.iter().find(|device| device.id == id);
        if let Some(device) = find(id) {
            return Ok(device.clone());
        }
        let DeviceId { stem, indices } = DeviceId::parse(id)?;
        let is_cpu = stem.rsplit('/').next() == Some(TORCH_CPU);
        let member = |index: &usize| {
            let id = if is_cpu { stem.clone() } else { format!("{stem}:{index}") };
            find(&id).ok_or(SelectError::Missing(id))
        };
        let members = indices.as_deref().unwrap_or(&[0]).iter().map(member).collect::<Result<Vec<_>, _>>()?;
        let mut group = members[0].clone();
        if members.len() > 1 {
            let mut hardware: Vec<_> = members.iter().map(|member| member.hardware.as_str()).collect();
            hardware.sort_unstable();
            hardware.dedup();
            group.id = id.to_owned();
            group.certified.clear();
            group.hardware = hardware.join("+");
            group.detail = format!("{}, {} ranks", group.detail, members.len());
        }
        Ok(group)
    }
}

/// Holds the parts of a device's ID.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceId {
    /// This is the kind, with its node if it has one: `cuda`, or `gpu-node/cuda`.
    pub stem: String,
    /// The indices all differ, and there is at least one. A bare kind has `None`.
    pub indices: Option<Vec<usize>>,
}

impl DeviceId {
    /// Takes an ID such as `cuda:0+1` apart, and checks that its devices can train together.
    pub fn parse(id: &str) -> Result<Self, SelectError> {
        let Some((stem, list)) = id.split_once(':') else { return Ok(Self { stem: id.into(), indices: None }) };
        let index = |text: &str| text.parse::<u16>().map(usize::from).map_err(|_| SelectError::Missing(id.into()));
        let indices = list.split('+').take(MOST_LOCAL_RANKS + 1).map(index).collect::<Result<Vec<_>, _>>()?;
        let repeated = indices.iter().enumerate().find(|(at, index)| indices[..*at].contains(index));
        match (indices.len(), stem.rsplit('/').next(), repeated) {
            (count, ..) if count > MOST_LOCAL_RANKS => Err(SelectError::TooMany),
            (1, ..) | (_, Some("cuda" | "hpu" | TORCH_CPU), None) => {
                Ok(Self { stem: stem.into(), indices: Some(indices) })
            }
            (_, _, Some((_, index))) => Err(SelectError::Twice(format!("{stem}:{index}"))),
            (_, _, None) => Err(SelectError::NoTeams),
        }
    }
}

/// Says why an ID names no device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    #[error("there is no device {0:?}")]
    Missing(String),
    #[error("two ranks would share {0}; name each device once")]
    Twice(String),
    #[error("only cuda, hpu and torch-cpu devices train together; name one device")]
    NoTeams,
    #[error("a group of ranks has at most {MOST_LOCAL_RANKS} devices of one host; name fewer")]
    TooMany,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(id: &str) -> Result<Device, SelectError> {
        let offered = [("cpu", "cpu"), ("torch-cpu", "cpu"), ("cuda:0", "b"), ("cuda:1", "a"), ("gpu:0", "a")]
            .into_iter()
            .chain([("far/hpu:0", "x"), ("far/hpu:1", "y")])
            .map(|(id, hardware)| Device { hardware: hardware.into(), ..Device::new(id, "", "") });
        Device::select(&offered.collect::<Vec<_>>(), id)
    }

    #[test]
    fn ids_name_devices_and_groups_of_ranks() {
        for (id, selected, hardware) in [
            ("cuda", "cuda:0", "b"),
            ("cuda:0+1", "cuda:0+1", "a+b"),
            ("torch-cpu:0", "torch-cpu", "cpu"),
            ("torch-cpu:0+1+2", "torch-cpu:0+1+2", "cpu"),
            ("far/hpu:1+0", "far/hpu:1+0", "x+y"),
        ] {
            let device = select(id).unwrap();
            assert_eq!((&*device.id, &*device.hardware), (selected, hardware));
        }
    }

    #[test]
    fn bad_ids_are_refused() {
        let long = format!("torch-cpu:{}", (0..17).map(|index| index.to_string()).collect::<Vec<_>>().join("+"));
        for (id, error) in [
            ("cuda:0+2", SelectError::Missing("cuda:2".into())),
            ("cuda:0+", SelectError::Missing("cuda:0+".into())),
            ("cuda:1+1", SelectError::Twice("cuda:1".into())),
            ("gpu:0+1", SelectError::NoTeams),
            (&long, SelectError::TooMany),
        ] {
            assert_eq!(select(id), Err(error));
        }
    }

    #[test]
    fn a_group_competes_with_whatever_drives_one_of_its_cards() {
        let compete = |a, b| select(a).unwrap().competes_with(&select(b).unwrap());
        assert_eq!([compete("cuda:0+1", "gpu:0"), compete("cuda:0", "gpu:0")], [true, false]);
    }
}
