//! The conformance cases, and the comparison of a run with the oracle's figures. `tests/conformance/conform.py` does the
//! same for any command.

use derby_protocol::{Device, Precision, Record};
use serde::Deserialize;

/// Each case's name, spec and expected figures, which the build script lists.
pub(super) const CASES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// Rounding can tip this many test samples of a run over to another class.
const MOST_MISCOUNTS: usize = 1;

/// What the oracle computed for a case.
#[derive(Deserialize)]
pub(super) struct Expected {
    parameters: u64,
    losses: Vec<f64>,
    evaluations: Vec<Evaluation>,
}

#[derive(Deserialize)]
struct Evaluation {
    step: usize,
    loss: f64,
    correct: usize,
    total: usize,
}

/// Returns how far a device's losses may be off. A card's `exp` and `tanh` are looser than a processor's.
pub(super) fn tolerance(device: &Device) -> f64 {
    match device.precision() {
        Precision::Float32 if device.hardware == "cpu" && !device.software => 5e-5,
        Precision::Float32 => 2e-4,
        // Through text, since widening 0.1 would add digits to it.
        loose => loose.tolerances()[1].to_string().parse().unwrap_or_default(),
    }
}

impl Expected {
    /// Returns the first way in which a finished run differs.
    ///
    /// A run in another precision soon parts from float32, so only its first losses count, as in a race.
    pub(super) fn problem_with(&self, run: &Record, tolerance: f64) -> Option<String> {
        let is_within =
            |got: f64, wanted: f64, tolerance: f64| (got - wanted).abs() <= tolerance * wanted.abs().max(1.0);
        let counts = [
            (
                "parameters",
                run.started.as_ref().map_or(0, |started| started.parameters as usize),
                self.parameters as usize,
            ),
            ("losses", run.losses.len(), self.losses.len()),
            ("evaluations", run.evaluations.len(), self.evaluations.len()),
        ];
        if let Some((what, got, wanted)) = counts.into_iter().find(|(_, got, wanted)| got != wanted) {
            return Some(format!("It had {got} {what} in place of {wanted}."));
        }
        let precision = run.precision();
        let tolerances = match precision.is_exact() {
            true => vec![tolerance; run.losses.len()],
            false => precision.tolerances().map(f64::from).into(),
        };
        for (step, ((&got, &wanted), tolerance)) in run.losses.iter().zip(&self.losses).zip(tolerances).enumerate() {
            if !is_within(got.into(), wanted, tolerance) {
                return Some(format!("The loss at step {step} was {got} in place of {wanted}."));
            }
        }
        if !precision.is_exact() {
            return None;
        }
        let mut miscounts = 0;
        run.evaluations.iter().zip(&self.evaluations).find_map(|(got, wanted)| {
            miscounts += got.correct.abs_diff(wanted.correct);
            let is_same_test = (got.step, got.total) == (wanted.step, wanted.total);
            (!is_same_test || !is_within(got.loss, wanted.loss, tolerance) || miscounts > MOST_MISCOUNTS).then(|| {
                format!(
                    "The test after step {} had a loss of {} and {} of {} right, in place of {} and {} of {} after step {}.",
                    got.step, got.loss, got.correct, got.total, wanted.loss, wanted.correct, wanted.total, wanted.step
                )
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use derby_protocol::Event;
    use serde_json::json;

    use super::*;

    #[test]
    fn any_figure_beyond_the_tolerance_is_a_problem() {
        let evaluations = json!([{"step": 2, "loss": 0.5, "correct": 7, "total": 10}]);
        let expected = json!({"parameters": 5, "losses": [4.0, 0.5], "evaluations": evaluations});
        let expected: Expected = serde_json::from_value(expected).unwrap();
        for (losses, loss, correct, problem) in [
            (json!([4.0003, 0.50009]), 0.5, 8, None),
            (json!([4.0005, 0.5]), 0.5, 7, Some("The loss at step 0")),
            (json!([4.0]), 0.5, 7, Some("It had 1 losses")),
            (json!([4.0, 0.5]), 0.5002, 7, Some("The test after step 2")),
            (json!([4.0, 0.5]), 0.5, 9, Some("The test after step 2")),
        ] {
            let events = json!([
                {"seq": 0, "type": "started", "parameters": 5},
                {"seq": 1, "type": "progress", "losses": losses},
                {"seq": 2, "type": "evaluated", "step": 2, "loss": loss, "correct": correct, "total": 10},
            ]);
            let run = serde_json::from_value::<Vec<Event>>(events).unwrap().into_iter().collect();
            let found = expected.problem_with(&run, 1e-4);
            assert_eq!(found.as_deref().map(|found| &found[..problem.map_or(0, str::len)]), problem, "{found:?}");
        }
    }
}
