//! An agent that is short of disk, of open files or of readers.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::agent::{Agent, Process, under_limits};
use crate::{BINARY, ENVIRONMENT, assert_says, assert_whole, chatty, endless, lenet, wait_until};

/// With the disk full to its last byte, a pause, cancels and a removal must all hold, and the removal must free it.
fn survives_a_full_disk(folder: TempDir, start: impl Fn() -> Command, fill_the_rest: impl Fn()) {
    let mut agent = Agent::start_in(folder, start(), &["--max-queued", "99"]);
    let node = agent.scripted_node();
    let mut client = agent.connect();
    // So many that their closing events cannot all find a corner in the database's last page.
    let queued: Vec<_> = (0..40).map(|run| format!("{run:064}")).collect();
    ["holder", "paused"].iter().for_each(|run| client.submit(run, "n/cpu", endless()));
    queued.iter().for_each(|run| client.submit(run, "n/cpu", endless()));
    drop(node);
    client.submit("filler", "cpu", chatty(5000));
    let state_of =
        |agent: &Agent, run: &str| agent.connect().ask(json!({"type": "describe", "run": run}))["runs"][0].take();
    wait_until("the disk is full", || state_of(&agent, "filler")["state"] == "failed");
    fill_the_rest();

    assert_eq!(client.ask(json!({"type": "control", "run": "paused", "order": "pause"}))["type"], "accepted");
    for run in queued.iter().rev() {
        assert_eq!(client.ask(json!({"type": "cancel", "run": run})), json!({"type": "accepted", "run": run}));
    }
    assert!(agent.log().lines().any(|line| line.contains("ERROR") && line.contains(&queued[0])), "{}", agent.log());
    agent.restart_as(start());
    queued.iter().for_each(|run| assert_eq!(state_of(&agent, run)["state"], "cancelled"));
    assert_eq!(state_of(&agent, "paused")["paused"], true);

    let mut client = agent.connect();
    assert_eq!(client.ask(json!({"type": "remove", "run": "filler"}))["type"], "accepted");
    let mut spec = lenet(json!({}));
    spec["layers"] = json!([{"type": "max_pool", "size": 7}, {"type": "flatten"}, {"type": "linear", "units": 10}]);
    assert_whole(&client.start("filler", spec).events_until("finished"), "finished");
    wait_until("the cancels have their events", || {
        let last = |run: &String| {
            agent.connect().follow(run, state_of(&agent, run)["events"].as_u64().unwrap() as usize - 1).reply()
        };
        queued.iter().all(|run| last(run)["event"]["type"] == "cancelled")
    });
}

#[test]
fn at_the_limit_of_a_files_size_runs_can_be_paused_cancelled_and_removed_for_good() {
    survives_a_full_disk(tempdir().unwrap(), || under_limits("ulimit -f 600"), || {});
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn on_a_full_disk_runs_can_be_paused_cancelled_and_removed_for_good() {
    let folder = tempdir().unwrap();
    let script = "mkdir state && mount -t tmpfs -o size=1500k disk state && echo mounted && exec cat";
    let mut mount = Command::new("unshare");
    mount.current_dir(&folder).args(["--map-root-user", "--mount", "sh", "-c", script]);
    let mut holder = Process(mount.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    assert_eq!(BufReader::new(holder.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "mounted");
    let id = holder.0.id().to_string();
    let start = || {
        let mut command = Command::new("nsenter");
        command.envs(ENVIRONMENT).args([
            "--target",
            &id,
            "--user",
            "--mount",
            "--preserve-credentials",
            "--wd",
            BINARY,
        ]);
        command
    };
    let fill = || drop(fs::write(format!("/proc/{id}/cwd/state/filling"), vec![1; 2_000_000]).unwrap_err());
    survives_a_full_disk(folder, start, fill);
}

#[test]
fn a_class_of_forty_does_not_fail_a_run_where_open_files_are_few() {
    for limit in ["ulimit -S -n 256", "ulimit -n 256"] {
        let agent = Agent::start_in(tempdir().unwrap(), under_limits(limit), &[]);
        let mut teacher = agent.connect();
        teacher.start("a", chatty(5000)).events_until("progress");
        // Each browser keeps six connections for files, beside its WebSocket.
        let _class: Vec<_> = (0..40)
            .map(|_| {
                let files = [(); 6].map(|()| {
                    let mut stream = TcpStream::connect(agent.link.authority()).unwrap();
                    stream.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
                    assert_says(BufReader::new(&stream).lines().next().unwrap().unwrap(), "200 OK");
                    stream
                });
                (files, agent.connect())
            })
            .collect();
        let mut client = agent.connect();
        let stored = client.ask(json!({"type": "describe", "run": "a"}))["runs"][0]["events"].as_u64().unwrap();
        client.follow("a", stored as usize + 20).events_until("evaluated");
        assert_eq!(agent.log().contains("`ulimit -n"), limit == "ulimit -n 256", "{}", agent.log());
    }
}

#[test]
fn a_client_beyond_the_open_files_is_told_the_cure() {
    let agent = Agent::start_in(tempdir().unwrap(), under_limits("ulimit -n 80"), &[]);
    let _clients = [(); 6].map(|()| agent.connect());
    assert_says(
        agent.dial().reply(),
        "limit with 80 open files. Try again later, or ask its owner to raise `ulimit -n`",
    );
}

#[test]
fn watchers_that_do_not_read_leave_their_backlog_on_disk() {
    let agent = Agent::start(&["--no-devices"]);
    let mut node = agent.scripted_node();
    let mut client = agent.connect();
    client.submit("large", "n/cpu", endless());
    node.report_large_run("large", 100);
    client.follow("large", 0).events_until("failed");
    let peak_kilobytes = || {
        let status = fs::read_to_string(format!("/proc/{}/status", agent.process.0.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let before = peak_kilobytes();
    let mut watchers: Vec<_> = (0..50).map(|_| agent.connect()).collect();
    watchers.iter_mut().for_each(|watcher| _ = watcher.follow("large", 0));
    // Subscribers take turns, so by this one's end the others have been sent all that their sockets take.
    let events = client.follow("large", 0).events_until("failed");
    assert!(peak_kilobytes() - before < 40_000, "{before} kB, then {} kB", peak_kilobytes());
    assert_eq!(watchers[49].events_until("failed"), events);
}
