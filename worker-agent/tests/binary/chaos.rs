//! Cut sockets, kills, stalls, and machines that run out of memory or disk. Each agent's log is checked for panics as it ends.

use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::{assert_whole, chatty, losses};

#[test]
fn a_client_whose_socket_is_cut_at_random_gets_every_event_exactly_once() {
    let agent = Agent::start(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut events = Vec::<Value>::new();
    let mut connections = 0;
    while events.last().is_none_or(|event| event["type"] != "finished") {
        let mut client = agent.connect();
        client.submit("a", "cpu", chatty(30));
        client.follow("a", events.len());
        for _ in 0..random.usize(..40) {
            if events.last().is_none_or(|event| event["type"] != "finished") {
                events.push(client.reply()["event"].clone());
            }
        }
        std::thread::sleep(Duration::from_millis(random.u64(..20)));
        connections += 1;
    }
    assert_whole(&events, "finished");
    assert!(losses(&events).len() == 300 && connections > 10);
    assert_eq!(agent.stored_events("a"), events);
}

#[test]
fn a_stalled_client_holds_up_nobody_and_can_catch_up() {
    let agent = Agent::start(&[]);
    let mut stalled = agent.connect();
    // Far more than the socket's buffers take.
    let mut spec = chatty(5);
    spec["name"] = "x".repeat(200_000).into();
    let runs: Vec<_> = (0..3).map(|run| run.to_string()).collect();
    runs.iter().for_each(|run| stalled.submit(run, "cpu", spec.clone()));
    (0..40).for_each(|_| stalled.send(json!({"type": "list"})));
    stalled.follow("2", 0);
    let events = agent.connect().follow("2", 0).events_until("finished");
    assert_whole(&events, "finished");
    (0..40).for_each(|_| assert_eq!(stalled.reply()["type"], "runs"));
    assert_eq!(stalled.events_until("finished"), events);
}

#[test]
fn mangled_requests_never_upset_the_agent() {
    let agent = Agent::start(&["--max-steps", "1"]);
    let mut client = agent.connect();
    let mut random = fastrand::Rng::with_seed(2);
    let requests: Vec<_> = include_str!("../../../tests/formats/requests-v1.jsonl").lines().collect();
    for _ in 0..1500 {
        let mut request = random.choice(&requests).unwrap().to_string();
        let at = random.usize(..request.len());
        let noise = random
            .choice(["", "\"", "9", "-1", "18446744073709551615", "1e999", "null", "{", "]", "\\u0000", "é"])
            .unwrap();
        request.replace_range(at..request.len().min(at + random.usize(..3)), noise);
        client.send(request);
        client.send(json!({"type": "describe", "run": "mark"}));
        while client.reply().as_object().expect("the socket stays open").get("run") != Some(&json!("mark")) {}
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use tempfile::tempdir;

    use super::*;
    use crate::agent::{submission, under_limits, wait_until_gone};
    use crate::{assert_says, endless, lenet, signal, wait_until};

    fn limited_agent(limits: &str) -> Agent {
        Agent::start_in(tempdir().unwrap(), under_limits(limits), &[])
    }

    #[test]
    fn after_kill_9_at_random_moments_what_was_sent_is_stored_and_the_runs_go_on() {
        let mut agent = Agent::start(&crate::recovery::OFTEN);
        let mut random = fastrand::Rng::with_seed(3);
        let runs = ["a", "b", "c", "d"];
        runs.iter().for_each(|run| agent.connect().submit(run, "cpu", chatty(5000)));
        agent.connect().submit("last", "cpu", lenet(json!({})));
        for run in runs {
            let mut client = agent.connect();
            let mut seen = client.follow(run, 0).events_until("progress");
            let child = agent.process.only_child();
            std::thread::sleep(Duration::from_millis(random.u64(..300)));
            agent.process.kill();
            seen.extend(std::iter::repeat_with(|| client.reply()["event"].clone()).take_while(Value::is_object));
            wait_until_gone(child);
            agent.restart();
            agent.watch_it_advance(run, &mut seen);
            agent.connect().ask(json!({"type": "cancel", "run": run}));
            agent.watch(run, &mut seen, "cancelled");
            assert_whole(&seen, "cancelled");
            assert_eq!(agent.stored_events(run), seen);
        }
        assert_whole(&agent.connect().follow("last", 0).events_until("finished"), "finished");
    }

    #[test]
    fn sigterm_keeps_the_running_run_and_the_queue_and_exits_with_0() {
        let mut agent = Agent::start(&[]);
        let mut client = agent.connect();
        client.start("a", endless()).events_until("progress");
        agent.connect().submit("b", "cpu", lenet(json!({})));
        let child = agent.process.only_child();
        // As systemd does it: to every process of the service.
        [child, agent.process.0.id()].into_iter().for_each(|process| signal("TERM", process));
        assert_eq!(agent.process.exit_code(), Some(0));
        assert!(!std::path::Path::new(&format!("/proc/{child}")).exists());
        agent.restart();
        assert_eq!(agent.describe("a")["state"], "running");
        agent.connect().ask(json!({"type": "cancel", "run": "a"}));
        assert_whole(&agent.connect().follow("b", 0).events_until("finished"), "finished");
    }

    #[test]
    fn cancel_ends_even_a_process_that_does_not_respond() {
        let agent = Agent::start(&[]);
        agent.connect().start("a", endless()).events_until("progress");
        let child = agent.process.only_child();
        signal("STOP", child);
        assert_eq!(agent.connect().ask(json!({"type": "cancel", "run": "a"}))["type"], "accepted");
        wait_until_gone(child);
        assert_whole(&agent.stored_events("a"), "cancelled");
    }

    #[test]
    fn a_run_is_the_first_to_be_killed_and_one_that_exhausts_memory_ends_alone() {
        let agent = limited_agent("ulimit -v 2000000");
        let mut client = agent.connect();
        client.start("first", endless()).events_until("progress");
        let child = agent.process.only_child();
        assert_eq!(std::fs::read_to_string(format!("/proc/{child}/oom_score_adj")).unwrap(), "1000\n");
        agent.connect().ask(json!({"type": "cancel", "run": "first"}));
        client.events_until("cancelled");

        let layers = json!([
            {"type": "conv2d", "channels": 4000, "kernel": 1}, {"type": "batch_norm"}, {"type": "avg_pool", "size": 28},
            {"type": "flatten"}, {"type": "linear", "units": 10},
        ]);
        let events = client.start("huge", lenet(json!({"layers": layers, "batch_size": 160}))).events_until("failed");
        assert_says(events.last().unwrap(), "Out of memory");
        assert_whole(&client.start("small", lenet(json!({}))).events_until("finished"), "finished");
    }

    /// A limit on the size of files stands in for the disk: writes past it fail.
    #[test]
    fn a_full_disk_gives_a_clear_error_and_harms_nothing() {
        let mut agent = limited_agent("ulimit -f 400");
        let mut client = agent.connect();
        let earlier = client.start("earlier", lenet(json!({}))).events_until("finished");
        client.start("filler", chatty(5000));
        let mut seen = Vec::new();
        let complaint = loop {
            match client.reply() {
                reply if reply["type"] == "refused" => break reply,
                reply if reply["event"]["type"] == "failed" => break reply,
                reply => seen.push(reply["event"].clone()),
            }
        };
        assert_says(complaint, "disk may be full");
        let refusal = agent.connect().ask(submission("refused", "cpu", lenet(json!({"name": "x".repeat(200_000)}))));
        assert_eq!(refusal["reason"], "storage", "{refusal}");
        let children = format!("/proc/{0}/task/{0}/children", agent.process.0.id());
        wait_until("the run has stopped", || std::fs::read_to_string(&children).unwrap().is_empty());
        assert_eq!(agent.stored_events("earlier"), earlier);

        agent.restart();
        let stored = agent.stored_events("filler");
        assert_whole(&stored, "failed");
        assert_eq!(stored[..stored.len() - 1], seen);
        assert_whole(&agent.connect().start("later", lenet(json!({}))).events_until("finished"), "finished");
        let database = rusqlite::Connection::open(agent.state("runs.sqlite")).unwrap();
        assert_eq!(database.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0)).unwrap(), "ok");
    }
}
