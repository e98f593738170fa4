//! However `train` ends, its events are closed and its work is kept: signals, closed streams and a lack of memory.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::agent::Process;
use crate::train::train;
use crate::{BINARY, ENVIRONMENT, assert_says, assert_whole, closed_pipe, derby, endless, json_lines, lenet, signal};

/// The same command, after a line of shell script.
fn after(script: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.envs(ENVIRONMENT).current_dir(command.get_current_dir().unwrap());
    shell.args(["-c", &format!("{script}; exec \"$0\" \"$@\""), BINARY]).args(command.get_args());
    shell
}

/// Lets the run make progress, disturbs it, and returns its exit status and all its events.
fn disturbed(command: &mut Command, disturb: impl FnOnce(&Process)) -> (Option<i32>, Vec<Value>) {
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    let mut stream = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut events: Vec<_> = stream.by_ref().take(2).collect();
    disturb(&process);
    events.extend(stream);
    (process.exit_code(), events)
}

#[test]
fn each_stop_signal_cancels_the_run_even_when_it_comes_twice() {
    crate::let_commands_hear_hang_ups();
    for name in ["INT", "TERM", "HUP"] {
        let (_folder, mut command) = train(&endless(), &["--json"]);
        let twice = |process: &Process| (0..2).for_each(|_| signal(name, process.0.id()));
        let (code, events) = disturbed(&mut command, twice);
        assert_whole(&events, "cancelled");
        assert_eq!((code, &events.last().unwrap()["step"]), (Some(130), &json!(crate::losses(&events).len())));
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let (_folder, command) = train(&crate::chatty(100), &["--json"]);
    // The events overfill the pipe, so the run cannot end before the signal.
    let (code, events) = disturbed(&mut after("trap '' HUP", &command), |process| signal("HUP", process.0.id()));
    assert_whole(&events, "finished");
    assert_eq!(code, Some(0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_killed_fails_and_a_killed_command_leaves_no_run() {
    let (_folder, mut command) = train(&endless(), &["--json", "--device", "cpu"]);
    let (code, events) = disturbed(&mut command, |process| signal("KILL", process.only_child()));
    assert_whole(&events, "failed");
    assert_says(events.last().unwrap(), "If memory ran out");
    assert_eq!(code, Some(1));

    disturbed(&mut command, |process| {
        let run = process.only_child();
        signal("KILL", process.0.id());
        crate::agent::wait_until_gone(run);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn whichever_allocation_fails_the_last_event_says_so() {
    // Each copy of the weights takes 50 MB. Some are the engine's own, and others abort the process if they fail.
    let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 16_000}, {"type": "linear", "units": 10}]);
    let spec = lenet(json!({"layers": layers, "batch_size": 8, "data": {"train_limit": 8, "test_limit": 8}}));
    let (_folder, command) = train(&spec, &["--json", "--device", "cpu", "--threads", "1"]);
    let messages = [40_000, 80_000, 120_000, 160_000].map(|kilobytes| {
        let output = after(&format!("ulimit -c 0; ulimit -d {kilobytes}"), &command).output().unwrap();
        let events = json_lines(&output);
        assert_whole(&events, "failed");
        assert_eq!(output.status.code(), Some(1));
        events.last().unwrap()["message"].as_str().unwrap().to_lowercase()
    });
    assert!(messages.iter().all(|text| text.contains("out of memory") && text.contains("smaller net")), "{messages:?}");
    assert!(messages.iter().any(|text| text.contains("sigabrt")), "{messages:?}");
}

#[test]
fn weights_are_saved_though_nobody_reads_the_output() {
    for form in [&["--json"][..], &[]] {
        let (folder, mut command) = train(&lenet(json!({})), &["--save", "weights", "--log-placement"]);
        let status = command.args(form).stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(status.code(), Some(0));
        safetensors::SafeTensors::deserialize(&fs::read(folder.path().join("weights")).unwrap()).unwrap();
    }
}

#[test]
fn with_nothing_to_save_a_run_stops_when_its_reader_goes() {
    let (_folder, mut command) = train(&endless(), &["--json"]);
    assert_eq!(Process(command.stdout(closed_pipe()).spawn().unwrap()).exit_code(), Some(130));
}

#[test]
fn closed_streams_change_no_exit_status() {
    let (folder, _) = train(&lenet(json!({"optimizer": {"type": "sgd", "lr": 1e30}})), &[]);
    let row = |label: usize| format!("{label}{}\n", ",7".repeat(784));
    fs::write(folder.path().join("set.csv"), (0..40).map(|index| row(index % 2)).collect::<String>()).unwrap();
    for (arguments, code) in [
        ("train spec.json --save weights", 3),
        ("train missing.json", 2),
        ("race spec.json --lane cpu --out race.json", 3),
        ("merge race.json --json --out merged.json", 0),
        ("data add set set.csv --state-dir state", 0),
        ("runs --state-dir state", 0),
        ("devices", 0),
        ("completions bash", 0),
    ] {
        for stdout in [Stdio::null(), closed_pipe()] {
            let mut command = derby();
            command.current_dir(&folder).args(arguments.split(' ')).stdout(stdout).stderr(closed_pipe());
            assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
        }
    }
}
