//! How fast each lane has trained in this browser, and what that suggests for another net.

use derby_spec::Plan;
use serde::{Deserialize, Serialize};

use super::lane::Lane;
use super::placement::{Place, Placement};
use crate::shell::BrowserEngine;

/// The oldest measurements beyond this many are dropped.
const MOST_SPEEDS: usize = 64;

/// A shorter run's time is mostly its first, cold steps.
const LEAST_SECONDS: f64 = 0.2;

/// An evaluation has no backward pass, which is twice the forward one.
const EVALUATION_SHARE: f64 = 1.0 / 3.0;

/// The measurements, the oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Speeds(Vec<Speed>);

#[derive(Serialize, Deserialize)]
struct Speed {
    lane: String,
    /// The same lane may get other hardware.
    device: String,
    /// The net's [`work`].
    work: f64,
    images_per_second: f64,
}

/// How long a lane may take over a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Duration {
    pub seconds: f64,
    pub step_seconds: f64,
    /// Whether it comes from a race on this lane, and not from another computer.
    pub is_measured: bool,
}

impl Speeds {
    pub(crate) fn read(json: Option<&str>) -> Self {
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Takes the speed of a lane that has ended, if that was timed fairly. Returns whether it was.
    pub(super) fn add(&mut self, lane: &Lane, plan: &Plan) -> bool {
        let record = &lane.record;
        let is_fair = !lane.shared && !record.slept && record.moved.is_none() && record.train_seconds >= LEAST_SECONDS;
        let placement = lane.placement.as_ref().filter(|placement| !matches!(placement.place, Place::Recording(_)));
        let speed = record.images_per_second().filter(|&speed| is_fair && speed > 0.0);
        let Some((placement, images_per_second)) = placement.zip(speed) else { return false };
        let work = work(plan);
        self.0.retain(|known| known.lane != lane.name || known.work != work);
        self.0.push(Speed { lane: lane.name.clone(), device: placement.device.name.clone(), work, images_per_second });
        self.0.drain(..self.0.len().saturating_sub(MOST_SPEEDS));
        true
    }

    /// Scales the lane's speed on the net that is nearest in size, since a device's efficiency grows with its work.
    /// `speedup` is what `browser/cpu` gains by its further workers, which only a guess needs.
    pub(super) fn estimate(&self, lane: &str, placement: &Placement, plan: &Plan, speedup: f64) -> Option<Duration> {
        let work = work(plan);
        let distance = |speed: &Speed| (speed.work / work).max(work / speed.work);
        let own = self.0.iter().filter(|speed| speed.lane == lane && speed.device == placement.device.name);
        let measured = own.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let work_per_second =
            measured.map(|speed| speed.work * speed.images_per_second).or(usual_speed(placement, speedup))?;
        let trained = (plan.spec().epochs() as f64) * plan.data().train as f64;
        let tested = (plan.most_evaluations() as f64) * plan.data().test as f64;
        let image_seconds = work / work_per_second;
        Some(Duration {
            seconds: image_seconds * (trained + EVALUATION_SHARE * tested),
            step_seconds: image_seconds * plan.batch_size() as f64,
            is_measured: measured.is_some(),
        })
    }
}

/// Sizes the training of one image, in forward FLOPs. Layers without weights and the optimizer count too, by their bytes.
fn work(plan: &Plan) -> f64 {
    let spec = plan.spec();
    let parameter_bytes = 4.0 * spec.parameters() as f64;
    spec.flops() as f64 + 2.0 * spec.activation_bytes() as f64 + 4.0 * parameter_bytes / plan.batch_size() as f64
}

/// Returns the [`work`] in a second that follows from `lenet`'s speeds in `docs/performance.md`. No real GPU has been measured.
fn usual_speed(placement: &Placement, speedup: f64) -> Option<f64> {
    match (&placement.place, placement.device.software) {
        (Place::Browser(BrowserEngine::Cpu), _) => Some(2e10 * speedup),
        (Place::Browser(BrowserEngine::Gpu), true) => Some(5e8),
        (Place::Browser(BrowserEngine::Burn), true) => Some(1.3e8),
        _ => None,
    }
}
