use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::Agent;
use crate::{derby, endless, lenet, losses};

fn status(agent: &Agent, path: &str, headers: &[(&str, &str)]) -> u16 {
    let request =
        ureq::get(format!("http://{}{path}", agent.address)).config().proxy(None).http_status_as_error(false).build();
    headers
        .iter()
        .fold(request, |request, &(name, value)| request.header(name, value))
        .call()
        .unwrap()
        .status()
        .as_u16()
}

#[test]
fn only_its_own_host_and_origin_get_in() {
    let agent = Agent::start();
    assert!(agent.address.starts_with("127.0.0.1:"));
    assert_eq!(status(&agent, "/health", &[]), 200);
    assert_eq!(status(&agent, "/health", &[("host", "localhost:9"), ("origin", "http://localhost:9")]), 200);
    assert_eq!(status(&agent, "/health", &[("host", "[::1]:9")]), 200);
    for path in ["/", "/health", "/ws"] {
        assert_eq!(status(&agent, path, &[("host", "rebound.example"), ("origin", "http://rebound.example")]), 403);
        for origin in ["http://other.example", "null", "http://127.0.0.1:1"] {
            assert_eq!(status(&agent, path, &[("origin", origin)]), 403, "{origin} on {path}");
        }
    }
}

#[test]
fn a_socket_needs_a_hello_with_the_token_and_the_version() {
    let agent = Agent::start();
    for (first, reason) in [
        (json!({"type": "hello", "version": 1, "token": "0".repeat(32), "client": "a"}), "token"),
        (json!({"type": "hello", "version": 1, "token": "", "client": "a"}), "token"),
        (json!({"type": "hello", "version": 2, "token": agent.token, "client": "a"}), "version"),
        (json!({"type": "submit", "run": "a", "device": "cpu", "spec": lenet(json!({}))}), "malformed"),
    ] {
        let mut client = agent.dial();
        client.send(first);
        assert_eq!(client.reply()["reason"], reason);
        assert_eq!(client.reply(), Value::Null);
    }
}

#[test]
fn bad_requests_are_refused_and_the_socket_lives_on() {
    let agent = Agent::start();
    let mut client = agent.connect();
    let submit = |run, device, spec| json!({"type": "submit", "run": run, "device": device, "spec": lenet(spec)});
    for (request, reason, words) in [
        (json!("hello"), "malformed", "Not a request"),
        (json!({"type": "dance"}), "malformed", "send `submit`"),
        (submit("a", "cpu", json!({"epoch": 1})), "spec", "did you mean `epochs`?"),
        (submit("a", "cpu", json!({"epochs": 4_000_000})), "spec", "over the limit"),
        (submit("a", "hpu:0", json!({})), "device", "use cpu"),
        (submit("a b", "cpu", json!({})), "malformed", "letters, digits"),
        (json!({"type": "cancel", "run": "a"}), "unknown_run", "does not know"),
    ] {
        client.send(request);
        let refusal = client.reply();
        assert!(refusal["reason"] == reason && refusal["message"].as_str().unwrap().contains(words), "{refusal}");
    }
    client.start("a", lenet(json!({})));
    assert_eq!(losses(&client.events_until("finished")).len(), 20);
}

#[test]
fn a_run_outlives_its_socket_and_is_never_started_twice() {
    let agent = Agent::start();
    let mut first = agent.connect();
    first.start("a", lenet(json!({})));
    let mut events = first.events_until("progress");
    drop(first);
    let mut second = agent.connect();
    second.send(json!({"type": "subscribe", "run": "a", "from": events.len()}));
    events.extend(second.events_until("finished"));
    assert!(events.iter().enumerate().all(|(seq, event)| event["seq"] == seq));
    second.start("a", lenet(json!({})));
    assert_eq!(second.events_until("finished"), events);
}

#[test]
fn runs_take_turns_on_a_device() {
    let agent = Agent::start();
    let [mut busy, mut next, mut dropped] = [(); 3].map(|()| agent.connect());
    busy.start("busy", endless());
    busy.events_until("progress");
    for (client, run) in [(&mut dropped, "dropped"), (&mut next, "next")] {
        client.start(run, lenet(json!({})));
        assert_eq!(client.reply()["event"]["type"], "queued");
    }
    dropped.send(json!({"type": "cancel", "run": "dropped"}));
    assert_eq!(dropped.events_until("cancelled").len(), 1);
    busy.send(json!({"type": "cancel", "run": "busy"}));
    busy.events_until("cancelled");
    let events = next.events_until("finished");
    assert_eq!((&events[0]["type"], &events[0]["seq"]), (&json!("started"), &json!(1)));
}

#[test]
fn the_queue_has_a_limit() {
    let agent = Agent::start();
    let mut client = agent.connect();
    (0..33).for_each(|run| {
        client.send(json!({"type": "submit", "run": run.to_string(), "device": "cpu", "spec": endless()}))
    });
    let refusal = client.reply();
    assert_eq!((&refusal["reason"], &refusal["run"]), (&json!("busy"), &json!("32")));
}

#[test]
fn version_1_requests_and_token_file_still_work() {
    let state = tempdir().unwrap();
    fs::copy("../tests/formats/token-v1.json", state.path().join("token.json")).unwrap();
    let agent = Agent::start_in(state.path());
    let mut client = agent.dial();
    include_str!("../../../tests/formats/requests-v1.jsonl").lines().for_each(|request| client.send(request));
    let welcome = client.reply();
    assert_eq!((&welcome["role"], &welcome["same_machine"]), (&json!("owner"), &json!(true)));
    assert_eq!(client.events_until("cancelled")[0]["seq"], 0);
}

#[test]
fn the_token_is_random_private_and_kept() {
    let state = tempdir().unwrap();
    let token = Agent::start_in(state.path()).token.clone();
    assert_eq!(Agent::start_in(state.path()).token, token);
    assert_ne!(Agent::start().token, token);
    let file = state.path().join("token.json");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    for (contents, cure) in [(r#"{"version": 1, "token": ""}"#, "delete it"), (r#"{"version": 2}"#, "upgrade")] {
        fs::write(&file, contents).unwrap();
        let output = derby().args(["serve", "--port", "0", "--state-dir"]).arg(state.path()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(cure));
        assert_eq!(fs::read_to_string(&file).unwrap(), contents);
    }
}

#[cfg(target_os = "linux")]
mod processes {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::agent::PATIENCE;

    fn only_child(agent: &Agent) -> String {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", agent.process.id())).unwrap();
        children.trim().parse::<u32>().unwrap().to_string()
    }

    #[test]
    fn a_killed_run_fails_alone() {
        let agent = Agent::start();
        let mut client = agent.connect();
        client.start("a", endless());
        client.events_until("progress");
        crate::signal("KILL", only_child(&agent));
        assert!(client.events_until("failed").last().unwrap()["message"].as_str().unwrap().contains("SIGKILL"));
        client.start("b", lenet(json!({})));
        assert_eq!(losses(&client.events_until("finished")).len(), 20);
    }

    #[test]
    fn a_killed_agent_leaves_no_run_behind() {
        let agent = Agent::start();
        let mut client = agent.connect();
        client.start("a", endless());
        client.events_until("progress");
        let (status, began) = (format!("/proc/{}/status", only_child(&agent)), Instant::now());
        drop(agent);
        while fs::read_to_string(&status).is_ok_and(|status| !status.contains("zombie")) {
            assert!(began.elapsed() < PATIENCE, "the run's process is still there");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
