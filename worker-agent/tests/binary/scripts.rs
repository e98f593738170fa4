//! The flags that scripts use: `--set`, `-`, sweeps, and races whose lanes are not all there.

use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::agent::{Agent, Process};
use crate::{assert_says, assert_whole, derby, expect_exit, json_lines, losses};

/// Makes `softmax` take ten steps.
const SMALL: &str = "softmax --set epochs=1 --set data.train_limit=640 --set data.test_limit=100";

/// Makes a command of words, to be run in the agent's folder. `far` is that agent.
pub(crate) fn with_agent(agent: &Agent, words: &str) -> Command {
    let mut command = derby();
    command.current_dir(agent.folder.path()).args(words.replace("SMALL", SMALL).split(' '));
    command.args(["--agent", &format!("far={}", agent.link.reveal())]);
    command
}

pub(crate) fn read_json(agent: &Agent, file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(agent.folder.path().join(file)).unwrap()).unwrap()
}

pub(crate) fn of_lanes(file: &Value, field: &str) -> Value {
    file["lanes"].as_array().unwrap().iter().map(|lane| lane[field].clone()).collect()
}

pub(crate) fn join(agent: &Agent, name: &str) -> Process {
    Process(derby().args(["join", &agent.link.reveal(), "--name", name]).stderr(Stdio::null()).spawn().unwrap())
}

/// Returns the flag for an agent that hangs up on whoever dials it.
fn unreachable() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--agent=gone=http://{}/#token=abc", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    flag
}

fn piped(text: &[u8]) -> Stdio {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text).unwrap();
    file.rewind().unwrap();
    file.into()
}

#[test]
fn every_command_that_takes_a_spec_takes_it_from_a_pipe_and_changes_it() {
    let spec = derby().arg("spec").args(SMALL.split(' ')).output().unwrap().stdout;
    let changed = derby().args(["spec", "-", "--set", "optimizer.lr=.5"]).stdin(piped(&spec)).output().unwrap();
    let changed: Value = serde_json::from_slice(&changed.stdout).unwrap();
    assert_eq!([&changed["optimizer"]["lr"], &changed["data"]["train_limit"]], [&json!(0.5), &json!(640)]);
    let events =
        json_lines(&derby().args(["train", "-", "--set=epochs=3", "--json"]).stdin(piped(&spec)).output().unwrap());
    assert_eq!(losses(&events).len(), 30);
    for command in
        ["spec", "train", "race --lane cpu", "bench scaling", "bench synthetic", "bench batch", "predict w p --spec"]
    {
        let mut wrong = derby();
        wrong.args(command.split(' ')).args(["-", "--set", "epoch=3"]).stdin(piped(&spec));
        assert_says(expect_exit(&mut wrong, 2), "standard input: spec: unknown field `epoch`");
    }
    assert_says(expect_exit(derby().args(["train", "-"]).stdin(Stdio::null()), 2), "standard input");
}

#[test]
fn a_sweep_runs_each_combination_once_on_some_lane_and_saves_the_best() {
    let agent = Agent::start(&[]);
    let sweep = "race SMALL --lane all --sweep optimizer.lr=0.0001,0.1,1e38 --sweep seed=1,2 --out s.json --save best";
    assert_says(expect_exit(&mut with_agent(&agent, sweep), 0), "The most accurate run had optimizer.lr=0.1, seed=");
    let file = read_json(&agent, "s.json");
    let runs = file["lanes"].as_array().unwrap();
    let names: Vec<_> = runs.iter().map(|run| run["lane"].as_str().unwrap()).collect();
    assert!([" on cpu", " on far/cpu"].iter().all(|lane| names.iter().any(|name| name.ends_with(lane))), "{names:?}");
    assert_eq!((&file["kind"], runs.len()), (&json!("sweep"), 6));
    for (index, run) in runs.iter().enumerate() {
        let events = run["events"].as_array().unwrap();
        let spec = &events.iter().find(|event| event["type"] == "started").unwrap()["spec"];
        assert_eq!(run["settings"], json!({"optimizer.lr": spec["optimizer"]["lr"], "seed": 1 + index % 2}));
        assert_eq!(run["rank"].as_u64().map(|rank| rank.div_ceil(2)), [Some(2), Some(1), None][index / 2]);
        assert_whole(events, if index < 4 { "finished" } else { "diverged" });
    }
    let best = runs.iter().find(|run| run["rank"] == 1).unwrap();
    let train = format!("train {SMALL} --set optimizer.lr=0.1 --set seed={} --save alone", best["settings"]["seed"]);
    expect_exit(derby().current_dir(agent.folder.path()).args(train.split(' ')), 0);
    let [best, alone] = ["best", "alone"].map(|file| std::fs::read(agent.folder.path().join(file)).unwrap());
    assert!(best.ends_with(&alone[alone.len() - 4 * 7850..]));
}

#[test]
fn a_wrong_sweep_is_refused_before_anything_runs() {
    let many = (0..40).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    for (sweep, words) in [
        ("epochs", "PATH=A,B,C"),
        ("epochs=1,,2", "give a value"),
        ("epochs=1,1", "given twice"),
        ("epochs=1 --sweep epochs=2", "has epochs twice"),
        ("batch_size=8,0", "with batch_size=0:"),
        (&format!("seed={many} --sweep epochs={many}"), "at most 1000"),
    ] {
        let arguments = format!("race softmax --lane cpu --sweep {sweep}");
        assert_says(expect_exit(derby().args(arguments.split(' ')), 2), words);
    }
}

#[test]
fn the_run_of_a_sweeps_lost_agent_goes_to_another_lane() {
    let mut agent = Agent::start(&[]);
    // The agent's lane stays in its queue, so the agent is lost before it can finish anything.
    agent.connect().submit("ahead", "cpu", crate::endless());
    let sweep = "race SMALL --lane far/cpu --lane cpu --sweep seed=1,2 --patience 0 --json --out s.json";
    let mut race = Process(with_agent(&agent, sweep).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(race.0.stdout.take().unwrap()).lines();
    assert_says(lines.next().unwrap().unwrap(), "seed=1 on far/cpu");
    agent.process.kill();
    lines.for_each(drop);
    assert_eq!(race.exit_code(), Some(0));
    assert_eq!(of_lanes(&read_json(&agent, "s.json"), "lane"), json!(["seed=1 on cpu", "seed=2 on cpu"]));
}

#[test]
fn a_race_goes_on_without_an_absent_agent_only_if_it_may_and_saves_each_lane() {
    let agent = Agent::start(&[]);
    let race = |more: &str| with_agent(&agent, &format!("race SMALL {} --out r.json {more}", unreachable()));
    assert_says(expect_exit(&mut race("--lane all"), 1), "add --wait");
    assert_says(expect_exit(&mut race("--lane gone/cpu --skip-unreachable"), 1), "agent gone");
    assert_says(expect_exit(&mut race("--lane cpu --lane far/tpu --skip-unreachable"), 2), "no device");
    assert_says(expect_exit(&mut race("--lane cpu --save r.json"), 2), "the same file");
    let output = expect_exit(&mut race("--lane far/cpu --lane all --skip-unreachable --save w/"), 0);
    assert_says(output, "Going on without gone/all");
    let file = read_json(&agent, "r.json");
    assert_eq!(of_lanes(&file, "lane"), json!(["far/cpu", "cpu", "gone/all"]));
    assert_says(&file["lanes"][2]["events"][0]["message"], "Left out");
    for name in ["cpu", "far_cpu"] {
        assert!(agent.folder.path().join(format!("w/{name}.safetensors")).metadata().unwrap().len() > 4 * 7850);
    }
}

#[test]
fn a_race_waits_for_a_node_which_devices_and_doctor_then_reach() {
    let agent = Agent::start(&["--no-devices"]);
    assert_says(expect_exit(&mut with_agent(&agent, "race SMALL --lane late/cpu"), 2), "add --wait");
    assert_says(expect_exit(&mut with_agent(&agent, "race SMALL --lane far/late/cpu --wait 1"), 1), "after 1s");
    let mut waiting = with_agent(&agent, "race SMALL --lane late/all --wait 2m --out r.json");
    let mut race = Process(waiting.stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    assert_says(BufReader::new(race.0.stderr.take().unwrap()).lines().next().unwrap().unwrap(), "Waiting for late/all");
    let _node = join(&agent, "late");
    assert_eq!(race.exit_code(), Some(0));
    assert_eq!(of_lanes(&read_json(&agent, "r.json"), "lane"), json!(["late/cpu"]));

    assert_eq!(json_lines(&with_agent(&agent, "devices --json").output().unwrap())[0][0]["id"], "far/late/cpu");
    assert_says(expect_exit(derby().args(["devices", "--agent", &agent.link.reveal()]), 0), "\nlate/cpu ");
    let here = derby().args(["doctor", "cpu", "--json"]).output().unwrap();
    assert_eq!(json_lines(&with_agent(&agent, "doctor cpu --node late --json").output().unwrap()), json_lines(&here));
    assert_says(expect_exit(&mut with_agent(&agent, "doctor torch-cpu"), 1), "FAILED");
    let guest = format!("{}#token={}", agent.link.address, agent.guest_token());
    assert_says(expect_exit(derby().args(["doctor", "--agent", &guest]), 1), "Only the agent's owner");
}
