//! Leaving out the blank pixels must change nothing.

use derby_training::Order;
use fearless_simd::Level;

use super::{prepare, train};
use crate::CpuEngine;
use crate::method::Method;

fn losses(method: Method, mean: f64, units: usize, batch: usize, level: Level, workers: usize) -> Vec<f64> {
    let (plan, data) = prepare(format!(
        r#"{{"data": {{"mean": {mean:e}, "std": 1, "train_limit": {}, "test_limit": 37}}, "batch_size": {batch}, "epochs": 2,
            "optimizer": {{"type": "sgd", "lr": 0.3}},
            "layers": [{{"type": "flatten"}}, {{"type": "linear", "units": {units}}}, {{"type": "tanh"}}, {{"type": "linear", "units": 10}}]}}"#,
        2 * batch + 3
    ));
    let run =
        train(&plan, &data, CpuEngine::with(method, level, &plan, &data, Default::default(), workers).unwrap(), |_| {
            Order::Continue
        });
    run.losses.iter().map(|&loss| f64::from(loss)).chain(run.evaluations.iter().map(|at| at.loss)).collect()
}

#[test]
fn a_first_linear_layer_learns_the_same_without_its_blank_pixels() {
    for (mean, units, batch) in [(0.0, 24, 1), (0.13, 25, 23), (0.0, 131, 128), (0.3, 131, 128), (-0.1, 50, 1100)] {
        for (level, workers) in [(Level::new(), 1), (Level::new(), 3), (Level::baseline(), 2)] {
            let [sparse, plain] =
                [Method::Tiled, Method::ChannelsLast].map(|method| losses(method, mean, units, batch, level, workers));
            assert!(sparse.len() >= 8 && sparse.len() == plain.len());
            for (got, want) in sparse.iter().zip(&plain) {
                assert!(
                    (got - want).abs() <= 1e-5 * want.max(1.0),
                    "{units} units, batch {batch}, {level:?}, {workers} workers: {got}, not {want}"
                );
            }
        }
    }
}
