//! Who gets in, who may do what, and the limits.

use std::fs;

use derby_protocol::AgentLink;
use serde_json::{Value, json};
use tempfile::tempdir;
use tungstenite::Message;

use crate::agent::{Agent, Process, submission};
use crate::{assert_says, assert_whole, derby, endless, expect_exit, lenet, wait_until};

fn status(agent: &Agent, path: &str, headers: &[(&str, &str)]) -> u16 {
    let request =
        ureq::get(format!("{}{path}", agent.link.address)).config().proxy(None).http_status_as_error(false).build();
    headers
        .iter()
        .fold(request, |request, &(name, value)| request.header(name, value))
        .call()
        .unwrap()
        .status()
        .as_u16()
}

#[test]
fn only_its_own_and_the_allowed_hosts_and_origins_get_in() {
    let agent = Agent::start(&["--allow-origin", "https://Lab.example:443/page/"]);
    assert_eq!(agent.link.host(), "127.0.0.1");
    for headers in [
        &[][..],
        &[("host", "localhost:9"), ("origin", "http://localhost:9")],
        &[("host", "[::1]:9")],
        &[("origin", "https://lab.example")],
    ] {
        assert_eq!(status(&agent, "health", headers), 200, "{headers:?}");
    }
    for path in ["", "health", "ws"] {
        assert_eq!(status(&agent, path, &[("host", "rebound.example"), ("origin", "http://rebound.example")]), 403);
        for origin in
            ["http://other.example", "null", "http://127.0.0.1:1", "http://lab.example", "https://lab.example.org"]
        {
            assert_eq!(status(&agent, path, &[("origin", origin)]), 403, "{origin} on {path}");
        }
    }
}

#[test]
fn answers_and_refusals_alike_have_the_security_headers() {
    let agent = Agent::start(&["--no-devices"]);
    for (path, host, code) in
        [("catalogue.json", "localhost", 200), ("nothing", "localhost", 404), ("", "other.example", 403)]
    {
        let request = ureq::get(format!("{}{path}", agent.link.address)).header("host", host);
        let response = request.config().proxy(None).http_status_as_error(false).build().call().unwrap();
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert_eq!(response.status(), code);
        assert_eq!([header("x-content-type-options"), header("referrer-policy")], ["nosniff", "no-referrer"]);
        assert_says(header("content-security-policy"), "default-src 'none'");
    }
}

#[test]
fn a_socket_needs_a_hello_with_the_token_and_the_version() {
    let agent = Agent::start(&[]);
    let hello = |version: u32, token: &str| json!({"type": "hello", "version": version, "token": token, "client": "a"});
    let guest_node =
        json!({"type": "hello", "version": 1, "token": agent.guest_token(), "client": "a", "join": {"name": "n"}});
    for (first, reason) in [
        (hello(1, &"0".repeat(32)), "token"),
        (hello(1, ""), "token"),
        (hello(1, &agent.link.token[..31]), "token"),
        (hello(2, &agent.link.token), "version"),
        (guest_node, "forbidden"),
        (submission("a", "cpu", lenet(json!({}))), "malformed"),
    ] {
        let mut client = agent.dial();
        assert_eq!(client.ask(first)["reason"], reason);
        assert_eq!(client.reply(), Value::Null);
    }
    assert_eq!(agent.dial().reply()["reason"], "malformed", "a silent socket is closed too");
    assert_eq!(agent.connect().ask(json!({"type": "list"}))["runs"], json!([]));
}

#[test]
fn bad_requests_are_refused_and_the_socket_lives_on() {
    let agent = Agent::start(&["--max-steps", "500000"]);
    let mut client = agent.connect();
    let submit = |run, device, changes| submission(run, device, lenet(changes));
    for (request, reason, words) in [
        (json!("hello"), "malformed", "Not a request"),
        (json!({"type": "dance"}), "malformed", "send `submit`"),
        (json!({"type": "report", "run": "a", "events": []}), "malformed", "send `submit`"),
        (submit("a", "cpu", json!({"epoch": 1})), "spec", "did you mean `epochs`?"),
        (submit("a", "cpu", json!({"data": {"dataset": "../mnist"}})), "spec", "unknown `dataset`"),
        (submit("a", "cpu", json!({"epochs": 50_001})), "limit", "500010 steps are over this agent's limit of 500000"),
        (submit("a", "cpu", json!({"epochs": 20_000, "eval_every": 1})), "limit", "a larger `eval_every`"),
        (submit("a", "hpu:0", json!({})), "device", "use cpu"),
        (submit("../a", "cpu", json!({})), "malformed", "letters, digits"),
        (json!({"type": "cancel", "run": "a"}), "unknown_run", "no such run"),
        (json!({"type": "fetch", "digest": "' OR 1"}), "unknown_run", "no such blob"),
    ] {
        let refusal = client.ask(request);
        assert_eq!(refusal["reason"], reason, "{refusal}");
        assert_says(&refusal["message"], words);
    }
    client.0.send(Message::binary(vec![0xFF; 9])).unwrap();
    assert_eq!(client.reply()["reason"], "malformed");
    let name = "$(touch x); '); DROP TABLE runs; --\n\u{1b}[2J";
    let events = client.start("a", lenet(json!({"name": name}))).events_until("finished");
    assert_eq!(events[0]["spec"]["name"], name);
    assert_says(expect_exit(&mut agent.command(&["runs"]), 0), "$(touch x)");
    assert!(!agent.folder.path().join("x").exists());
}

#[test]
fn oversized_messages_and_uploads_are_refused() {
    let agent = Agent::start(&[]);
    let mut client = agent.connect();
    // Only the header of a 2 MiB text frame: the refusal must not wait for the rest.
    let header = [0x81, 0xFF, 0, 0, 0, 0, 0, 0x20, 0, 0, 0, 0, 0, 0];
    std::io::Write::write_all(client.0.get_mut(), &header).unwrap();
    assert_says(client.reply(), "over the limit of 1 MiB");

    let mut node = agent.dial();
    node.ask(json!({"type": "hello", "version": 1, "token": agent.link.token, "client": "a", "join": {"name": "n"}}));
    assert_says(node.ask(json!({"type": "upload", "parts": 16_385})), "over the limit of 4 GiB");
}

#[test]
fn connections_and_queued_runs_have_limits() {
    let agent = Agent::start(&["--max-connections", "2", "--max-queued", "2"]);
    let [mut first, mut second] = ["first", "second"].map(|identity| agent.connect_as(identity, &agent.link.token).0);
    assert_says(agent.dial().reply(), "has 2 connections, which is its limit");
    ["a", "b"].iter().for_each(|run| first.submit(run, "cpu", endless()));
    assert_says(first.ask(submission("c", "cpu", endless())), "You have 2 unfinished runs");
    second.submit("c", "cpu", endless());
    drop(second);
    let hello = json!({"type": "hello", "version": 1, "token": agent.link.token, "client": "third"});
    wait_until("the place is free again", || agent.dial().ask(hello.clone())["type"] == "welcome");
}

#[test]
fn a_run_has_a_time_limit() {
    let agent = Agent::start(&["--max-run-time", "1s"]);
    let events = agent.connect().start("a", endless()).events_until("failed");
    assert_says(events.last().unwrap(), "time limit of 1s");
}

#[test]
fn a_guest_controls_only_its_own_runs_and_the_owner_all() {
    let agent = Agent::start(&[]);
    let guest = |identity| agent.connect_as(identity, &agent.guest_token());
    let (mut one, welcome) = guest("one");
    let (mut other, _) = guest("other");
    let mut owner = agent.connect();
    assert_eq!(welcome["role"], "guest");
    ["a", "b"].iter().for_each(|run| one.submit(run, "cpu", endless()));
    for kind in ["cancel", "remove"] {
        assert_eq!(other.ask(json!({"type": kind, "run": "a"}))["reason"], "forbidden");
    }
    assert_eq!(other.ask(submission("a", "cpu", endless()))["reason"], "conflict");
    let listed = [&mut one, &mut other, &mut owner]
        .map(|client| client.ask(json!({"type": "list"}))["runs"].as_array().unwrap().len());
    assert_eq!(listed, [2, 0, 2]);
    assert_eq!(one.ask(json!({"type": "remove", "run": "a"}))["reason"], "conflict");
    assert_eq!(guest("one").0.ask(json!({"type": "cancel", "run": "b"}))["type"], "accepted");
    assert_eq!(owner.ask(json!({"type": "cancel", "run": "a"}))["type"], "accepted");
    let events = other.follow("a", 0).events_until("cancelled");
    assert_whole(&events, "cancelled");
    assert_says(events.last().unwrap(), "by the agent's owner");
}

#[test]
fn the_token_is_random_private_kept_and_can_be_rotated_while_a_run_goes_on() {
    let mut agent = Agent::start(&[]);
    let token = agent.link.token.clone();
    let guest = agent.guest_token();
    agent.restart();
    assert_eq!(agent.link.token, token);
    assert_ne!(Agent::start(&[]).link.token, token);
    #[cfg(unix)]
    for (file, mode) in [("token.json", 0o600), ("", 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&agent.state(file).metadata().unwrap()) & 0o777, mode);
    }

    let mut client = agent.connect();
    client.submit("a", "cpu", endless());
    let fresh: AgentLink = expect_exit(&mut agent.command(&["link", "--rotate"]), 0).parse().unwrap();
    assert_says(client.reply(), "token has changed");
    for old in [token, guest] {
        assert_eq!(
            agent.dial().ask(json!({"type": "hello", "version": 1, "token": old, "client": "a"}))["reason"],
            "token"
        );
    }
    assert_eq!(agent.connect_as("test", &fresh.token).0.ask(json!({"type": "list"}))["runs"][0]["state"], "running");
}

#[test]
fn a_damaged_or_newer_token_file_is_refused_and_left_alone() {
    let mut agent = Agent::start(&[]);
    agent.process.kill();
    for (contents, cure) in [(r#"{"version": 1, "token": ""}"#, "delete it"), (r#"{"version": 2}"#, "upgrade")] {
        fs::write(agent.state("token.json"), contents).unwrap();
        assert_says(expect_exit(&mut agent.command(&["serve", "--port", "0"]), 1), cure);
        assert_eq!(fs::read_to_string(agent.state("token.json")).unwrap(), contents);
    }
}

#[test]
fn with_a_link_file_the_token_is_in_no_output_and_the_file_follows_a_rotation() {
    let folder = tempdir().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    let log = fs::File::create(folder.path().join("log")).unwrap();
    let mut command = derby();
    command.current_dir(&folder).env("DERBY_LOG", "trace").args([
        "serve",
        "--port",
        "0",
        "--state-dir",
        "state",
        "--link-file",
        "link",
    ]);
    let _agent = Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    wait_until("there is a link", || !read("link").is_empty());
    let first: AgentLink = read("link").parse().unwrap();
    expect_exit(derby().current_dir(&folder).args(["runs", "--agent", "@link"]), 0);
    let second = expect_exit(derby().current_dir(&folder).args(["link", "--rotate", "--state-dir", "state"]), 0);
    wait_until("the file has the new link", || read("link") == second);
    assert_says(read("log"), "the token was rotated");
    assert!(!read("log").contains(&first.token) && !read("log").contains(&second.parse::<AgentLink>().unwrap().token));
}
