//! What `certify` found out about a device.

use serde::{Deserialize, Serialize};

/// Holds the checks of one device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Certification {
    /// This names the lane that has the device's benchmark.
    pub lane: String,
    /// This is the name of its machine.
    pub host: String,
    /// This is the hardware's own name.
    pub device: String,
    /// A stand-in or a software GPU can pass, but that proves nothing about a card.
    pub imitation: bool,
    /// This is the day, such as `2026-01-31`.
    pub date: String,
    /// A conformance case's losses may be off by this much, relative above 1.
    pub tolerance: f64,
    pub checks: Vec<Checked>,
}

/// Says how one check came out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub stage: Stage,
    /// This is the layer that `doctor` looked at, the conformance case, or the benchmark's run.
    pub name: String,
    /// This says what is wrong. A check that passed has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Names a part of a certification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Doctor,
    Conformance,
    Benchmark,
    /// This stands for any stage from a newer version.
    #[serde(other)]
    Unknown,
}

impl Certification {
    /// Tells whether the device went through every stage with no problem.
    pub fn has_passed(&self) -> bool {
        let went_through = |stage| self.checks.iter().any(|check| check.stage == stage);
        self.checks.iter().all(|check| check.problem.is_none())
            && [Stage::Doctor, Stage::Conformance, Stage::Benchmark].into_iter().all(went_through)
    }

    /// Says how many of a stage's checks passed, such as `21 of 22`.
    pub fn score(&self, stage: Stage) -> String {
        let checks = self.checks.iter().filter(|check| check.stage == stage);
        match checks.clone().count() {
            0 => "not run".into(),
            all => format!("{} of {all}", checks.filter(|check| check.problem.is_none()).count()),
        }
    }

    /// Returns the outcome in a few words.
    pub fn outcome(&self) -> &'static str {
        match (self.has_passed(), self.imitation) {
            (false, _) => "failed",
            (true, true) => "passed, but it is no real card",
            (true, false) => "certified",
        }
    }
}
