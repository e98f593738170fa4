//! The device lab: what is measured, and what the figures add up to.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cue::Share;

/// Names what an experiment measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// This times products of square matrices of growing size.
    Matmul,
    /// This times copies to and from the device.
    Transfer,
    /// This measures a spec's training speed at growing batch sizes.
    Batch,
    /// This is one device's half of a product that two share.
    #[doc(hidden)]
    Split,
    /// This measures a spec's warmed-up training speed, round by round.
    #[doc(hidden)]
    Synthetic,
    /// This has the device's machine run `doctor`. Only an agent's owner may ask for it.
    #[doc(hidden)]
    Doctor,
}

/// Describes one experiment of the device lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Experiment {
    pub topic: Topic,
    /// No size is begun that would likely end later than this.
    #[serde(default = "usual_seconds")]
    pub seconds: u16,
    /// This is the net, for [`Topic::Batch`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<Value>,
    /// No larger batch is tried, for [`Topic::Batch`]. An agent sets this for a guest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_batch: Option<usize>,
    /// Both halves of a [`Topic::Split`] have this ID, by which an agent lets them use one processor together.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    /// These are the rounds of a [`Topic::Synthetic`].
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<Rounds>,
    /// A [`Topic::Doctor`] checks only these kinds of device, if there are any.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
}

/// Says how a spec's speed is to be timed.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rounds {
    /// This is the batch of all devices together.
    pub batch_size: usize,
    /// The made-up set has at least so many images.
    pub images: u32,
    /// So many batches come before the first round.
    pub warm_up: u32,
    pub count: u32,
    /// A round has so many batches. Without this it has 10, or more if those are too quick to time.
    pub batches: Option<u32>,
}

fn usual_seconds() -> u16 {
    Experiment::USUAL_SECONDS
}

impl Experiment {
    /// An experiment gets this long unless it says otherwise.
    pub const USUAL_SECONDS: u16 = 20;

    /// Makes an experiment of the usual length.
    pub fn new(topic: Topic, spec: Option<Value>) -> Self {
        Self {
            topic,
            seconds: Self::USUAL_SECONDS,
            spec,
            largest_batch: None,
            pair: None,
            rounds: None,
            kinds: Vec::new(),
        }
    }

    /// Returns what stands in place of a spec, in an agent's store and in an `assign`.
    pub fn to_job(&self) -> Value {
        json!({"experiment": self})
    }

    /// Reads what [`to_job`](Self::to_job) has written. It returns `None` for a spec.
    pub fn from_job(job: &Value) -> Option<Self> {
        Self::deserialize(job.get("experiment")?).ok()
    }
}

/// Holds the measurements at one size. Those of other topics, and those that the device cannot tell apart, are `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Measured {
    /// This is a matrix's side, a copy's bytes, or a batch's images.
    pub size: usize,
    /// This is the speed with operands and result on the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops: Option<f64>,
    /// This is the speed with both operands copied there, and the result back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops_with_copies: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetch_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images_per_second: Option<f64>,
    /// A round of [`Topic::Synthetic`] had so many batches.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batches: Option<usize>,
    /// This is a device's answer to a cue of a [`Topic::Split`].
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
    /// This is what a [`Topic::Doctor`] has found for one kind of device.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Box<Value>>,
}

/// Says how a device's matrix products compare with a CPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Crossover {
    /// This is the side from which the device is the faster at every size that both were measured at.
    pub without_copies: Option<usize>,
    pub with_copies: Option<usize>,
    /// This is the largest size that both were measured at.
    pub compared_up_to: usize,
}

impl Crossover {
    /// Compares a device with a CPU. It returns `None` until they have a size in common.
    pub fn of(device: &[Measured], cpu: &[Measured]) -> Option<Self> {
        let pairs: Vec<_> = device
            .iter()
            .filter_map(|ours| Some((ours, cpu.iter().find(|theirs| theirs.size == ours.size)?)))
            .collect();
        let from = |figure: fn(&Measured) -> Option<f64>| {
            let ahead = pairs.iter().rev().take_while(|(ours, theirs)| figure(ours) > theirs.gflops);
            ahead.last().map(|(ours, _)| ours.size)
        };
        Some(Self {
            compared_up_to: pairs.last()?.0.size,
            without_copies: from(|point| point.gflops),
            with_copies: from(|point| point.gflops_with_copies),
        })
    }

    /// Returns the comparison as a sentence, given the two devices' names.
    pub fn in_words(&self, device: &str, cpu: &str) -> String {
        let never = format!("not up to {0}×{0}", self.compared_up_to);
        let from = |size: Option<usize>| size.map_or(never.clone(), |size| format!("from {size}×{size}"));
        match (self.without_copies, self.with_copies) {
            (None, None) => format!("{device} does not overtake {cpu} up to {0}×{0}.", self.compared_up_to),
            (None, with) => format!("{device} overtakes {cpu} {}, copies included.", from(with)),
            (without, with) => format!("{device} overtakes {cpu} {}; with the copies, {}.", from(without), from(with)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(figures: &[(usize, f64, f64)]) -> Vec<Measured> {
        let point = |&(size, without, with)| Measured {
            size,
            gflops: Some(without),
            gflops_with_copies: Some(with),
            ..Measured::default()
        };
        figures.iter().map(point).collect()
    }

    #[test]
    fn a_device_overtakes_where_it_stays_ahead() {
        let cpu = points(&[(16, 5.0, 5.0), (32, 20.0, 20.0), (64, 30.0, 30.0), (128, 30.0, 30.0)]);
        let gpu = points(&[(16, 6.0, 1.0), (32, 9.0, 2.0), (64, 70.0, 9.0), (128, 500.0, 40.0), (256, 1.0, 1.0)]);
        let words = |gpu: &[Measured]| Crossover::of(gpu, &cpu).map(|crossover| crossover.in_words("gpu", "cpu"));
        assert_eq!(words(&gpu).unwrap(), "gpu overtakes cpu from 64×64; with the copies, from 128×128.");
        assert_eq!(words(&gpu[..3]).unwrap(), "gpu overtakes cpu from 64×64; with the copies, not up to 64×64.");
        assert_eq!(words(&gpu[..2]).unwrap(), "gpu does not overtake cpu up to 32×32.");
        assert_eq!(words(&gpu[4..]), None);
    }
}
