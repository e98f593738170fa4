//! A net that learns from some dozens of pictures in a few seconds.

use serde_json::{Value, json};

use crate::build::draft;
use crate::data::stored::StoredSet;

/// A run has about this many steps, however few images an epoch has.
const STEPS: usize = 300;

const BATCH: usize = 16;

/// Returns the spec for a set of collected pictures.
///
/// Shifts make more of few pictures. There are no flips, since left and right may be what the classes differ in.
pub(crate) fn spec_for(set: &StoredSet) -> Option<Value> {
    let batch = BATCH.min(set.source.train);
    let [_, side, _] = set.source.shape;
    let block = |channels: usize| {
        [
            json!({"type": "conv2d", "channels": channels, "kernel": 3, "padding": 1}),
            json!({"type": "max_pool", "size": 2}),
            json!({"type": "relu"}),
        ]
    };
    let head = [json!({"type": "flatten"}), json!({"type": "linear", "units": set.source.classes})];
    // A covered lens gives pictures that have no deviation.
    let std: Vec<_> = set.details.std.iter().map(|std| std.max(0.05)).collect();
    let plan = draft::plan_of(&json!({
        "name": set.name,
        "data": {"dataset": set.name, "source": set.source, "mean": set.details.mean, "std": std},
        "augment": {"pad": side / 12, "crop": side},
        "layers": ([8, 16, 32].into_iter().flat_map(block).chain(head).collect::<Vec<_>>()),
        "optimizer": {"type": "adamw", "lr": 0.003},
        "schedule": {"type": "cosine", "warmup_steps": 10},
        "batch_size": batch,
        "epochs": STEPS.div_ceil(set.source.train.div_ceil(batch)),
    }));
    Some(plan?.spec().to_value())
}
