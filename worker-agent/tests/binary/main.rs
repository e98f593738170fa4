//! The real binary, as users run it.

mod agent;
mod serve;
mod train;

use std::process::Command;

use derby_spec::presets;
use serde_json::{Value, json};

fn derby() -> Command {
    Command::new(env!("CARGO_BIN_EXE_digit-derby"))
}

/// `lenet` on a few samples, with these fields set.
fn lenet(changes: Value) -> Value {
    let mut spec: Value = serde_json::from_str(&presets::find("lenet").unwrap().spec().to_json()).unwrap();
    (spec["data"], spec["epochs"]) = (json!({"train_limit": 640, "test_limit": 100}), json!(2));
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec
}

fn endless() -> Value {
    lenet(json!({"epochs": 500_000}))
}

fn losses(events: &[Value]) -> Vec<&Value> {
    events.iter().filter_map(|event| event["losses"].as_array()).flatten().collect()
}

#[cfg(unix)]
fn signal(name: &str, process: impl ToString) {
    assert!(Command::new("sh").args(["-c", "kill -s $0 $1", name, &process.to_string()]).status().unwrap().success());
}
