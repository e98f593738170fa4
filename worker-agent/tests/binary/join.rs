//! Laptop, login node and compute node.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::agent::{Agent, Process};
use crate::race::Laptop;
use crate::relay::Relay;
use crate::{assert_says, assert_whole, chatty, derby, endless, expect_exit, lenet, losses, wait_until};

/// With its home, which is to stay empty.
pub(crate) fn join(link: &str, name: &str, options: &[&str]) -> (Process, TempDir) {
    let home = tempdir().unwrap();
    let mut command = derby();
    command.current_dir(&home).env("HOME", home.path()).env("XDG_DATA_HOME", home.path());
    (Process(command.args(["join", link, "--name", name]).args(options).stderr(Stdio::null()).spawn().unwrap()), home)
}

pub(crate) fn wait_for_devices(agent: &Agent, ids: &[&str]) {
    wait_until("the devices are on offer", || agent.device_ids() == ids);
}

#[test]
fn a_laptop_races_on_a_compute_node_through_a_login_node_with_tls() {
    let login = Agent::start(&["--no-devices", "--tls"]);
    let laptop = Laptop::new(lenet(json!({})));
    let tunnel = Relay::start(&login.link, 0, u64::MAX - 1..u64::MAX);
    let race = || {
        laptop.race(&["--agent", &format!("cluster={}", tunnel.link), "--lane", "cluster/node7/cpu", "--lane", "cpu"])
    };
    assert_says(expect_exit(&mut race(), 2), "no node named node7 has joined the agent cluster");

    let link_file = login.folder.path().join("link");
    fs::write(&link_file, format!("\u{feff}{}\r\n", login.link.reveal())).unwrap();
    let (mut node, home) = join(&format!("@{}", link_file.display()), "node7", &["--exit-when-idle", "10s"]);
    wait_until("the race runs", || race().output().unwrap().status.success());
    let lanes = laptop.lanes();
    assert_eq!(lanes[0][0]["device"]["id"], "node7/cpu");
    assert_eq!(losses(&lanes[0]), losses(&lanes[1]));
    assert_eq!(node.exit_code(), Some(0));
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);

    let runs: Value = serde_json::from_str(&expect_exit(&mut login.command(&["runs", "--json"]), 0)).unwrap();
    expect_exit(&mut login.command(&["runs", "show", runs[0]["run"].as_str().unwrap(), "--save", "weights"]), 0);
    assert!(login.folder.path().join("weights").metadata().unwrap().len() > 4 * 21_840);
}

#[test]
fn a_nodes_run_survives_cut_connections_with_its_weights() {
    let agent = Agent::start(&["--no-devices"]);
    let relay = Relay::start(&agent.link, 4, 8_000..40_000);
    let _node = join(&relay.link, "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    let mut spec = chatty(20);
    spec["layers"] = json!([{"type": "max_pool", "size": 4}, {"type": "flatten"}, {"type": "linear", "units": 10}]);
    let mut client = agent.connect();
    client.submit("a", "node/cpu", spec);
    let events = client.follow("a", 0).events_until("finished");
    assert_whole(&events, "finished");
    assert!(losses(&events).len() == 200 && relay.cuts() >= 3, "{} cuts", relay.cuts());
    assert_eq!(client.ask(json!({"type": "fetch", "digest": events.last().unwrap()["weights"]}))["parts"], 1);
}

#[test]
fn large_weights_arrive_in_parts() {
    let agent = Agent::start(&["--no-devices"]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 500}, {"type": "linear", "units": 10}]);
    let mut client = agent.connect();
    client.submit("a", "node/cpu", lenet(json!({"layers": layers})));
    client.follow("a", 0).events_until("finished");
    expect_exit(&mut agent.command(&["runs", "show", "a", "--save", "weights"]), 0);
    let weights = fs::read(agent.folder.path().join("weights")).unwrap();
    assert_eq!(
        safetensors::SafeTensors::deserialize(&weights).unwrap().tensor("1.weight").unwrap().shape(),
        [500, 784]
    );
}

#[test]
fn a_nodes_run_and_queue_survive_a_restart_of_the_agent() {
    let mut agent = Agent::start(&["--no-devices"]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    let mut client = agent.connect();
    [("a", chatty(100)), ("b", lenet(json!({})))]
        .into_iter()
        .for_each(|(run, spec)| client.submit(run, "node/cpu", spec));
    client.follow("a", 0).events_until("progress");
    agent.restart();
    for (run, steps) in [("a", 1000), ("b", 20)] {
        let events = agent.connect().follow(run, 0).events_until("finished");
        assert_whole(&events, "finished");
        assert_eq!(losses(&events).len(), steps);
    }
}

#[test]
fn a_dead_nodes_run_fails_after_the_grace_and_its_queue_waits_for_the_next_node() {
    let agent = Agent::start(&["--no-devices", "--node-grace", "1s"]);
    let (mut node, _home) = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    let mut client = agent.connect();
    [("a", endless()), ("b", lenet(json!({})))]
        .into_iter()
        .for_each(|(run, spec)| client.submit(run, "node/cpu", spec));
    client.follow("a", 0).events_until("progress");
    node.kill();
    assert_says(client.events_until("failed").last().unwrap(), "out of reach for 1s");
    let _next = join(&agent.link.reveal(), "node", &[]);
    assert_whole(&agent.connect().follow("b", 0).events_until("finished"), "finished");
}

#[test]
fn the_run_of_a_node_that_takes_no_checkpoints_fails_when_that_restarts() {
    let agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    client.submit("a", "n/cpu", endless());
    assert_eq!(node.reply()["attempt"], Value::Null);
    node.send(json!({"type": "report", "run": "a", "events": [{"seq": 0, "type": "started"}]}));
    client.follow("a", 0).events_until("started");
    let _restarted = agent.scripted_node();
    assert_says(client.events_until("failed").last().unwrap(), "The node restarted");
}

#[test]
fn one_processor_runs_one_run_whichever_way_it_is_offered() {
    let agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "same-machine", &[]);
    wait_for_devices(&agent, &["cpu", "same-machine/cpu"]);
    let mut client = agent.connect();
    ["cpu", "same-machine/cpu"].iter().zip(["a", "b"]).for_each(|(device, run)| client.submit(run, device, endless()));
    assert_eq!(client.follow("b", 0).reply()["event"]["position"], 1);
}

#[test]
fn a_wrong_token_ends_the_node_at_once() {
    let agent = Agent::start(&[]);
    assert_says(
        expect_exit(derby().args(["join", &format!("{}#token=wrong", agent.link.address)]), 2),
        "refused the token",
    );
    assert_says(expect_exit(derby().args(["join", &agent.link.address]), 2), "no #token=");
}

#[cfg(target_os = "linux")]
#[test]
fn cancel_reaches_a_node_and_a_node_that_is_told_to_stop_leaves_its_runs_to_the_next() {
    let agent = Agent::start(&["--no-devices"]);
    let (mut node, _home) = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    ["a", "b"].iter().for_each(|run| agent.connect().submit(run, "node/cpu", endless()));
    let child = node.only_child();
    agent.connect().ask(json!({"type": "cancel", "run": "a"}));
    crate::agent::wait_until_gone(child);

    agent.connect().submit("c", "node/cpu", endless());
    let mut client = agent.connect();
    client.follow("b", 0).events_until("progress");
    let child = node.only_child();
    crate::signal("TERM", node.0.id());
    assert_eq!(node.exit_code(), Some(0));
    crate::agent::wait_until_gone(child);
    wait_for_devices(&agent, &[]);
    assert_eq!(["b", "c"].map(|run| agent.describe(run)["state"].take()), ["running", "queued"]);
}

#[test]
fn a_node_with_a_link_file_follows_a_rotation_and_keeps_its_run() {
    let mut agent = Agent::start(&["--no-devices"]);
    let link_file = agent.folder.path().join("link");
    fs::write(&link_file, agent.link.reveal()).unwrap();
    let _node = join(&format!("@{}", link_file.display()), "node", &[]);
    wait_for_devices(&agent, &["node/cpu"]);
    let mut client = agent.connect();
    client.submit("a", "node/cpu", endless());
    let fresh = expect_exit(&mut agent.command(&["link", "--rotate"]), 0);
    assert_eq!(client.reply()["reason"], "token");
    agent.link = fresh.parse().unwrap();
    wait_for_devices(&agent, &[]);
    let stored = agent.stored_events("a").len();
    fs::write(&link_file, fresh).unwrap();
    let resumed = agent.connect().follow("a", stored).events_until("progress");
    assert_whole(&agent.stored_events("a")[..stored + resumed.len()], "progress");
}
