//! Changing the learning rate of a run on an agent.

use derby_spec::Spec;
use serde_json::{Value, json};

use crate::agent::{Agent, Client};
use crate::join::{join, wait_for_devices};
use crate::room::WORKSHOP;
use crate::snapshots::small;
use crate::{assert_says, assert_whole, losses};

fn amend(run: &str, mut amendment: Value) -> Value {
    amendment["type"] = "amend".into();
    amendment["run"] = run.into();
    amendment
}

impl Client {
    /// Submits a run that is queued behind one which never ends, called `blocker`.
    fn submit_blocked(&mut self, run: &str, device: &str, spec: Value) {
        self.submit("blocker", device, small(50_000));
        self.submit(run, device, spec);
    }
}

#[test]
fn an_amended_run_is_a_run_of_the_amended_spec_bit_for_bit() {
    let agent = Agent::start(&[]);
    let _node = join(&agent.link.reveal(), "node", &[]);
    wait_for_devices(&agent, &["cpu", "node/cpu"]);
    let mut spec = small(3);
    spec["schedule"] = json!({"type": "cosine", "warmup_steps": 2});
    let mut wanted = spec.clone();
    wanted["rate_changes"] = json!([{"step": 0, "lr": 0.02}, {"step": 3, "lr": 0.2}, {"step": 14, "lr": 0.001}]);
    let wanted = Spec::read(wanted.to_string()).unwrap();
    let [mut client, mut controls] = [agent.connect(), agent.connect()];
    let replay = client.start("replay", wanted.to_value()).events_until("finished");

    for (run, device) in [("own", "cpu"), ("joined", "node/cpu")] {
        client.submit_blocked(run, device, spec.clone());
        client.ask(json!({"type": "control", "run": run, "order": "pause"}));
        assert_eq!(client.ask(amend(run, json!({"revision": 1, "lr": 0.02})))["type"], "accepted");
        for kind in ["cancel", "remove"] {
            client.ask(json!({"type": kind, "run": "blocker"}));
        }
        client.follow(run, 0).events_until("amended");
        for _ in 0..3 {
            controls.control(run, "step");
            client.events_until("progress");
        }
        let later = json!([{"step": 0, "lr": 0.02}, {"step": 14, "lr": 0.001}]);
        controls.send(amend(run, json!({"revision": 2, "rate_changes": later, "lr": 0.2})));
        assert_eq!(client.events_until("amended").last().unwrap()["step"], 3);
        // One that comes again, and one that comes too late.
        controls.send(amend(run, json!({"revision": 2, "lr": 0.7})));
        controls.send(amend(run, json!({"revision": 3, "rate_changes": [{"step": 2, "lr": 0.7}]})));
        controls.control(run, "resume");
        client.events_until("finished");

        let events = agent.stored_events(run);
        assert_whole(&events, "finished");
        let digests: Vec<_> = events.iter().filter_map(|event| event["spec_digest"].as_str()).collect();
        assert_eq!(digests[2..], [wanted.digest()]);
        assert_eq!(losses(&events), losses(&replay));
        // The file has the spec in it too.
        assert_eq!(events.last().unwrap()["weights"], replay.last().unwrap()["weights"]);
        assert_eq!(client.ask(json!({"type": "describe", "run": run}))["runs"][0]["spec"], wanted.to_value());
    }
}

#[test]
fn a_running_run_changes_its_rate_where_it_is_and_goes_straight_on() {
    let agent = Agent::start(&[]);
    let [mut client, mut controls] = [agent.connect(), agent.connect()];
    client.start("a", small(50_000)).events_until("evaluated");
    controls.send(amend("a", json!({"revision": 1, "lr": 1e30})));
    let amended = client.events_until("amended").pop().unwrap();
    assert_eq!(amended["spec"]["rate_changes"], json!([{"step": amended["step"], "lr": 1e30}]));
    let rest = client.events_until("diverged");
    assert_eq!(rest[0]["first_step"], amended["step"]);
    assert_says(rest.last().unwrap(), "`rate_changes` has set it to 1e30");
}

#[test]
fn an_amendment_is_refused_for_anothers_run_an_older_node_and_a_wrong_rate() {
    let agent = Agent::start(&[]);
    let _old_node = agent.scripted_node();
    let mut owner = agent.connect();
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    guest.submit_blocked("a", "cpu", small(1));
    guest.submit("b", "n/cpu", small(1));
    assert_eq!(owner.ask(amend("a", json!({"revision": 1, "lr": 1})))["reason"], "forbidden");
    for (run, amendment, reason, words) in [
        ("b", json!({"revision": 1, "lr": 1}), "version", "Upgrade"),
        ("a", json!({"revision": 1, "lr": -1}), "spec", "`lr`"),
        ("a", json!({"revision": 1, "rate_changes": 5}), "spec", "no list"),
        ("a", json!({"revision": 0, "lr": 1}), "malformed", "counts from 1"),
        ("c", json!({"revision": 1, "lr": 1}), "unknown_run", "run"),
    ] {
        let refusal = guest.ask(amend(run, amendment));
        assert_eq!((&refusal["reason"], &refusal["run"]), (&json!(reason), &json!(run)));
        assert_says(&refusal["message"], words);
    }
    guest.ask(json!({"type": "cancel", "run": "blocker"}));
    assert!(guest.follow("a", 0).events_until("finished").iter().all(|event| event["type"] != "amended"));
}

#[test]
fn not_even_the_teacher_may_amend_a_lane_of_the_rooms_race() {
    let agent = Agent::start(&WORKSHOP);
    let mut teacher = agent.connect();
    teacher.order(json!({"order": "race", "spec": small(50_000), "devices": ["cpu"]}));
    teacher.send(json!({"type": "list"}));
    let run = teacher.wait_for("runs", |_| true)["runs"][0]["run"].take();
    teacher.send(amend(run.as_str().unwrap(), json!({"revision": 1, "lr": 1})));
    assert_says(teacher.wait_for("refused", |_| true), "one spec for everyone");
}
