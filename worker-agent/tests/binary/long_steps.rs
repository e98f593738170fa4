//! A step may take minutes. Nothing that ends a run waits for it, and it is not taken for sleep.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{Agent, Process, wait_until_gone};
use crate::train::train;
use crate::{assert_says, assert_whole, lenet, signal, wait_until};

/// A step takes 3 GFLOP for each image, in little memory.
fn heavy(batch_size: usize, train: usize) -> Value {
    let conv = json!({"type": "conv2d", "channels": 64, "kernel": 11, "padding": 5});
    let head = [json!({"type": "global_avg_pool"}), json!({"type": "flatten"}), json!({"type": "linear", "units": 2})];
    lenet(json!({
        "data": {"synthetic": {"shape": [1, 16, 16], "classes": 2, "train": train, "test": 1}},
        "layers": ([vec![conv; 5], head.into()].concat()),
        "optimizer": {"type": "sgd", "lr": 0},
        "batch_size": batch_size,
        "epochs": 1000,
    }))
}

/// A step takes 12 TFLOP, and so does the warm-up before the `started` event.
fn endless_step() -> Value {
    let mut spec = heavy(512, 512);
    let conv = json!({"type": "conv2d", "channels": 64, "kernel": 31, "padding": 15});
    spec["layers"].as_array_mut().unwrap()[1..5].fill(conv);
    spec
}

fn kinds(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect()
}

/// Starts `train` on one thread, and returns its events as they come.
fn start(spec: &Value) -> (Process, impl Iterator<Item = Value> + use<>) {
    let (folder, mut command) = train(spec, &["--json", "--device", "cpu", "--threads", "1"]);
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    let events = lines.map(move |line| {
        let _kept = &folder;
        serde_json::from_str(&line.unwrap()).unwrap()
    });
    (process, events)
}

#[test]
#[ignore = "slow"]
fn ctrl_c_ends_a_run_within_its_step() {
    let (mut process, stream) = start(&endless_step());
    let run = process.only_child();
    std::thread::sleep(Duration::from_secs(1));
    signal("INT", process.0.id());
    assert_eq!((kinds(&stream.collect::<Vec<_>>()), process.exit_code()), (vec!["cancelled"], Some(130)));
    wait_until_gone(run);
}

#[test]
#[ignore = "slow"]
fn heartbeats_a_cancel_and_a_time_limit_do_not_wait_for_a_step() {
    let agent = Agent::start(&["--no-devices", "--node-grace", "1s"]);
    let join = ["join", &agent.link.reveal(), "--name", "n", "--threads", "1"];
    let node = Process(agent.command(&join).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the node has joined", || !agent.device_ids().is_empty());
    let mut client = agent.connect();
    client.submit("a", "n/cpu", endless_step());
    let run = node.only_child();
    // Either side gives the other up after 15 s of silence.
    (0..17).for_each(|_| drop(client.0.read().unwrap()));
    client.send(json!({"type": "cancel", "run": "a"}));
    wait_until_gone(run);
    assert_eq!(kinds(&agent.stored_events("a")), ["cancelled"]);
    assert!(!agent.log().contains("node left"));

    let agent = Agent::start(&["--max-run-time", "2s"]);
    let events = agent.connect().start("a", endless_step()).events_until("failed");
    assert_says(events.last().unwrap(), "time limit of 2s");
    assert!(!kinds(&events).contains(&"progress"));
}

#[test]
#[ignore = "slow"]
fn a_freeze_within_a_first_step_is_sleep() {
    let (process, mut stream) = start(&heavy(24, 24));
    stream.next();
    let run = process.only_child();
    std::thread::sleep(Duration::from_millis(100));
    signal("STOP", run);
    std::thread::sleep(Duration::from_secs(6));
    signal("CONT", run);
    assert_eq!(kinds(&stream.take(2).collect::<Vec<_>>()), ["slept", "progress"]);
}

#[test]
#[ignore = "slow"]
fn a_batch_of_one_does_not_set_the_pace() {
    let (_process, stream) = start(&heavy(16, 17));
    let chunks = stream.filter_map(|event| Some(event["losses"].as_array()?.len()));
    assert_eq!(chunks.take(3).collect::<Vec<_>>(), [1, 1, 1]);
}

#[test]
#[ignore = "slow"]
fn a_stop_waits_for_the_step_and_keeps_its_weights() {
    let agent = Agent::start(&[]);
    let mut client = agent.connect();
    let mut events = client.start("a", heavy(16, 16)).events_until("started");
    std::thread::sleep(Duration::from_millis(100));
    agent.connect().ask(json!({"type": "control", "run": "a", "order": "stop"}));
    events.extend(client.events_until("cancelled"));
    assert_whole(&events, "cancelled");
    assert!(events.last().unwrap()["weights"].is_string());
}
