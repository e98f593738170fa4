//! Version 2 specs on agents: older peers, guests' bounds, and large sets on a bad network.

use std::fs;
use std::net::TcpListener;

use derby_dataset::blob::{Header, SetWriter};
use derby_protocol::wire::{Reply, Welcome};
use derby_spec::net::Shape;
use derby_spec::{DataSize, presets};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Process, submission};
use crate::relay::Relay;
use crate::{assert_says, assert_whole, derby, expect_exit, lenet, wait_until};

fn synthetic() -> Value {
    lenet(json!({
        "data": {"synthetic": {"shape": [3, 6, 5], "classes": 300, "train": 128, "test": 8}},
        "layers": [{"type": "flatten"}, {"type": "linear", "units": 300}],
    }))
}

#[test]
fn a_synthetic_set_is_neither_sent_nor_stored_and_its_large_matrix_is_kept() {
    let agent = Agent::start(&[]);
    let events = agent.connect().start("a", synthetic()).events_until("finished");
    assert_whole(&events, "finished");
    assert!(events.iter().any(|event| event["confusion_digest"].is_string()));
    assert!(!agent.state("../library.v1").exists());
}

#[test]
fn an_older_node_gets_only_version_1_specs() {
    let agent = Agent::start(&["--no-devices"]);
    let _node = agent.scripted_node();
    let mut client = agent.connect();
    assert_says(client.ask(submission("a", "n/cpu", synthetic())), "Upgrade Digit Derby on that node");
    client.submit("a", "n/cpu", lenet(json!({})));
}

#[test]
fn a_race_names_the_older_agent_as_the_one_to_upgrade() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let link = format!("old=http://{}/#token=abc", listener.local_addr().unwrap());
    let welcome = json!({"version": 1, "name": "attic", "devices": [{"id": "cpu"}]});
    let welcome = json!(Reply::Welcome(serde_json::from_value::<Welcome>(welcome).unwrap())).to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().map(|stream| tungstenite::accept(stream.unwrap()).unwrap()) {
            socket.read().and_then(|_| socket.send(welcome.as_str().into())).unwrap();
        }
    });
    let folder = tempdir().unwrap();
    let race = ["race", "resnet18", "--agent", &link, "--lane", "old/cpu"];
    assert_says(expect_exit(derby().current_dir(&folder).args(race), 1), "the agent attic reads up to 1. Upgrade");
}

#[test]
fn a_guest_stays_within_release_1s_memory_unless_the_owner_allows_more() {
    let hidden = |units: usize| json!([{"type": "flatten"}, {"type": "linear", "units": units}, {"type": "linear", "units": 10}]);
    let mut large_batch = presets::named("resnet18").unwrap().spec().to_value();
    large_batch["batch_size"] = 256.into();
    let cases = [(lenet(json!({"layers": hidden(70_000)})), "parameters"), (large_batch, "activations")];
    for raised in [&[][..], &["--max-guest-parameters", "60000000", "--max-guest-activations", "20000"]] {
        let agent = Agent::start(&[&["--no-devices"], raised].concat());
        let mut node = agent.dial();
        let join = json!({"name": "n", "spec_version": 2, "devices": [{"id": "cpu"}]});
        node.ask(json!({"type": "hello", "version": 1, "token": agent.link.token, "client": "n", "join": join}));
        let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
        let experiment = json!({"topic": "batch", "spec": cases[1].0});
        guest.ask(json!({"type": "measure", "run": "lab", "device": "n/cpu", "experiment": experiment}));
        let largest = node.reply()["spec"]["experiment"]["largest_batch"].as_u64().unwrap();
        assert_eq!(largest >= 256, !raised.is_empty());
        for (spec, bound) in &cases {
            agent.connect().submit(&format!("own-{bound}"), "n/cpu", spec.clone());
            let reply = guest.ask(submission(bound, "n/cpu", spec.clone()));
            assert_says(reply, &if raised.is_empty() { format!("--max-guest-{bound}") } else { "accepted".into() });
        }
    }
}

#[test]
fn a_set_reaches_an_agent_and_its_node_though_no_connection_lasts_for_half_of_it() {
    let agent = Agent::start(&["--no-devices"]);
    let folder = tempdir().unwrap();
    let header = Header::new(DataSize::new(8, 1, 2), Shape::image(1, 1000, 1000));
    let mut blob = Vec::new();
    let mut writer = SetWriter::new(header, &mut blob).unwrap();
    for labels in [&[0, 1, 1, 0, 0, 1, 1, 0][..], &[1]] {
        writer.labels(labels).unwrap();
        labels.iter().for_each(|&label| writer.image(&vec![label as u8; 1_000_000]).unwrap());
    }
    let source = writer.finish(Vec::new()).unwrap().0;
    fs::create_dir(folder.path().join("library.v1")).unwrap();
    fs::write(folder.path().join("library.v1").join(&source.digest), &blob).unwrap();
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 2}]);
    let spec = lenet(json!({"data": {"source": source}, "augment": {"crop": 4}, "layers": layers}));
    fs::write(folder.path().join("spec.json"), spec.to_string()).unwrap();

    let [upward, downward] = [1, 2].map(|seed| Relay::start(&agent.link, seed, 4_000_000..5_000_000));
    let join = ["join", &downward.link, "--name", "n", "--state-dir", "node"];
    let _node = Process(derby().current_dir(&folder).args(join).stderr(std::process::Stdio::null()).spawn().unwrap());
    wait_until("the node has joined", || !agent.device_ids().is_empty());
    let race = ["race", "spec.json", "--agent", &format!("lab={}", upward.link), "--lane", "n/cpu", "--state-dir", "."];
    expect_exit(derby().current_dir(&folder).args(race), 0);
    assert!(upward.cuts() >= 2 && downward.cuts() >= 2);
    assert_eq!(fs::read(folder.path().join("node/library.v1").join(&source.digest)).unwrap(), blob);
}
