//! Devices, and the IDs that select them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Precision;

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
    /// These are the precisions that its ID may end with, such as `bf16`. Only PyTorch's devices list any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub precisions: Vec<String>,
    /// These are those of its `precisions` that its hardware lacks, so that they are slower than float32.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub emulated: Vec<String>,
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

    /// Returns the precision that its ID chooses.
    #[doc(hidden)]
    pub fn precision(&self) -> Precision {
        Precision::split(&self.id).1
    }

    /// Tells whether it can compute in a precision.
    #[doc(hidden)]
    pub fn offers(&self, precision: Precision) -> bool {
        precision.is_exact() || self.precisions.iter().any(|name| name == precision.name())
    }

    /// Tells whether its hardware lacks a precision that it offers.
    #[doc(hidden)]
    pub fn emulates(&self, precision: Precision) -> bool {
        self.emulated.iter().any(|name| name == precision.name())
    }

    /// Returns the same hardware, labelled as computing in `precision`. One that has a precision already stays as it is.
    #[doc(hidden)]
    pub fn at(&self, precision: Precision) -> Result<Self, SelectError> {
        let mut device = self.clone();
        if precision.is_exact() || precision == self.precision() {
            return Ok(device);
        }
        if !self.offers(precision) || !self.precision().is_exact() {
            return Err(SelectError::NoPrecision(self.why_not(precision)));
        }
        device.id = precision.label(&self.id);
        // A certificate is for one precision.
        device.certified.clear();
        device.set_detail(&self.detail);
        device.set_caution(&self.caution);
        Ok(device)
    }

    /// Sets its `detail`, and adds any precision but float32.
    #[doc(hidden)]
    pub fn set_detail(&mut self, detail: &str) {
        self.detail = match self.precision() {
            Precision::Float32 => detail.into(),
            precision if self.emulates(precision) => format!("{detail}, emulated {precision}"),
            precision => format!("{detail}, {precision}"),
        };
    }

    /// Sets its `caution`, and adds one if its precision is emulated.
    #[doc(hidden)]
    pub fn set_caution(&mut self, caution: &str) {
        let precision = self.precision();
        let emulated = self
            .emulates(precision)
            .then(|| format!("This processor emulates {precision}, so it is slower in that than in float32."));
        self.caution = format!("{caution} {}", emulated.unwrap_or_default()).trim().into();
    }

    fn why_not(&self, precision: Precision) -> String {
        let id = &self.id;
        let others = Precision::ALL.into_iter().filter(|&other| self.offers(other)).map(|other| other.label(id));
        let others = others.collect::<Vec<_>>().join(" or ");
        match (&*self.engine, self.precisions.is_empty()) {
            _ if !self.precision().is_exact() => format!("{id} is on offer only in that precision; use it as it is"),
            ("pytorch", true) => format!(
                "{id} is offered by an earlier release of Digit Derby, which has no {precision}; upgrade its agent and \
                 its node, or leave out @{precision}"
            ),
            ("pytorch", false) => format!("{id} ({}) has no {precision}; use {others}", self.name),
            _ => format!(
                "{id} computes only in float32; leave out @{precision}, or use cuda:N@tf32, cuda:N@bf16, hpu:N@bf16 or \
                 torch-cpu@bf16"
            ),
        }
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
    ///
    /// An ending such as `@bf16` chooses a precision, which each of them must have.
    pub fn select(offered: &[Self], id: &str) -> Result<Self, SelectError> {
        let find = |id: &str| offered.iter().find(|device| device.id == id);
        let (plain, precision) = Precision::split(id);
        if let Some(device) = find(id) {
            return Ok(device.clone());
        }
        let listed = find(plain).map(|device| device.at(precision));
        if let Some(Ok(device)) = listed {
            return Ok(device);
        }
        let DeviceId { stem, indices, .. } = DeviceId::parse(id)?;
        let is_cpu = stem.rsplit('/').next() == Some(TORCH_CPU);
        let member = |index: &usize| {
            let id = if is_cpu { stem.clone() } else { format!("{stem}:{index}") };
            find(&id).ok_or(SelectError::Missing(id))
        };
        let members = indices.as_deref().unwrap_or(&[0]).iter().map(member).collect::<Result<Vec<_>, _>>();
        // A group's refusal names the card that is to blame, unless only the whole group is on offer.
        let members = members.map_err(|missing| listed.and_then(Result::err).unwrap_or(missing))?;
        members.iter().try_for_each(|member| member.at(precision).map(drop))?;
        let mut group = members[0].clone();
        if members.len() > 1 {
            let mut hardware: Vec<_> = members.iter().map(|member| member.hardware.as_str()).collect();
            hardware.sort_unstable();
            hardware.dedup();
            group.id = plain.to_owned();
            group.precisions.retain(|name| members.iter().all(|member| member.precisions.contains(name)));
            group.certified.clear();
            group.hardware = hardware.join("+");
            group.detail = format!("{}, {} ranks", group.detail, members.len());
        }
        group.at(precision)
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
    #[doc(hidden)]
    #[serde(default)]
    pub precision: Precision,
}

impl DeviceId {
    /// Takes an ID such as `cuda:0+1@bf16` apart, and checks that its devices can train together.
    pub fn parse(id: &str) -> Result<Self, SelectError> {
        let (id, precision) = Precision::split(id);
        if let Some((_, ending)) = id.split_once('@') {
            return Err(SelectError::UnknownPrecision(ending.into()));
        }
        let Some((stem, list)) = id.split_once(':') else {
            return Ok(Self { stem: id.into(), indices: None, precision });
        };
        let index = |text: &str| text.parse::<u16>().map(usize::from).map_err(|_| SelectError::Missing(id.into()));
        let indices = list.split('+').take(MOST_LOCAL_RANKS + 1).map(index).collect::<Result<Vec<_>, _>>()?;
        let repeated = indices.iter().enumerate().find(|(at, index)| indices[..*at].contains(index));
        match (indices.len(), stem.rsplit('/').next(), repeated) {
            (count, ..) if count > MOST_LOCAL_RANKS => Err(SelectError::TooMany),
            (1, ..) | (_, Some("cuda" | "hpu" | TORCH_CPU), None) => {
                Ok(Self { stem: stem.into(), indices: Some(indices), precision })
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
    #[error("{0:?} is no precision; end the whole ID with one @tf32 or @bf16, as in cuda:0+1@bf16")]
    UnknownPrecision(String),
    /// The device lacks the precision. This has the cause and the cure.
    #[error("{0}")]
    NoPrecision(String),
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
    fn a_precision_is_chosen_only_where_every_card_has_it() {
        let offered: Vec<Device> = serde_json::from_value(serde_json::json!([
            {"id": "cpu", "engine": "derby-cpu"},
            {"id": "torch-cpu", "engine": "pytorch", "detail": "2.5", "precisions": ["float32", "bf16"], "emulated": ["bf16"]},
            {"id": "cuda:0", "engine": "pytorch", "hardware": "a", "precisions": ["float32", "tf32", "bf16"], "certified": "then"},
            {"id": "cuda:1", "engine": "pytorch", "name": "V100", "precisions": ["float32"]},
            {"id": "job/hpu:0+1", "engine": "pytorch", "precisions": ["float32", "bf16"]},
            {"id": "old/cuda:0", "engine": "pytorch"},
        ]))
        .unwrap();
        let select = |id| Device::select(&offered, id);
        for (id, selected) in [
            ("cuda@tf32", "cuda:0@tf32"),
            ("cuda:0@float32", "cuda:0"),
            ("torch-cpu:0@bf16", "torch-cpu@bf16"),
            ("job/hpu:0+1@bf16", "job/hpu:0+1@bf16"),
        ] {
            assert_eq!(select(id).unwrap().id, selected);
        }
        let [exact, loose] = ["cuda:0", "cuda:0@bf16"].map(|id| select(id).unwrap());
        assert!(exact.processor() == loose.processor() && loose.certified.is_empty() && loose.caution.is_empty());
        let group = select("torch-cpu:0+1@bf16").unwrap();
        assert_eq!((&*group.detail, group.caution.matches("emulates").count()), ("2.5, 2 ranks, emulated bf16", 1));
        for (id, words) in [
            ("cpu@bf16", "cpu computes only in float32"),
            ("torch-cpu@tf32", "has no tf32; use torch-cpu or torch-cpu@bf16"),
            ("cuda:0+1@bf16", "cuda:1 (V100) has no bf16"),
            ("job/hpu:0+1@tf32", "has no tf32"),
            ("old/cuda:0@bf16", "an earlier release"),
            ("cuda:0@fp16", "\"fp16\" is no precision"),
            ("cuda:0@bf16+1@bf16", "end the whole ID"),
            ("cuda:0@", "\"\" is no precision"),
            ("cuda:2@bf16", "there is no device \"cuda:2\""),
        ] {
            let refusal = select(id).unwrap_err().to_string();
            assert!(refusal.contains(words), "{refusal}");
        }
    }

    #[test]
    fn a_group_competes_with_whatever_drives_one_of_its_cards() {
        let compete = |a, b| select(a).unwrap().competes_with(&select(b).unwrap());
        assert_eq!([compete("cuda:0+1", "gpu:0"), compete("cuda:0", "gpu:0")], [true, false]);
    }
}
