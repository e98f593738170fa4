//! Runs that go on after their process, their agent or their node is lost.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Client, Process, submission, wait_until_gone};
use crate::join::{join, wait_for_devices};
use crate::snapshots::small;
use crate::{assert_says, assert_whole, derby, losses, signal, wait_until};

pub(crate) const OFTEN: [&str; 2] = ["--checkpoint-every", "50ms"];

/// Returns a run that no test sees the end of, with an evaluation every 100 steps.
pub(crate) fn long() -> Value {
    let mut spec = small(50_000);
    spec["eval_every"] = 100.into();
    spec
}

pub(crate) fn checkpoint_files(agent: &Agent) -> usize {
    fs::read_dir(agent.state("checkpoints")).map_or(0, Iterator::count)
}

pub(crate) fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}

fn join_at(agent: &Agent, name: &str, state: &Path) -> Process {
    let mut command = derby();
    command.args(["join", &agent.link.reveal(), "--name", name, "--state-dir"]).arg(state);
    Process(command.stderr(Stdio::null()).spawn().unwrap())
}

impl Agent {
    /// Follows a run from the events that a watcher has seen, up to one of this type.
    #[track_caller]
    pub(crate) fn watch(&self, run: &str, seen: &mut Vec<Value>, kind: &str) {
        seen.extend(self.connect().follow(run, seen.len()).events_until(kind));
    }

    /// Follows a run until it has taken a step beyond all that is stored now.
    #[track_caller]
    pub(crate) fn watch_it_advance(&self, run: &str, seen: &mut Vec<Value>) {
        let stored = self.describe(run)["events"].as_u64().unwrap() as usize;
        let mut client = self.connect();
        client.follow(run, seen.len());
        while seen.len() <= stored {
            seen.extend(client.events_until("progress"));
        }
    }

    pub(crate) fn describe(&self, run: &str) -> Value {
        self.connect().ask(json!({"type": "describe", "run": run}))["runs"][0].take()
    }

    /// Stops a run, and checks that its watcher has seen what an uninterrupted run of its last spec gives.
    #[track_caller]
    fn assert_uninterrupted(&self, run: &str, seen: &mut Vec<Value>) {
        self.connect().ask(json!({"type": "control", "run": run, "order": "stop"}));
        self.watch(run, seen, "cancelled");
        assert_whole(seen, "cancelled");
        assert_eq!(of_type(seen, "started").len(), 1);
        assert_eq!(checkpoint_files(self), 0);
        for (kind, clock) in [("progress", "samples"), ("progress", "train_seconds"), ("evaluated", "eval_seconds")] {
            assert!(of_type(seen, kind).is_sorted_by(|a, b| a[clock].as_f64() < b[clock].as_f64()), "{clock}");
        }
        let Value::Object(summary) = self.describe(run) else { panic!() };
        let replay = self.replay(summary["device"].as_str().unwrap(), summary["spec"].clone(), losses(seen).len());
        assert!(losses(&replay).starts_with(&losses(seen)));
        let scores = |events| of_type(events, "evaluated").iter().map(|at| [&at["step"], &at["loss"]]).collect();
        let [replayed, scores]: [Vec<_>; 2] = [&replay[..], seen].map(scores);
        assert!(replayed.starts_with(&scores));
    }

    /// Returns the events of a new run, up to a step beyond these.
    pub(crate) fn replay(&self, device: &str, spec: Value, steps: usize) -> Vec<Value> {
        let mut client = self.connect();
        client.submit("replay", device, spec);
        client.follow("replay", 0);
        let mut events = Vec::new();
        let mut done = 0;
        while done <= steps {
            let more = client.events_until("progress");
            done += losses(&more).len();
            events.extend(more);
        }
        ["cancel", "remove"].iter().for_each(|kind| drop(self.connect().ask(json!({"type": kind, "run": "replay"}))));
        events
    }
}

impl Client {
    /// Gives an order, and waits until the agent has accepted it.
    #[track_caller]
    pub(crate) fn demand(&mut self, run: &str, order: &str) {
        assert_eq!(self.ask(json!({"type": "control", "run": run, "order": order}))["type"], "accepted");
    }
}

#[test]
fn a_run_outlives_kill_9_of_its_process_and_of_the_agent_and_an_upgrade() {
    for options in [&OFTEN[..], &[]] {
        let mut agent = Agent::start(options);
        let mut seen = agent.connect().start("a", long()).events_until("evaluated");
        wait_until("there is a checkpoint", || options.is_empty() || checkpoint_files(&agent) > 0);
        signal("KILL", agent.process.only_child());
        wait_until("the run goes on", || agent.log().contains("run goes on"));
        agent.watch_it_advance("a", &mut seen);

        let child = agent.process.only_child();
        agent.restart();
        wait_until_gone(child);
        agent.watch_it_advance("a", &mut seen);

        // As systemd does it: to every process of the service.
        [agent.process.only_child(), agent.process.0.id()].into_iter().for_each(|process| signal("TERM", process));
        assert_eq!(agent.process.exit_code(), Some(0));
        let kept =
            fs::read_dir(agent.state("checkpoints")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        let steps: Vec<_> = kept.map(|bytes| derby_training::Checkpoint::from_bytes(&bytes).unwrap().step()).collect();
        assert_eq!(steps, [losses(&agent.stored_events("a")).len()], "nothing is left to redo");
        agent.restart();
        agent.watch_it_advance("a", &mut seen);

        agent.assert_uninterrupted("a", &mut seen);
        assert!(of_type(&seen, "restored").is_empty());
    }
}

#[test]
fn pauses_amendments_and_snapshots_hold_across_a_crash() {
    let mut agent = Agent::start(&[]);
    let mut request = submission("a", "cpu", long());
    request["snapshots"] = true.into();
    agent.connect().ask(request);
    let amend = |agent: &Agent, revision: usize, lr: f64| {
        agent.connect().ask(json!({"type": "amend", "run": "a", "revision": revision, "lr": lr}));
    };
    let mut seen = Vec::new();
    agent.watch("a", &mut seen, "evaluated");
    amend(&agent, 1, 0.02);
    agent.watch("a", &mut seen, "amended");
    // The run has no checkpoint yet, and may still hold snapshots back.
    agent.restart();
    amend(&agent, 1, 0.02);
    agent.connect().demand("a", "pause");
    agent.watch("a", &mut seen, "paused");
    let paused_at = losses(&seen).len();

    // This one is accepted, but the process never takes it.
    let child = agent.process.only_child();
    signal("STOP", child);
    amend(&agent, 2, 0.005);
    agent.process.kill();
    signal("KILL", child);
    agent.restart();
    agent.watch("a", &mut seen, "amended");
    assert_eq!(seen.last().unwrap()["step"], paused_at);
    agent.connect().demand("a", "resume");
    agent.watch("a", &mut seen, "evaluated");

    agent.assert_uninterrupted("a", &mut seen);
    assert_eq!(["amended", "paused", "resumed"].map(|kind| of_type(&seen, kind).len()), [2, 1, 1]);
    let snapshots = seen.iter().filter_map(|event| event["snapshots"].as_array()).flatten();
    let steps: Vec<_> = snapshots.map(|snapshot| snapshot["step"].as_u64().unwrap()).collect();
    assert!(steps.starts_with(&[1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 86]), "{steps:?}");
    assert!(steps.is_sorted_by(|a, b| a < b), "{steps:?}");
}

#[test]
fn a_damaged_checkpoint_costs_only_time() {
    let mut agent = Agent::start(&OFTEN);
    let mut seen = agent.connect().start("a", long()).events_until("evaluated");
    agent.connect().demand("a", "pause");
    agent.watch("a", &mut seen, "paused");
    agent.process.kill();
    fs::read_dir(agent.state("checkpoints")).unwrap().for_each(|file| fs::write(file.unwrap().path(), "?").unwrap());
    agent.restart();
    agent.connect().demand("a", "resume");
    agent.watch_it_advance("a", &mut seen);
    agent.assert_uninterrupted("a", &mut seen);
}

#[test]
fn a_run_that_had_its_device_but_no_attempt_yet_outlives_the_agent() {
    let mut agent = Agent::start(&[]);
    agent.connect().start("ahead", long()).events_until("started");
    agent.connect().start("a", small(1)).events_until("queued");
    agent.process.kill();
    let between_commits = "UPDATE runs SET state = 'running', first_seq = 1 WHERE id = 'a';
                           UPDATE runs SET is_cancelled = 1 WHERE id = 'ahead'";
    rusqlite::Connection::open(agent.state("runs.sqlite")).unwrap().execute_batch(between_commits).unwrap();
    agent.restart();
    assert_whole(&agent.connect().follow("a", 0).events_until("finished"), "finished");
}

#[test]
#[ignore = "slow"]
fn the_wait_for_a_node_is_not_time_on_a_device() {
    let agent = Agent::start(&["--no-devices", "--max-run-time", "2s"]);
    let rejoin = || {
        let devices = json!([{"id": "cpu", "host": "n", "hardware": "cpu"}]);
        let join = json!({"name": "n", "devices": devices, "takes_checkpoints": true});
        let mut node = agent.dial();
        node.ask(json!({"type": "hello", "version": 1, "token": agent.link.token, "client": "n", "join": join}));
        node
    };
    let mut client = agent.connect();
    let mut node = rejoin();
    client.send(submission("a", "n/cpu", long()));
    node.wait_for("assign", |_| true);
    drop(node);
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert_eq!(agent.describe("a")["state"], "running");
    let mut node = rejoin();
    node.wait_for("assign", |_| true);
    assert_says(&agent.connect().follow("a", 0).events_until("failed")[0], "time limit of 2s");
}

#[test]
#[ignore = "slow"]
fn a_stopped_node_waits_for_an_agent_that_is_slow() {
    let agent = Agent::start(&["--no-devices"]);
    let disk = tempdir().unwrap();
    let mut node = join_at(&agent, "node", disk.path());
    wait_for_devices(&agent, &["node/cpu"]);
    let mut request = submission("a", "node/cpu", long());
    request["paused"] = true.into();
    agent.connect().ask(request);
    agent.watch("a", &mut Vec::new(), "paused");
    signal("STOP", agent.process.0.id());
    signal("TERM", node.0.id());
    std::thread::sleep(std::time::Duration::from_secs(3));
    signal("CONT", agent.process.0.id());
    assert_eq!(node.exit_code(), Some(0));
}

#[test]
fn a_run_that_keeps_crashing_fails_and_the_queue_goes_on() {
    let agent = Agent::start(&[]);
    let mut seen = agent.connect().start("a", long()).events_until("progress");
    agent.connect().submit("b", "cpu", small(1));
    for _ in 0..3 {
        let child = agent.process.only_child();
        signal("KILL", child);
        wait_until("the process is reaped", || !Path::new(&format!("/proc/{child}")).exists());
    }
    agent.watch("a", &mut seen, "failed");
    assert_whole(&seen, "failed");
    ["SIGKILL", "crashed 3 times"].iter().for_each(|words| assert_says(seen.last().unwrap(), words));
    assert_whole(&agent.connect().follow("b", 0).events_until("finished"), "finished");
}

#[test]
fn a_run_that_keeps_taking_its_node_down_fails_and_a_stale_attempt_counts_for_nothing() {
    let agent = Agent::start(&["--no-devices"]);
    let rejoin = |attempts: &[Value]| {
        let devices = json!([{"id": "cpu", "host": "n", "hardware": "cpu"}]);
        let join =
            json!({"name": "n", "devices": devices, "takes_checkpoints": true, "runs": ["a"], "attempts": attempts});
        let mut node = agent.dial();
        node.ask(json!({"type": "hello", "version": 1, "token": agent.link.token, "client": "n", "join": join}));
        node
    };
    let mut node = rejoin(&[]);
    agent.connect().submit("a", "n/cpu", long());
    let mut attempts = Vec::new();
    for _ in 0..8 {
        let attempt = node.wait_for("assign", |_| true)["attempt"]["id"].take();
        assert!(!attempts.contains(&attempt));
        node = rejoin(&attempts);
        attempts.push(attempt);
    }
    assert_says(&agent.connect().follow("a", 0).events_until("failed")[0], "interrupted 8 times");
}

#[test]
fn a_run_outlives_its_node_with_or_without_that_nodes_disk() {
    let agent = Agent::start(&[&OFTEN[..], &["--no-devices"]].concat());
    let [first_disk, second_disk] = [tempdir().unwrap(), tempdir().unwrap()];
    let mut node = join_at(&agent, "node", first_disk.path());
    wait_for_devices(&agent, &["node/cpu"]);
    agent.connect().submit("a", "node/cpu", long());
    let mut seen = Vec::new();
    wait_until("the agent has a checkpoint", || checkpoint_files(&agent) > 0);
    // Back on the first disk, the node finds results of an attempt that another has overtaken.
    for (name, disk) in [("KILL", &first_disk), ("KILL", &second_disk), ("TERM", &first_disk)] {
        signal(name, node.0.id());
        assert_eq!(node.exit_code(), (name == "TERM").then_some(0));
        wait_for_devices(&agent, &[]);
        node = join_at(&agent, "node", disk.path());
        agent.watch_it_advance("a", &mut seen);
    }
    agent.assert_uninterrupted("a", &mut seen);
    for folder in ["node/outbox", "library.v1"].map(|folder| first_disk.path().join(folder)) {
        wait_until("the node has cleaned up", || fs::read_dir(&folder).unwrap().count() == 0);
    }
}

#[test]
fn a_node_keeps_a_finished_run_across_its_restart_and_from_another_agent() {
    let mut agent = Agent::start(&["--no-devices"]);
    let disk = tempdir().unwrap();
    let mut node = join_at(&agent, "node", disk.path());
    wait_for_devices(&agent, &["node/cpu"]);
    let mut request = submission("a", "node/cpu", small(3));
    request["paused"] = true.into();
    agent.connect().ask(request);
    agent.watch("a", &mut Vec::new(), "paused");
    let child = node.only_child();
    signal("STOP", child);
    agent.connect().demand("a", "resume");
    assert!(agent.describe("a")["paused"].is_null());
    signal("STOP", agent.process.0.id());
    signal("CONT", child);
    let folder = fs::read_dir(disk.path().join("node/outbox")).unwrap().next().unwrap().unwrap().path();
    wait_until("the run has finished", || {
        fs::read_to_string(folder.join("journal.jsonl")).unwrap().contains("finished")
    });
    node.kill();
    agent.process.kill();

    let other = Agent::start(&["--no-devices", "--name", "other"]);
    let visitor = join_at(&other, "node", disk.path());
    wait_for_devices(&other, &["node/cpu"]);
    other.replay("node/cpu", small(1), 0);
    drop(visitor);

    agent.restart();
    let _node = join_at(&agent, "node", disk.path());
    let events = agent.connect().follow("a", 0).events_until("finished");
    assert_whole(&events, "finished");
    assert!(agent.connect().fetch(&events.last().unwrap()["weights"]).is_some());
    assert!(!agent.log().contains("run goes on"), "nothing is trained again");
    wait_until("the node has cleaned up", || !folder.exists());
}

#[test]
fn a_like_node_takes_over_from_one_that_stays_away_and_the_run_says_so() {
    let agent = Agent::start(&[&OFTEN[..], &["--no-devices", "--node-grace", "1s"]].concat());
    let [(mut lost, _home), _spare] = ["lost", "spare"].map(|name| join(&agent.link.reveal(), name, &[]));
    wait_for_devices(&agent, &["lost/cpu", "spare/cpu"]);
    agent.connect().submit("a", "lost/cpu", long());
    wait_until("the agent has a checkpoint", || checkpoint_files(&agent) > 0);
    lost.kill();
    let mut seen = Vec::new();
    agent.watch("a", &mut seen, "restored");
    assert_says(&seen.last().unwrap()["moved"], "from lost/cpu, which was lost, to spare/cpu");
    agent.watch_it_advance("a", &mut seen);
    agent.assert_uninterrupted("a", &mut seen);
    assert_eq!(of_type(&seen, "restored").len(), 1);
}

#[test]
fn a_database_of_version_5_and_a_journal_of_version_1_bring_their_run_to_its_end() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state");
    let samples = Path::new("../tests/formats");
    for (sample, place) in [("runs-v5-checkpoints", "test-host/checkpoints"), ("outbox-v1", "node/outbox/sample")] {
        fs::create_dir_all(state.join(place)).unwrap();
        for file in fs::read_dir(samples.join(sample)).unwrap().flatten() {
            // Written anew, since an old journal would be past its retention.
            fs::write(state.join(place).join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
        }
    }
    fs::copy(samples.join("runs-v5.sqlite"), state.join("test-host/runs.sqlite")).unwrap();
    let agent = Agent::start_in(folder, derby(), &["--no-devices"]);
    assert_eq!((&agent.describe("a")["steps"], checkpoint_files(&agent)), (&json!(1), 1));
    let _node = join_at(&agent, "node", &state);
    wait_until("the journal's step has come", || agent.describe("a")["steps"] == 2);
    agent.connect().demand("a", "resume");
    let events = agent.connect().follow("a", 0).events_until("finished");
    assert_whole(&events, "finished");
    assert_eq!((losses(&events).len(), of_type(&events, "started").len()), (4, 1));
}
