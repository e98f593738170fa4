//! The queue and the store.

use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Process, submission};
use crate::{assert_says, assert_whole, derby, endless, expect_exit, lenet, losses, wait_until};

fn listed(agent: &Agent) -> Vec<(String, String)> {
    let runs: Vec<Value> = serde_json::from_str(&expect_exit(&mut agent.command(&["runs", "--json"]), 0)).unwrap();
    runs.iter().map(|run| (run["run"].as_str().unwrap().into(), run["state"].as_str().unwrap().into())).collect()
}

#[test]
fn a_submission_sent_again_starts_nothing_even_after_a_restart() {
    let mut agent = Agent::start(&[]);
    let events = agent.connect().start("a", lenet(json!({}))).events_until("finished");
    assert_whole(&events, "finished");
    agent.restart();
    assert_eq!(agent.connect().start("a", lenet(json!({}))).events_until("finished"), events);
    assert_eq!(agent.connect().ask(submission("a", "cpu", endless()))["reason"], "conflict");
    assert_eq!(listed(&agent), [("a".into(), "finished".into())]);
}

#[test]
fn the_queue_is_fair_between_clients_and_shows_positions() {
    let agent = Agent::start(&[]);
    let [mut greedy, mut late] = ["greedy", "late"].map(|identity| agent.connect_as(identity, &agent.link.token).0);
    ["g1", "g2", "g3"].iter().for_each(|run| greedy.submit(run, "cpu", endless()));
    late.submit("l1", "cpu", endless());
    assert_eq!(agent.connect_as("watcher", &agent.link.token).1["queues"], json!([{"busy": true, "waiting": 3}]));
    for (current, next) in [("g1", "l1"), ("l1", "g2"), ("g2", "g3")] {
        late.ask(json!({"type": "cancel", "run": current}));
        let running: Vec<_> = listed(&agent).into_iter().filter(|(_, state)| state == "running").collect();
        assert_eq!(running, [(next.into(), "running".into())]);
    }
    let events = greedy.follow("g3", 0).events_until("started");
    assert_eq!(events.iter().filter_map(|event| event["position"].as_u64()).collect::<Vec<_>>(), [2, 3, 2, 1]);
}

#[test]
fn runs_lists_shows_cancels_and_removes_with_the_agent_running_or_not() {
    for running in [true, false] {
        let mut agent = Agent::start(&[]);
        let events = agent.connect().start("done", lenet(json!({}))).events_until("finished");
        ["long", "next"].iter().for_each(|run| agent.connect().submit(run, "cpu", endless()));
        if !running {
            agent.process.kill();
        }
        assert_eq!(agent.stored_events("done"), events);
        assert_says(expect_exit(&mut agent.command(&["runs", "show", "done", "--save", "weights"]), 0), "finished");
        let weights = fs::read(agent.folder.path().join("weights")).unwrap();
        assert_eq!(
            safetensors::SafeTensors::deserialize(&weights).unwrap().tensor("0.weight").unwrap().shape(),
            [10, 1, 5, 5]
        );
        assert_says(
            expect_exit(&mut agent.command(&["runs", "show", "next", "--save", "none"]), 2),
            "has not finished",
        );
        assert_says(expect_exit(&mut agent.command(&["runs", "remove", "next"]), 2), "Cancel it first");
        assert_says(
            expect_exit(&mut agent.command(&["runs", "show", "nothing"]), 2),
            "run nothing: The agent has no such run",
        );
        expect_exit(&mut agent.command(&["runs", "cancel", "next", "long"]), 0);
        expect_exit(&mut agent.command(&["runs", "remove", "done", "long"]), 0);
        assert_eq!(listed(&agent), [("next".into(), "cancelled".into())]);
    }
}

#[test]
fn a_long_list_comes_in_pages() {
    let agent = Agent::start(&["--max-queued", "60"]);
    let mut client = agent.connect();
    (0..60).for_each(|run| client.submit(&run.to_string(), "cpu", endless()));
    assert!(listed(&agent).iter().map(|(run, _)| run.parse::<usize>().unwrap()).eq((0..60).rev()));
}

#[test]
fn ended_runs_go_after_their_retention_and_unfinished_ones_stay() {
    let agent = Agent::start(&["--keep", "1s"]);
    agent.connect().start("done", lenet(json!({}))).events_until("finished");
    agent.connect().submit("long", "cpu", endless());
    wait_until("the ended run is gone", || listed(&agent) == [("long".into(), "running".into())]);
}

#[test]
fn a_second_agent_is_refused_but_another_host_may_share_the_folder() {
    let agent = Agent::start(&[]);
    agent.connect().submit("a", "cpu", endless());
    assert_says(expect_exit(&mut agent.command(&["serve", "--port", "0"]), 1), "another agent is using");
    assert_eq!(listed(&agent), [("a".into(), "running".into())]);
    assert_eq!(agent.command(&["runs", "--json", "--name", "other-host"]).output().unwrap().stdout, b"[]\n");
    let mut other = agent.command(&["serve", "--port", "0", "--name", "other-host", "--link-file", "link"]);
    let _other = Process(other.env("DERBY_LOG", "off").spawn().unwrap());
    wait_until("the other host's agent is up", || agent.folder.path().join("link").exists());
    assert_eq!(fs::read(agent.state("runs.sqlite")).unwrap()[18..20], [1, 1], "a rollback journal, not WAL");
}

#[test]
fn version_1_state_and_requests_still_work() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    fs::create_dir_all(&state).unwrap();
    for file in ["token.json", "address.json", "runs.sqlite"] {
        fs::copy(format!("../tests/formats/{}", file.replace('.', "-v1.")), state.join(file)).unwrap();
    }
    let link = expect_exit(derby().current_dir(&folder).args(["link", "--state-dir", "state"]), 0);
    assert_eq!(link, "http://127.0.0.1:8728/#token=00112233445566778899aabbccddeeff\n");

    let agent = Agent::start_in(folder, derby(), &[]);
    assert_eq!(losses(&agent.stored_events("finished")).len(), 6);
    expect_exit(&mut agent.command(&["runs", "show", "finished", "--save", "weights"]), 0);
    assert_whole(&agent.stored_events("interrupted"), "failed");
    assert_whole(&agent.connect().follow("queued", 0).events_until("finished"), "finished");

    let mut client = agent.dial();
    for request in include_str!("../../../tests/formats/requests-v1.jsonl").lines() {
        let reply = client.ask(serde_json::from_str(request).unwrap());
        assert!(reply["type"].is_string() && reply["type"] != "refused", "{request}: {reply}");
    }
}

#[test]
fn weights_stay_in_a_version_1_database_until_their_file_is_whole() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    fs::create_dir_all(&state).unwrap();
    fs::copy("../tests/formats/runs-v1.sqlite", state.join("runs.sqlite")).unwrap();
    let save = |code| {
        let arguments = ["runs", "show", "finished", "--save", "saved", "--state-dir", "state"];
        expect_exit(derby().current_dir(&folder).args(arguments), code)
    };
    fs::write(state.join("weights"), "in the folder's way").unwrap();
    assert_says(save(1), "cannot use a run's weights");
    fs::remove_file(state.join("weights")).unwrap();
    // Saving checks the weights against their digest.
    save(0);
    let database = rusqlite::Connection::open(state.join("runs.sqlite")).unwrap();
    assert!(!database.table_exists(None, "weights").unwrap());
}

#[test]
fn a_database_of_version_2_opens_with_its_weights_and_flags() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    fs::create_dir_all(state.join("weights")).unwrap();
    fs::copy("../tests/formats/runs-v2.sqlite", state.join("runs.sqlite")).unwrap();
    for file in fs::read_dir("../tests/formats/runs-v2-weights").unwrap().flatten() {
        fs::copy(file.path(), state.join("weights").join(file.file_name())).unwrap();
    }
    let agent = Agent::start_in(folder, derby(), &[]);
    expect_exit(&mut agent.command(&["runs", "show", "finished", "--save", "weights"]), 0);
    assert_whole(&agent.stored_events("cancelled"), "cancelled");
    agent.connect().follow("paused", 0).events_until("paused");
    let states =
        [("cancelled", "cancelled"), ("paused", "running"), ("interrupted", "failed"), ("finished", "finished")];
    assert_eq!(listed(&agent), states.map(|(run, state)| (run.into(), state.into())));
    agent.connect().submit("removed", "cpu", endless());
}

#[test]
fn a_newer_database_is_refused_and_left_alone() {
    let mut agent = Agent::start(&[]);
    agent.process.kill();
    rusqlite::Connection::open(agent.state("runs.sqlite")).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(agent.state("runs.sqlite")).unwrap();
    assert_says(expect_exit(&mut agent.command(&["serve", "--port", "0"]), 1), "schema 99 is from a newer Digit Derby");
    assert_eq!(fs::read(agent.state("runs.sqlite")).unwrap(), before);
}
