//! The conformance cases at each vector width and with uneven shares, which the binary cannot be asked for.

use derby_dataset::Dataset;
use derby_protocol::Record;
use derby_spec::Plan;
use derby_training::Order;
use fearless_simd::Level;
use serde_json::Value;

use super::{prepare, read, train};
use crate::CpuEngine;
use crate::method::Method;

/// Lists each case's name, plan and data, with the oracle's training losses and then its test losses.
pub(super) fn cases() -> impl Iterator<Item = (String, Plan, Dataset, Vec<f64>)> {
    let cases: Vec<_> =
        std::fs::read_dir("../../tests/conformance/specs").unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(cases.len() >= 12);
    cases.into_iter().map(|case| {
        let file = |folder| read(&format!("tests/conformance/{folder}/{}", case.display()));
        let (plan, data) = prepare(file("specs"));
        let expected: Value = serde_json::from_slice(&file("expected")).unwrap();
        let test_losses = expected["evaluations"].as_array().unwrap().iter().map(|evaluation| &evaluation["loss"]);
        let losses = expected["losses"].as_array().unwrap().iter().chain(test_losses);
        (case.display().to_string(), plan, data, losses.map(|loss| loss.as_f64().unwrap()).collect())
    })
}

pub(super) fn assert_conforms(run: &Record, expected: &[f64], label: &str) {
    let losses: Vec<_> =
        run.losses.iter().map(|&loss| f64::from(loss)).chain(run.evaluations.iter().map(|at| at.loss)).collect();
    assert_eq!(losses.len(), expected.len(), "{label}");
    for (index, (got, want)) in losses.iter().zip(expected).enumerate() {
        assert!((got - want).abs() <= 5e-5 * want.max(1.0), "{label}, loss {index}: {got}, not {want}");
    }
}

#[test]
fn every_case_matches_the_oracle_at_every_width_and_split() {
    for (case, plan, data, expected) in cases() {
        let own = Method::of(&plan.spec().graph());
        let ways = [
            (own, Level::new(), 1),
            (own, Level::new(), 3),
            (own, Level::baseline(), 1),
            (own, Level::baseline(), 5),
            (own, Level::new(), 64),
            (Method::ChannelsLast, Level::new(), 2),
        ];
        // Channels-last gives the same bits with any number of threads, which another test checks.
        let ways = ways.into_iter().filter(|&(_, _, workers)| own == Method::Tiled || [1, 64].contains(&workers));
        for (method, level, workers) in ways {
            let engine = CpuEngine::with(method, level, &plan, &data, Default::default(), workers).unwrap();
            let run = train(&plan, &data, engine, |_| Order::Continue);
            assert_conforms(&run, &expected, &format!("{case}, {method:?}, {level:?}, {workers} workers"));
        }
    }
}
