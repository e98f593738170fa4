//! The real binary, as users run it.

mod agent;
mod amendments;
mod bench;
mod blobs;
mod chaos;
mod checkpoints;
mod commands;
mod endings;
mod guard;
mod job;
mod join;
mod keep;
mod lab;
mod launch;
mod lessons;
mod long_steps;
mod moving;
mod proxies;
mod race;
mod recovery;
mod relay;
mod reports;
mod room;
mod scarcity;
mod scripts;
mod snapshots;
mod storage;
mod tls;
mod train;
mod version_2;

use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use derby_spec::presets;
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_digit-derby");

/// Keeps the tests out of the user's data folder, and leaves every machine only its CPU.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("DERBY_PYTHON", "no-such-python"),
    ("WGPU_BACKEND", "noop"),
    ("DERBY_NAME", "test-host"),
    ("HOME", env!("CARGO_TARGET_TMPDIR")),
    ("XDG_DATA_HOME", env!("CARGO_TARGET_TMPDIR")),
];

/// Only a hung test takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

fn derby() -> Command {
    let mut command = Command::new(BINARY);
    command.envs(ENVIRONMENT);
    command
}

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs a command, expects this status, and returns all that it printed.
#[track_caller]
fn expect_exit(command: &mut Command, code: i32) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert_eq!(status.code(), Some(code), "{text}");
    text
}

#[track_caller]
fn assert_says(text: impl ToString, words: &str) {
    assert!(text.to_string().contains(words), "{:?} lacks {words:?}", text.to_string());
}

fn json_lines(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Every event once and in order, no step skipped, and this closing event last.
#[track_caller]
fn assert_whole(events: &[Value], closing: &str) {
    assert!(
        events.iter().enumerate().all(|(seq, event)| event["seq"] == seq),
        "{:?}",
        events.iter().map(|event| &event["seq"])
    );
    let mut steps = 0;
    for progress in events.iter().filter(|event| event["type"] == "progress") {
        assert_eq!(progress["first_step"], steps);
        steps += progress["losses"].as_array().unwrap().len();
    }
    assert_eq!(events.last().unwrap()["type"], closing, "{}", events.last().unwrap());
}

/// `lenet` on a few samples, with these fields set.
fn lenet(changes: Value) -> Value {
    let mut spec: Value = serde_json::from_str(&presets::find("lenet").unwrap().spec().to_json()).unwrap();
    spec["data"] = json!({"train_limit": 640, "test_limit": 100});
    spec["epochs"] = json!(2);
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec
}

fn endless() -> Value {
    lenet(json!({"epochs": 50_000}))
}

/// Hundreds of events in a second or so.
fn chatty(epochs: u32) -> Value {
    lenet(json!({"epochs": epochs, "eval_every": 1, "data": {"train_limit": 640, "test_limit": 8}}))
}

fn losses(events: &[Value]) -> Vec<&Value> {
    events.iter().filter_map(|event| event["losses"].as_array()).flatten().collect()
}

/// A stream whose reader has gone.
fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// If the tests run under `nohup`, commands inherit an ignored SIGHUP. A handler is not inherited.
#[cfg(unix)]
fn let_commands_hear_hang_ups() {
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Default::default()).unwrap();
}

#[cfg(unix)]
fn signal(name: &str, process: impl ToString) {
    assert!(Command::new("sh").args(["-c", "kill -s $0 $1", name, &process.to_string()]).status().unwrap().success());
}
