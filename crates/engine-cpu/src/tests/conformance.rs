//! The conformance cases at each vector width and with uneven shares, which the binary cannot be asked for.

use derby_training::Order;
use fearless_simd::Level;
use serde_json::Value;

use super::{engine, prepare, read, train};

#[test]
fn every_case_matches_the_oracle_at_every_width_and_split() {
    let cases: Vec<_> =
        std::fs::read_dir("../../tests/conformance/specs").unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(cases.len() >= 12);
    for case in cases {
        let file = |folder| read(&format!("tests/conformance/{folder}/{}", case.display()));
        let ((plan, data), expected) =
            (prepare(file("specs")), serde_json::from_slice::<Value>(&file("expected")).unwrap());
        let test_losses = expected["evaluations"].as_array().unwrap().iter().map(|evaluation| &evaluation["loss"]);
        let expected: Vec<_> = expected["losses"]
            .as_array()
            .unwrap()
            .iter()
            .chain(test_losses)
            .map(|loss| loss.as_f64().unwrap())
            .collect();
        for (level, workers) in [(Level::new(), 1), (Level::new(), 3), (Level::baseline(), 1), (Level::baseline(), 5)] {
            let run = train(&plan, &data, engine(&plan, &data, level, workers), |_| Order::Continue);
            let losses: Vec<_> = run
                .losses
                .iter()
                .map(|&loss| f64::from(loss))
                .chain(run.evaluations.iter().map(|at| at.loss))
                .collect();
            assert_eq!(losses.len(), expected.len(), "{case:?}");
            for (index, (got, want)) in losses.iter().zip(&expected).enumerate() {
                assert!(
                    (got - want).abs() <= 5e-5 * want.max(1.0),
                    "{case:?}, {level:?}, {workers} workers, loss {index}: {got}, not {want}"
                );
            }
        }
    }
}
