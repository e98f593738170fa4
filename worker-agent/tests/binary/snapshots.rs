//! Snapshots of a run's weights, from its process to the agent's folder and its clients.

use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Client, submission};
use crate::blobs::{digest, stored_files};
use crate::join::{join, wait_for_devices};
use crate::{assert_whole, derby, lenet, losses, wait_until};

/// Returns a small net with batch norm and dropout, which takes ten steps in an epoch.
pub(crate) fn small(epochs: usize) -> Value {
    let layers = json!([{"type": "max_pool", "size": 4}, {"type": "flatten"}, {"type": "linear", "units": 16},
        {"type": "batch_norm"}, {"type": "dropout", "p": 0.2}, {"type": "linear", "units": 10}]);
    let data = json!({"train_limit": 80, "test_limit": 16});
    lenet(json!({"layers": layers, "data": data, "batch_size": 8, "epochs": epochs}))
}

fn snapshots(events: &[Value]) -> Vec<&Value> {
    events.iter().filter_map(|event| event["snapshots"].as_array()).flatten().collect()
}

fn steps(events: &[Value]) -> Vec<u64> {
    snapshots(events).iter().map(|snapshot| snapshot["step"].as_u64().unwrap()).collect()
}

impl Client {
    #[track_caller]
    fn submit_with_snapshots(&mut self, run: &str, device: &str, spec: Value) -> &mut Self {
        let mut request = submission(run, device, spec);
        request["snapshots"] = true.into();
        assert_eq!(self.ask(request)["type"], "accepted");
        self
    }

    /// Fetches the weights that a closing event names, in the form of a snapshot.
    fn last_weights(&mut self, events: &[Value]) -> Vec<u8> {
        let file = self.fetch(&events.last().unwrap()["weights"]).unwrap();
        derby_files::weights::decode(&derby_files::weights::spec_of(&file).unwrap(), &file).unwrap().to_bytes()
    }
}

#[test]
fn snapshots_are_the_weights_at_their_steps_change_no_result_and_go_with_their_run() {
    let mut agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let mut client = agent.connect();
    let plain = client.start("plain", small(6)).events_until("finished");
    let short = client.start("short", small(2)).events_until("finished");
    let at_step_20 = client.last_weights(&short);
    assert!(plain.iter().all(|event| event["type"] != "snapshots"));

    let mut kept = Vec::new();
    for (run, device) in [("own", "cpu"), ("joined", "node/cpu")] {
        let events = client.submit_with_snapshots(run, device, small(6)).follow(run, 0).events_until("finished");
        assert_whole(&events, "finished");
        assert_eq!(losses(&events), losses(&plain));
        assert_eq!(events.last().unwrap()["weights"], plain.last().unwrap()["weights"]);
        assert_eq!(steps(&events), [1, 2, 3, 4, 6].into_iter().chain((8..60).step_by(3)).collect::<Vec<_>>());
        let snapshots = snapshots(&events);
        assert!(snapshots.is_sorted_by(|a, b| a["train_seconds"].as_f64() < b["train_seconds"].as_f64()));
        kept = snapshots.iter().map(|snapshot| snapshot["digest"].clone()).collect();
        assert_eq!(client.fetch(&kept[9]).as_ref(), Some(&at_step_20));
    }

    agent.restart();
    let mut client = agent.connect();
    client.ask(json!({"type": "remove", "run": "own"}));
    assert!(kept.iter().all(|named| digest(&client.fetch(named).unwrap()) == *named));
    client.ask(json!({"type": "remove", "run": "joined"}));
    wait_until("only the other runs' weights are left", || stored_files(&agent) == 2);
}

#[test]
fn a_pause_and_each_single_step_have_a_snapshot() {
    let agent = Agent::start(&[]);
    let [mut client, mut controls] = [agent.connect(), agent.connect()];
    client.submit_with_snapshots("a", "cpu", small(50_000)).follow("a", 0).events_until("evaluated");
    controls.control("a", "pause");
    client.events_until("paused");
    let events = agent.stored_events("a");
    let paused_at = losses(&events).len() as u64;
    assert_eq!(steps(&events).last(), Some(&paused_at));

    (0..2).for_each(|_| controls.control("a", "step"));
    let stepped = [client.events_until("snapshots"), client.events_until("snapshots")].concat();
    assert_eq!(steps(&stepped), [paused_at + 1, paused_at + 2]);
    controls.control("a", "stop");
    let end = client.events_until("cancelled");
    assert_eq!(client.fetch(&snapshots(&stepped)[1]["digest"]), Some(client.last_weights(&end)));
}

#[test]
fn snapshots_count_toward_a_guests_quota_but_leave_half_of_it_and_never_fail_a_run() {
    let agent = Agent::start(&["--no-devices", "--max-guest-storage", "1"]);
    let mut node = agent.scripted_node();
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    guest.submit_with_snapshots("a", "n/cpu", small(1));
    // Each of the first three brings 0.2 MB. The last cannot be cut into two snapshots.
    for (seq, bytes) in [200_000, 200_000, 200_000, 3].into_iter().enumerate() {
        let event =
            json!({"seq": seq, "type": "snapshots", "snapshots": [{"step": 2 * seq + 1}, {"step": 2 * seq + 2}]});
        let blob: Vec<_> = (0..bytes).map(|place| (2 * seq + place / 100_000) as u8).collect();
        node.report_with("a", &blob, &[event]);
    }
    node.report_with("a", &[9; 400_000], &[json!({"seq": 4, "type": "finished"})]);
    let events = guest.follow("a", 0).events_until("finished");
    assert_whole(&events, "finished");
    assert_eq!((steps(&events), stored_files(&agent)), (vec![1, 2, 3, 4], 5));
    assert_eq!(guest.fetch(&snapshots(&events)[3]["digest"]), Some(vec![3; 100_000]));
}

#[test]
fn a_database_of_version_4_opens_with_its_snapshot_and_its_queued_runs_wish_for_more() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    let weights = 1.5_f32.to_le_bytes().to_vec();
    fs::create_dir_all(state.join("weights")).unwrap();
    fs::copy("../tests/formats/runs-v4.sqlite", state.join("runs.sqlite")).unwrap();
    fs::write(state.join("weights").join(digest(&weights).as_str().unwrap()), &weights).unwrap();
    let agent = Agent::start_in(folder, derby(), &["--no-devices", "--keep", "100y"]);
    assert_eq!(agent.connect().fetch(&snapshots(&agent.stored_events("ended"))[0]["digest"]), Some(weights));
    let assign = agent.scripted_node().reply();
    assert_eq!((&assign["run"], &assign["snapshots"]), (&json!("queued"), &json!(true)));
}
