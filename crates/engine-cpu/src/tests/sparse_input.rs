//! Leaving out the blank pixels must change nothing.

use derby_training::Order;
use fearless_simd::Level;

use super::{engine, prepare, train};

/// A mean that is tiny but not zero gives the same net on the plain products.
fn losses(mean: f64, units: usize, batch: usize, level: Level, workers: usize) -> Vec<f64> {
    let (plan, data) = prepare(format!(
        r#"{{"data": {{"mean": {mean:e}, "std": 1, "train_limit": {}, "test_limit": 37}}, "batch_size": {batch}, "epochs": 2,
            "optimizer": {{"type": "sgd", "lr": 0.3}},
            "layers": [{{"type": "flatten"}}, {{"type": "linear", "units": {units}}}, {{"type": "tanh"}}, {{"type": "linear", "units": 10}}]}}"#,
        2 * batch + 3
    ));
    let run = train(&plan, &data, engine(&plan, &data, level, workers), |_| Order::Continue);
    run.losses.iter().map(|&loss| f64::from(loss)).chain(run.evaluations.iter().map(|at| at.loss)).collect()
}

#[test]
fn a_first_linear_layer_learns_the_same_without_its_blank_pixels() {
    for (units, batch) in [(24, 1), (25, 23), (131, 128), (50, 1100)] {
        for (level, workers) in [(Level::new(), 1), (Level::new(), 3), (Level::baseline(), 2)] {
            let [sparse, plain] = [0.0, 1e-12].map(|mean| losses(mean, units, batch, level, workers));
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
