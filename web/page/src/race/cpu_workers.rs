//! How many Web Workers `browser/cpu` trains on.
//!
//! The number changes the order of sums, so it follows from the net's shapes and the core count, and never from a timing.

use derby_spec::Plan;
use derby_spec::net::LayerKind;

/// Every worker exchanges messages with every other, so more than this do not pay for any net that a browser can train.
const MOST_WORKERS: usize = 16;

/// The costs are in the FLOPs that one worker does meanwhile. These are a round of messages, and each message in it.
const ROUND: f64 = 3e6;
const MESSAGE: f64 = 0.5e6;
/// A parameter's gradient in one round.
const EXCHANGE: f64 = 50.0;
/// A parameter's update, which every worker makes.
const UPDATE: f64 = 20.0;

/// More workers are taken only if they cut a step to this share of its time.
const WORTHWHILE: f64 = 0.8;

/// The further workers' copies of the weights, the gradient and the optimizer's state take at most this much together.
const MOST_COPIED_BYTES: u64 = 1 << 30;
const BYTES_A_PARAMETER: u64 = 32;

/// A net without residual blocks mostly goes through the engine in tiles of this many samples.
const TILE: usize = 4;

/// The number that the user has chosen, or `None` for the automatic one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CpuWorkers(pub Option<usize>);

impl CpuWorkers {
    /// Reads a menu's value or a stored one. Anything but a number is the automatic choice.
    pub(crate) fn read(text: Option<&str>) -> Self {
        Self(text.and_then(|text| text.parse().ok()).filter(|&count| count > 0))
    }

    pub(super) fn text(self) -> String {
        self.0.map_or("auto".into(), |count| count.to_string())
    }

    /// Returns the most that the user can choose. `cores` is 0 if the browser does not tell.
    pub(super) fn most(cores: usize) -> usize {
        cores.clamp(2, MOST_WORKERS)
    }

    /// Returns how many workers train a plan.
    pub(crate) fn count(self, plan: &Plan, cores: usize) -> usize {
        self.0.map_or_else(|| automatic(plan, cores), |count| count.min(Self::most(cores)).min(plan.batch_size()))
    }

    /// Estimates how many times as fast as one worker they train a plan.
    pub(super) fn speedup(self, plan: &Plan, cores: usize) -> f64 {
        step_cost(plan, 1) / step_cost(plan, self.count(plan, cores).min(cores.max(1)))
    }
}

fn automatic(plan: &Plan, cores: usize) -> usize {
    // A step waits for its slowest worker, and half of what a browser counts is usually hyperthreads or slow cores.
    // That half is also what keeps the page responsive.
    let usable = (cores / 2).max(cores.min(2)).min(MOST_WORKERS);
    let copies = MOST_COPIED_BYTES / (BYTES_A_PARAMETER * plan.spec().parameters()).max(1);
    (2..=usable.min(1 + copies as usize))
        .fold(1, |best, more| if step_cost(plan, more) < WORTHWHILE * step_cost(plan, best) { more } else { best })
}

/// Returns a step's time on so many workers, in the FLOPs that one does meanwhile.
fn step_cost(plan: &Plan, workers: usize) -> f64 {
    let spec = plan.spec();
    let count_of = |kind| spec.net().iter().filter(|layer| layer.kind == kind).count();
    let norm_rounds = 2.0 * count_of(LayerKind::BatchNorm) as f64;
    let granule = if count_of(LayerKind::Residual) > 0 { 1 } else { TILE };
    let share = plan.batch_size().div_ceil(workers).next_multiple_of(granule);
    // Two workers swap their gradients. More each sum a piece, and then hand that round.
    let gradient_rounds = (workers - 1).min(2) as f64;
    let round = if workers > 1 { ROUND + MESSAGE * (workers - 1) as f64 } else { 0.0 };
    3.0 * spec.flops() as f64 * share as f64
        + (norm_rounds + gradient_rounds) * round
        + spec.parameters() as f64 * (UPDATE + gradient_rounds * EXCHANGE)
}
