//! The count of arithmetic leaves out what the kernels do not do.

use std::num::NonZeroUsize;

use serde_json::{Value, json};

use super::prepare;
use crate::flop_per_image;

fn multiply_adds(shape: [usize; 3], batch_size: usize, mut layers: Value) -> f64 {
    layers.as_array_mut().unwrap().extend([json!({"type": "flatten"}), json!({"type": "linear", "units": 2})]);
    let data = json!({"synthetic": {"shape": shape, "classes": 2, "train": 16, "test": 1}, "mean": 0.5, "std": 0.25});
    let spec = json!({"data": data, "layers": layers, "optimizer": {"type": "sgd", "lr": 0.01}, "batch_size": batch_size, "epochs": 1});
    let (plan, data) = prepare(spec.to_string());
    flop_per_image(&plan, &data, NonZeroUsize::MIN).unwrap() / 2.0
}

#[test]
fn winograd_is_credited_with_a_quarter_of_the_products() {
    let conv = |kernel: usize| json!({"type": "conv2d", "channels": 64, "kernel": kernel, "padding": kernel / 2});
    let counted = multiply_adds([4, 8, 8], 4, json!([conv(1), conv(3), {"type": "global_avg_pool"}]));
    // The first layer needs no gradient of its input.
    assert_eq!(counted, f64::from(2 * 4 * 64 * 64 + 3 * 64 * 64 * 64 * 9 / 4 + 3 * 64 * 2));
}

#[test]
fn empty_lanes_are_not_credited() {
    let [one, full] = [1, 16].map(|batch_size| multiply_adds([1, 7, 9], batch_size, json!([])));
    assert_eq!([one, full], [f64::from(63 * 2 + 64 * 2); 2]);
}
