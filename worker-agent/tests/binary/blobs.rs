//! Confusion matrices that are too large for their events, on their way from a node to the agent's folder and its clients.

use std::fs;

use derby_protocol::ConfusionMatrix;
use derby_protocol::wire::BlobPart;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Client, submission, upload_part};
use crate::{assert_says, assert_whole, derby, lenet, wait_until};

/// Returns a matrix of 1,000 classes with this many cells that are not zero, as a blob of 12 bytes a cell.
fn matrix(cells: u32) -> Vec<u8> {
    let mut matrix = ConfusionMatrix::new(1000);
    (0..cells).for_each(|cell| matrix.add(cell % 1000, cell / 1000));
    matrix.to_bytes()
}

pub(crate) fn digest(blob: &[u8]) -> Value {
    upload_part(blob, 0)["digest"].take()
}

fn evaluated(seq: usize, blob: &[u8]) -> Value {
    json!({"seq": seq, "type": "evaluated", "correct": 1, "total": 2, "confusion_digest": digest(blob)})
}

pub(crate) fn stored_files(agent: &Agent) -> usize {
    fs::read_dir(agent.state("weights")).map_or(0, Iterator::count)
}

impl Client {
    /// Uploads a blob as a node does, and then reports these events.
    pub(crate) fn report_with(&mut self, run: &str, blob: &[u8], events: &[Value]) {
        (0..blob.len().div_ceil(BlobPart::BYTES)).for_each(|part| self.send(upload_part(blob, part)));
        self.send(json!({"type": "report", "run": run, "events": events}));
    }

    /// Reports one evaluation for each blob, and then the run's end with its weights.
    fn report_run(&mut self, run: &str, blobs: &[Vec<u8>]) {
        blobs.iter().enumerate().for_each(|(seq, blob)| self.report_with(run, blob, &[evaluated(seq, blob)]));
        self.report_with(run, b"weights", &[json!({"seq": blobs.len(), "type": "finished"})]);
    }

    /// Returns a whole blob, or `None` if the agent refuses it.
    pub(crate) fn fetch(&mut self, digest: &Value) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for index in 0.. {
            let reply = self.ask(json!({"type": "fetch", "digest": digest, "part": index}));
            if reply["type"] == "refused" {
                return None;
            }
            let part: BlobPart = serde_json::from_value(reply).unwrap();
            bytes.extend(part.bytes().unwrap());
            if index + 1 == part.parts {
                break;
            }
        }
        Some(bytes)
    }
}

#[test]
fn a_matrix_can_be_fetched_once_its_event_is_seen_and_after_a_restart() {
    let mut agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    // The first is larger than any message may be.
    let blobs = [matrix(100_000), matrix(3)];
    client.submit("a", "n/cpu", lenet(json!({})));
    client.follow("a", 0);
    for (seq, blob) in blobs.iter().enumerate() {
        node.report_with("a", blob, &[evaluated(seq, blob)]);
        let event = client.events_until("evaluated").remove(0);
        assert_eq!(client.fetch(&event["confusion_digest"]).as_ref(), Some(blob));
    }
    node.report_with("a", b"weights", &[json!({"seq": 2, "type": "finished"})]);
    let weights = client.events_until("finished").remove(0)["weights"].take();

    agent.restart();
    let mut client = agent.connect();
    assert_eq!(client.fetch(&weights).unwrap(), b"weights");
    assert_eq!(client.fetch(&agent.stored_events("a")[0]["confusion_digest"]).as_ref(), Some(&blobs[0]));
    assert!(agent.state("runs.sqlite").metadata().unwrap().len() < 200_000);
    assert!(!agent.state("../library.v1").exists());
}

#[test]
fn an_event_names_no_blob_that_the_agent_lacks_and_a_repeated_matrix_is_never_taken_for_weights() {
    let agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    let [sent, unsent] = [matrix(1), matrix(2)];
    client.submit("a", "n/cpu", lenet(json!({})));
    let evaluations = [evaluated(0, &unsent), evaluated(1, &sent)];
    node.report_with("a", &sent, &evaluations);
    node.report_with("a", &sent, &[evaluations[1].clone(), json!({"seq": 2, "type": "finished"})]);
    let events = client.follow("a", 0).events_until("finished");
    assert_whole(&events, "finished");
    assert_eq!((&events[0]["confusion_digest"], &events[0]["total"]), (&Value::Null, &json!(2)));
    assert_eq!((&events[1]["confusion_digest"], &events[2]["weights"]), (&digest(&sent), &Value::Null));
    assert_eq!(stored_files(&agent), 1);
}

#[test]
fn matrices_go_with_their_last_run() {
    let agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    // More than one step of a removal deletes.
    let blobs: Vec<_> = (1..=40).map(matrix).collect();
    for (run, blobs) in [("a", &blobs[..]), ("b", &blobs[..1])] {
        client.submit(run, "n/cpu", lenet(json!({})));
        node.report_run(run, blobs);
        client.follow(run, 0).events_until("finished");
    }
    assert_eq!(stored_files(&agent), 41);
    for (run, is_shared_one_kept, files) in [("a", true, 2), ("b", false, 0)] {
        client.ask(json!({"type": "remove", "run": run}));
        assert_eq!(client.fetch(&digest(&blobs[0])).is_some(), is_shared_one_kept);
        assert_eq!(client.fetch(&digest(&blobs[1])), None);
        wait_until("only blobs that a run has are left", || stored_files(&agent) == files);
    }
}

#[test]
fn each_different_matrix_counts_toward_a_guests_quota() {
    let agent = Agent::start(&["--no-devices", "--max-guest-storage", "1"]);
    let mut node = agent.scripted_node();
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    guest.submit("a", "n/cpu", lenet(json!({})));
    // Each takes 0.24 MB, and the first comes three times.
    node.report_run("a", &[0, 0, 0, 1, 2, 3, 4].map(|more| matrix(20_000 + more)));
    let events = guest.follow("a", 0).events_until("failed");
    assert_says(events.last().unwrap(), "--max-guest-storage");
    assert_eq!(events.iter().filter(|event| event["type"] == "evaluated").count(), 5);

    // Its weights would take 0.32 MB.
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 100}, {"type": "linear", "units": 10}]);
    let wide = lenet(json!({"layers": layers}));
    assert_says(guest.ask(submission("b", "n/cpu", wide.clone())), "--max-guest-storage");
    guest.ask(json!({"type": "remove", "run": "a"}));
    guest.submit("b", "n/cpu", wide);
}

#[test]
fn a_database_of_version_3_opens_with_its_matrix() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    let sample = fs::read("../tests/formats/confusion-v1.bin").unwrap();
    fs::create_dir_all(state.join("weights")).unwrap();
    fs::copy("../tests/formats/runs-v3.sqlite", state.join("runs.sqlite")).unwrap();
    fs::write(state.join("weights").join(digest(&sample).as_str().unwrap()), &sample).unwrap();
    let agent = Agent::start_in(folder, derby(), &["--no-devices", "--keep", "100y"]);
    let events = agent.stored_events("many-classes");
    assert_eq!(agent.connect().fetch(&events[0]["confusion_digest"]), Some(sample));
}
