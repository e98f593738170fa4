//! Paused runs' checkpoints on their way to a client, and uploaded ones on their way to a run.
#![cfg(target_os = "linux")]

use std::fs;

use derby_protocol::wire::BlobPart;
use derby_protocol::{Event, Record, race};
use serde_json::{Value, json};

use crate::agent::{Agent, Client, submission, upload_part};
use crate::blobs::digest;
use crate::join::{join, wait_for_devices};
use crate::recovery::{checkpoint_files, long, of_type};
use crate::room::WORKSHOP;
use crate::snapshots::small;
use crate::{assert_says, losses, signal};

fn submission_from(run: &str, device: &str, spec: Value, checkpoint: &[u8]) -> Value {
    let mut request = submission(run, device, spec);
    request["checkpoint"] = digest(checkpoint);
    request
}

impl Client {
    fn checkpoint(&mut self, run: &str) -> Value {
        self.ask(json!({"type": "checkpoint", "run": run}))
    }

    fn upload_all(&mut self, blob: &[u8]) {
        for part in 0..blob.len().div_ceil(BlobPart::BYTES) {
            self.send(upload_part(blob, part));
            self.wait_for("received", |_| true);
        }
    }
}

impl Agent {
    /// Returns the checkpoint of a run that was amended at its start, after three steps.
    fn early_checkpoint(&self, spec: Value) -> Vec<u8> {
        let mut client = self.connect();
        client.submit("blocker", "cpu", long());
        client.submit("early", "cpu", spec);
        client.demand("early", "pause");
        assert_says(client.checkpoint("early"), "has not started");
        client.ask(json!({"type": "amend", "run": "early", "revision": 1, "lr": 0.02}));
        client.ask(json!({"type": "cancel", "run": "blocker"}));
        let mut seen = Vec::new();
        self.watch("early", &mut seen, "amended");
        for _ in 0..3 {
            client.demand("early", "step");
            self.watch("early", &mut seen, "progress");
        }
        let answer = client.checkpoint("early");
        assert_eq!((&answer["type"], &answer["step"]), (&json!("checkpoint"), &json!(3)));
        let bytes = client.fetch(&answer["digest"]).unwrap();
        client.ask(json!({"type": "cancel", "run": "early"}));
        assert_eq!(client.fetch(&answer["digest"]), None);
        bytes
    }
}

#[test]
fn an_uploaded_checkpoint_goes_on_with_the_same_bits_on_the_agent_and_on_a_node_but_is_not_ranked() {
    let agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let checkpoint = agent.early_checkpoint(small(2));
    let amended = agent.describe("early")["spec"].take();
    let whole = agent.connect().start("whole", amended.clone()).events_until("finished");

    let mut client = agent.connect();
    for (run, device, spec) in [("own", "cpu", small(2)), ("joined", "node/cpu", amended.clone())] {
        let request = submission_from(run, device, spec, &checkpoint);
        let refusal = client.ask(request.clone());
        assert_eq!((&refusal["reason"], &refusal["digest"]), (&json!("missing_blob"), &digest(&checkpoint)));
        client.upload_all(&checkpoint);
        assert_eq!(client.ask(request.clone())["type"], "accepted");
        let events = client.follow(run, 0).events_until("finished");
        assert_eq!(losses(&events), losses(&whole)[3..]);
        assert_eq!(events.last().unwrap()["weights"], whole.last().unwrap()["weights"]);
        assert_says(&of_type(&events, "restored")[0]["moved"], "uploaded checkpoint at step 3");
        let record: Record = events.into_iter().map(|event| serde_json::from_value::<Event>(event).unwrap()).collect();
        assert_eq!(race::standings(&[&record])[0].rank, None);
        assert_eq!(agent.describe(run)["spec"], amended);

        assert_eq!(client.ask(request)["type"], "accepted", "the same again, with its checkpoint gone");
        assert_eq!(client.ask(submission(run, device, amended.clone()))["reason"], "conflict");
    }
    assert_eq!((checkpoint_files(&agent), fs::read_dir(agent.state("../library.v1")).unwrap().count()), (0, 0));
}

#[test]
fn a_nodes_paused_run_moves_to_the_agent_with_no_upload_and_outlives_a_crash_there() {
    let mut agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let mut client = agent.connect();
    client.submit("a", "node/cpu", long());
    let mut before = Vec::new();
    agent.watch("a", &mut before, "progress");
    assert_says(client.checkpoint("a"), "Pause it first");
    client.demand("a", "pause");
    let answer = client.checkpoint("a");
    agent.watch("a", &mut before, "paused");
    assert_eq!(answer["step"], losses(&before).len());
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    assert_eq!(guest.checkpoint("a")["reason"], "forbidden");

    let checkpoint = client.fetch(&answer["digest"]).unwrap();
    assert_eq!(client.ask(submission_from("b", "cpu", long(), &checkpoint))["type"], "accepted");
    client.ask(json!({"type": "cancel", "run": "a"}));
    assert_says(client.checkpoint("a"), "still training");
    let mut after = Vec::new();
    agent.watch("b", &mut after, "progress");
    agent.restart();
    agent.connect().demand("b", "stop");
    agent.watch("b", &mut after, "cancelled");
    assert_eq!(["started", "restored"].map(|kind| of_type(&after, kind).len()), [1, 1]);
    assert!(after.last().unwrap()["weights"].is_string());
    let joined = [losses(&before), losses(&after)].concat();
    assert!(losses(&agent.replay("cpu", long(), joined.len())).starts_with(&joined));
}

#[test]
fn a_run_that_is_submitted_paused_takes_no_step_until_it_is_told_to() {
    let agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let checkpoint = agent.early_checkpoint(small(2));
    let mut client = agent.connect();
    for (run, device, done) in [("a", "cpu", 0), ("b", "node/cpu", 0), ("c", "cpu", 3), ("d", "node/cpu", 3)] {
        let mut request = submission(run, device, small(2));
        if done > 0 {
            client.upload_all(&checkpoint);
            request["checkpoint"] = digest(&checkpoint);
        }
        request["paused"] = json!(true);
        assert_eq!(client.ask(request)["type"], "accepted");
        let mut seen = Vec::new();
        agent.watch(run, &mut seen, "paused");
        assert_eq!((losses(&seen).len(), &agent.describe(run)["paused"]), (0, &json!(true)));
        client.demand(run, "step");
        agent.watch(run, &mut seen, "progress");
        assert_eq!((&seen.last().unwrap()["first_step"], losses(&seen).len()), (&json!(done), 1));
        client.demand(run, "resume");
        agent.watch(run, &mut seen, "finished");
    }
}

#[test]
fn a_node_keeps_the_orders_that_come_while_it_fetches() {
    let agent = Agent::start(&[]);
    let (node, _home) = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let checkpoint = agent.early_checkpoint(small(2));
    let mut client = agent.connect();
    client.upload_all(&checkpoint);
    let mut request = submission_from("a", "node/cpu", small(2), &checkpoint);
    request["paused"] = json!(true);
    signal("STOP", node.0.id());
    client.ask(request);
    ["step", "step", "pause"].iter().for_each(|order| client.demand("a", order));
    signal("CONT", node.0.id());
    let mut seen = Vec::new();
    agent.watch("a", &mut seen, "paused");
    assert_eq!(losses(&seen).len(), 2);
}

#[test]
fn an_upload_that_is_no_checkpoint_of_the_spec_is_refused_by_its_cause() {
    let agent = Agent::start(&[]);
    let _old_node = agent.scripted_node();
    let sound = agent.early_checkpoint(small(2));
    let mut flipped = sound.clone();
    flipped[sound.len() - 100] ^= 1;
    let mut client = agent.connect_as("guest", &agent.guest_token()).0;
    for (blob, device, spec, reason, words) in [
        (b"weights".to_vec(), "cpu", small(2), "spec", "not a checkpoint"),
        (sound[..sound.len() - 50].to_vec(), "cpu", small(2), "spec", "cut short"),
        (flipped, "cpu", small(2), "spec", "checksum"),
        (vec![0; 2 << 20], "cpu", small(2), "spec", "too large"),
        (sound.clone(), "cpu", small(3), "spec", "epochs"),
        (sound.clone(), "n/cpu", small(2), "version", "Upgrade"),
    ] {
        client.upload_all(&blob);
        let refusal = client.ask(submission_from("a", device, spec, &blob));
        assert_eq!((&refusal["reason"], &refusal["run"]), (&json!(reason), &json!("a")), "{refusal}");
        assert_says(&refusal["message"], words);
    }
    let mut request = submission("a", "cpu", small(2));
    request["checkpoint"] = "../token.json".into();
    assert_eq!(client.ask(request)["reason"], "malformed");
    assert_eq!(checkpoint_files(&agent), 0);
}

#[test]
fn a_checkpoint_counts_toward_a_guests_quota_until_its_run_ends_and_never_fails_the_run() {
    let agent = Agent::start(&["--max-guest-storage", "2"]);
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    // Its weights take 0.38 MB, and its checkpoint 1.15 MB.
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 120}, {"type": "linear", "units": 10}]);
    let mut spec = small(1);
    spec["layers"] = layers;
    spec["optimizer"] = json!({"type": "adam", "lr": 0.001});
    let pause_at_start = |guest: &mut Client, run: &str| {
        let blocker = format!("before-{run}");
        agent.connect().submit(&blocker, "cpu", long());
        guest.submit(run, "cpu", spec.clone());
        guest.demand(run, "pause");
        agent.connect().ask(json!({"type": "cancel", "run": blocker}));
        guest.demand(run, "step");
        agent.watch(run, &mut Vec::new(), "progress");
    };
    let half = vec![1; 4 * BlobPart::BYTES];
    pause_at_start(&mut guest, "a");
    assert_eq!(guest.checkpoint("a")["step"], 1);
    assert_says(guest.ask(upload_part(&half, 0)), "--max-guest-storage");
    guest.ask(json!({"type": "cancel", "run": "a"}));
    guest.upload_all(&half);

    pause_at_start(&mut guest, "b");
    assert_says(guest.checkpoint("b"), "--max-guest-storage");
    guest.demand("b", "resume");
    agent.watch("b", &mut Vec::new(), "finished");
}

#[test]
fn a_leaderboard_does_not_take_an_uploaded_runs_time_as_its_own() {
    let checkpoint = Agent::start(&[]).early_checkpoint(small(1));
    let agent = Agent::start(&WORKSHOP);
    let mut fox = agent.admit("fox").0;
    fox.upload_all(&checkpoint);
    fox.send(submission_from("a", "cpu", small(1), &checkpoint));
    fox.follow("a", 0).wait_for("event", |reply| reply["event"]["type"] == "finished");
    assert_says(&fox.order(json!({"order": "enter_run", "run": "a"}))["message"], "place 1");
    assert_eq!(agent.room()["board"][0]["is_reported"], true);
}
