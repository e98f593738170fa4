use serde::{Deserialize, Serialize};

/// The most devices of one host that a run can use together.
const MOST_IN_A_TEAM: usize = 16;

/// Its ranks are processes on the one CPU, so its indices only count them.
const TORCH_CPU: &str = "torch-cpu";

/// Hardware, and the engine that drives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// What selects it on its host, such as `cpu`; or `HOST/cpu` for that of a node that has joined an agent.
    pub id: String,
    /// The hardware's own name.
    pub name: String,
    pub engine: String,
    /// How the engine uses the hardware, such as `AVX2, 2 threads`.
    pub detail: String,
    /// Equal for the devices of one agent's machine, or of one browser.
    pub host: String,
    /// Equal for those of a host's devices that compete for one processor. A team's has each member's, joined by `+`.
    pub hardware: String,
    /// A GPU that the CPU emulates.
    pub software: bool,
    /// Not the hardware that its kind names, but an imitation for tests.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
    /// What a user should know before trusting its figures.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub caution: String,
}

impl Device {
    pub fn new(id: impl Into<String>, name: impl Into<String>, engine: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), engine: engine.into(), ..Self::default() }
    }

    /// Equal for devices that use the same processors, whichever engines drive them.
    pub fn processor(&self) -> String {
        format!("{}/{}", self.host, self.hardware)
    }

    /// The [`processor`](Self::processor) of each member.
    pub fn processors(&self) -> impl Iterator<Item = String> {
        self.hardware.split('+').map(|hardware| format!("{}/{hardware}", self.host))
    }

    pub fn competes_with(&self, other: &Self) -> bool {
        self.processors().any(|ours| other.processors().any(|theirs| ours == theirs))
    }

    /// The device that `id` names: one of those `offered`, or a team of them such as `cuda:0+1`.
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
        let mut team = members[0].clone();
        if members.len() > 1 {
            let mut hardware: Vec<_> = members.iter().map(|member| member.hardware.as_str()).collect();
            hardware.sort_unstable();
            hardware.dedup();
            (team.id, team.hardware) = (id.to_owned(), hardware.join("+"));
            team.detail = format!("{}, {} ranks", team.detail, members.len());
        }
        Ok(team)
    }
}

/// A device's ID, taken apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceId {
    /// The kind, with its node if it has one: `cuda`, or `gpu-node/cuda`.
    pub stem: String,
    /// All different, and at least one. `None` for a bare kind.
    pub indices: Option<Vec<usize>>,
}

impl DeviceId {
    pub fn parse(id: &str) -> Result<Self, SelectError> {
        let Some((stem, list)) = id.split_once(':') else { return Ok(Self { stem: id.into(), indices: None }) };
        let index = |text: &str| text.parse::<u16>().map(usize::from).map_err(|_| SelectError::Missing(id.into()));
        let indices = list.split('+').take(MOST_IN_A_TEAM + 1).map(index).collect::<Result<Vec<_>, _>>()?;
        let repeated = indices.iter().enumerate().find(|(at, index)| indices[..*at].contains(index));
        match (indices.len(), stem.rsplit('/').next(), repeated) {
            (count, ..) if count > MOST_IN_A_TEAM => Err(SelectError::TooMany),
            (1, ..) | (_, Some("cuda" | "hpu" | TORCH_CPU), None) => {
                Ok(Self { stem: stem.into(), indices: Some(indices) })
            }
            (_, _, Some((_, index))) => Err(SelectError::Twice(format!("{stem}:{index}"))),
            _ => Err(SelectError::NoTeams),
        }
    }
}

/// Why an ID names no device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    #[error("there is no device {0:?}")]
    Missing(String),
    #[error("two ranks would share {0}; name each device once")]
    Twice(String),
    #[error("only cuda, hpu and torch-cpu devices train together; name one device")]
    NoTeams,
    #[error("a team has at most {MOST_IN_A_TEAM} devices of one host; name fewer")]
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
    fn ids_name_devices_and_teams() {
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
    fn a_team_competes_with_whatever_drives_one_of_its_cards() {
        let compete = |a, b| select(a).unwrap().competes_with(&select(b).unwrap());
        assert_eq!([compete("cuda:0+1", "gpu:0"), compete("cuda:0", "gpu:0")], [true, false]);
    }
}
