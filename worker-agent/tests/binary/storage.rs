//! Removals, quotas, uploads and restarts: what an agent stores, and what it lets go.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Client, submission, upload_part};
use crate::{assert_says, assert_whole, chatty, derby, endless, expect_exit, lenet, wait_until};

const PART: usize = 256 << 10;

fn files_in(agent: &Agent, folder: &str) -> usize {
    fs::read_dir(agent.state(folder)).map_or(0, Iterator::count)
}

/// The reply to the last part, or the first refusal.
fn upload(client: &mut Client, bytes: &[u8]) -> Value {
    let mut replies = (0..bytes.len().div_ceil(PART)).map(|part| client.ask(upload_part(bytes, part)));
    let mut last = replies.next().unwrap();
    while last["type"] == "received"
        && let Some(next) = replies.next()
    {
        last = next;
    }
    last
}

#[test]
fn a_large_run_goes_with_a_small_journal_and_its_id_is_free_at_once() {
    let agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    client.submit("large", "n/cpu", endless());
    node.report_large_run("large", 100);
    client.follow("large", 100).events_until("failed");
    let size = |file| agent.state(file).metadata().unwrap().len();
    assert!(size("runs.sqlite") > 13_000_000);

    let largest_journal = std::thread::scope(|scope| {
        let removal = scope.spawn(|| {
            assert_eq!(client.ask(json!({"type": "remove", "run": "large"}))["type"], "accepted");
            assert_eq!(client.ask(json!({"type": "describe", "run": "large"}))["reason"], "unknown_run");
            client.submit("large", "n/cpu", lenet(json!({})));
        });
        let meanwhile = std::iter::repeat_with(|| size("runs.sqlite-journal")).take_while(|_| !removal.is_finished());
        meanwhile.max().unwrap_or_default().max(size("runs.sqlite-journal"))
    });
    assert!(largest_journal <= 2 << 20, "{largest_journal}");
    assert!(size("runs.sqlite") < 200_000);
    assert_eq!(client.ask(json!({"type": "describe", "run": "large"}))["runs"][0]["events"], 0);
}

#[test]
fn weights_go_with_their_last_run() {
    let agent = Agent::start(&[]);
    let mut client = agent.connect();
    let [first, second] =
        ["a", "b"].map(|run| client.start(run, lenet(json!({}))).events_until("finished").pop().unwrap());
    assert_eq!(first["weights"], second["weights"]);
    for (run, reply, files) in [("a", "blob", 1), ("b", "refused", 0)] {
        client.ask(json!({"type": "remove", "run": run}));
        assert_eq!(client.ask(json!({"type": "fetch", "digest": first["weights"]}))["type"], reply);
        wait_until("only weights that a run has are left", || files_in(&agent, "weights") == files);
    }
}

#[test]
fn a_restart_leaves_paused_runs_paused() {
    let mut agent = Agent::start(&[]);
    let mut client = agent.connect();
    ["running", "paused", "resumed"].iter().for_each(|run| client.submit(run, "cpu", endless()));
    for (run, order) in [("paused", "pause"), ("resumed", "pause"), ("resumed", "resume")] {
        assert_eq!(client.ask(json!({"type": "control", "run": run, "order": order}))["type"], "accepted");
    }
    agent.restart();
    agent.connect().ask(json!({"type": "cancel", "run": "running"}));
    let events = agent.connect().follow("paused", 0).events_until("paused");
    assert!(events.iter().all(|event| event["type"] != "progress"), "{events:?}");
    let table = expect_exit(&mut agent.command(&["runs"]), 0);
    assert_eq!(table.lines().filter(|line| line.matches("paused").count() == 2).count(), 1, "{table}");
    agent.connect().ask(json!({"type": "cancel", "run": "paused"}));
    agent.connect().follow("resumed", 0).events_until("progress");
}

#[test]
fn a_guest_is_refused_what_would_pass_a_quota_and_the_owner_is_not() {
    let agent = Agent::start(&[]);
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    let set =
        json!({"dataset": "many", "source": {"digest": "0".repeat(64), "train": 100, "test": 10, "classes": 256}});
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 256}]);
    let talkative = lenet(json!({"data": set, "layers": layers, "batch_size": 100, "epochs": 100_000}));
    let refusal = guest.ask(submission("a", "cpu", talkative.clone()));
    assert_eq!(refusal["reason"], "limit");
    assert_says(&refusal["message"], "500.00 MB are left of the 500 MB for a guest");
    assert_eq!(agent.connect().ask(submission("a", "cpu", talkative))["reason"], "missing_blob");
}

#[test]
fn runs_and_uploads_count_toward_the_quotas_until_they_are_gone() {
    let mut agent = Agent::start(&["--max-guest-storage", "1", "--max-all-guests-storage", "2"]);
    let guest = |agent: &Agent, identity| agent.connect_as(identity, &agent.guest_token()).0;
    // Its weights take 0.64 MB.
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 200}, {"type": "linear", "units": 10}]);
    let wide = lenet(json!({"layers": layers, "epochs": 1}));
    let mut first = guest(&agent, "first");
    first.submit("a", "cpu", wide.clone());
    assert_says(first.ask(submission("b", "cpu", wide.clone())), "--max-guest-storage");
    first.follow("a", 0).events_until("finished");
    assert_eq!(upload(&mut guest(&agent, "second"), &[2; 3 * PART])["type"], "received");

    agent.restart();
    let [mut first, mut second, mut third] = ["first", "second", "third"].map(|identity| guest(&agent, identity));
    assert_says(first.ask(submission("b", "cpu", wide.clone())), "--max-guest-storage");
    assert_says(upload(&mut second, &[3; PART]), "--max-guest-storage");
    assert_says(third.ask(submission("c", "cpu", wide.clone())), "--max-all-guests-storage");
    assert_eq!(upload(&mut agent.connect(), &[4; 9 * PART])["type"], "received");
    first.ask(json!({"type": "remove", "run": "a"}));
    third.submit("c", "cpu", wide);

    // An upload cannot grow beyond what its first part announced.
    let mut longer = upload_part(&[5; 9 * PART], 1);
    first.ask(upload_part(&[5; 2 * PART], 0));
    assert_eq!(first.ask(longer.take())["reason"], "malformed");
}

#[test]
fn a_guests_run_that_outgrows_the_quota_fails_and_says_so() {
    let agent = Agent::start(&["--no-devices", "--max-guest-storage", "1"]);
    let mut node = agent.scripted_node();
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    guest.submit("a", "n/cpu", chatty(1));
    node.report_large_run("a", 20);
    let events = guest.follow("a", 0).events_until("failed");
    assert_whole(&events, "failed");
    assert_says(events.last().unwrap(), "--max-guest-storage");
    assert!((500_000..1_000_000).contains(&json!(events).to_string().len()));
}

#[test]
fn an_upload_that_a_crash_cut_short_can_be_sent_again_and_a_live_one_is_left_alone() {
    let mut agent = Agent::start(&["--max-library", "2"]);
    let large = vec![1; 5 * PART];
    let small = vec![2; 2 * PART];
    let mut client = agent.connect();
    (0..4).for_each(|part| assert_eq!(client.ask(upload_part(&large, part))["type"], "received"));
    agent.restart();
    let mut slow = agent.connect();
    slow.ask(upload_part(&small, 0));
    assert_eq!(upload(&mut agent.connect(), &large)["type"], "received");
    assert_eq!(slow.ask(upload_part(&small, 1))["type"], "received");
    assert_eq!(files_in(&agent, "../library.v1"), 2);
}

#[test]
fn of_several_sets_that_are_added_under_one_name_at_once_only_one_is() {
    let folder = tempdir().unwrap();
    let data = |arguments: &[&str]| {
        let mut command = derby();
        command.current_dir(&folder).arg("data").args(arguments).args(["--json", "--state-dir", "state"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let files = ["1.csv", "2.csv", "3.csv", "4.csv"];
    for (file, shade) in files.iter().zip(1..) {
        let rows = (0..28).map(|row| format!("{}{}\n", row % 2, format!(",{}", shade + 9 * row).repeat(784)));
        fs::write(folder.path().join(file), rows.collect::<String>()).unwrap();
    }
    for name in ["a", "b", "c"] {
        let outputs = files.map(|file| data(&["add", name, file])).map(|add| add.wait_with_output().unwrap());
        let (added, refused): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| output.status.success());
        refused.iter().for_each(|output| assert_says(String::from_utf8_lossy(&output.stderr), "another set is called"));
        let listed: Value = serde_json::from_slice(&data(&["list"]).wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(added.len(), 1);
        assert_says(String::from_utf8_lossy(&added[0].stdout), listed[name]["digest"].as_str().unwrap());
    }
}

#[test]
fn a_damaged_database_is_called_damaged_and_left_alone() {
    let mut agent = Agent::start(&[]);
    agent.connect().start("a", chatty(10)).events_until("finished");
    agent.process.kill();
    let mut bytes = fs::read(agent.state("runs.sqlite")).unwrap();
    let check = |message: String| {
        assert_says(&message, "is damaged. Stop the agent, and restore");
        assert!(!message.contains("full") && !message.contains("safe"), "{message}");
    };
    // Its last pages have only events.
    let length = bytes.len();
    bytes[length - 3 * 4096..].fill(0xFF);
    fs::write(agent.state("runs.sqlite"), &bytes).unwrap();
    check(expect_exit(&mut agent.command(&["runs", "show", "a"]), 1));

    bytes[..100].fill(0xFF);
    fs::write(agent.state("runs.sqlite"), &bytes).unwrap();
    check(expect_exit(&mut agent.command(&["serve", "--port", "0"]), 1));
    assert_eq!(fs::read(agent.state("runs.sqlite")).unwrap(), bytes);
}
