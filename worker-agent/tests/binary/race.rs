//! `race` and `merge`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::agent::Agent;
use crate::relay::Relay;
use crate::{assert_says, assert_whole, chatty, closed_pipe, derby, expect_exit, json_lines, lenet, losses};

pub(crate) struct Laptop(TempDir);

impl Laptop {
    pub(crate) fn new(spec: Value) -> Self {
        let laptop = Self(tempdir().unwrap());
        laptop.write("spec.json", spec.to_string());
        laptop
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn command(&self, first: &[&str], rest: &[&str]) -> Command {
        let mut command = derby();
        command.current_dir(&self.0).args(first).args(rest);
        command
    }

    pub(crate) fn race(&self, options: &[&str]) -> Command {
        self.command(&["race", "spec.json", "--out", "race.json"], options)
    }

    fn merge(&self, logs: &[&str]) -> Command {
        self.command(&["merge", "--out", "race.json"], logs)
    }

    fn log(&self) -> String {
        expect_exit(&mut self.command(&["train", "spec.json", "--json"], &[]), 0)
    }

    fn file(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.path().join("race.json")).unwrap()).unwrap()
    }

    fn column(&self, field: &str) -> Value {
        self.file()["lanes"].as_array().unwrap().iter().map(|lane| lane[field].clone()).collect()
    }

    /// Each lane's events in the race file.
    pub(crate) fn lanes(&self) -> Vec<Vec<Value>> {
        serde_json::from_value(self.column("events")).unwrap()
    }
}

#[test]
fn lanes_here_and_on_an_agent_take_turns_agree_and_are_ranked() {
    let agent = Agent::start(&[]);
    let laptop = Laptop::new(lenet(json!({})));
    laptop.write("link", format!("listening\n{}\n", agent.link.reveal()));
    let lanes = ["--agent", "lab=@link", "--lane", "cpu", "--lane", "lab/cpu"];
    assert_eq!(expect_exit(&mut laptop.race(&lanes), 0).matches("agree").count(), 2);
    assert!([json!([1, 2]), json!([2, 1])].contains(&laptop.column("rank")));
    assert_eq!((laptop.column("shared"), &laptop.file()["spec"]["name"]), (json!([false, false]), &json!("lenet")));

    let events = json_lines(&laptop.race(&lanes).arg("--json").output().unwrap());
    let (here, there) = events.split_at(laptop.lanes()[0].len());
    assert!(here.iter().all(|event| event["lane"] == "cpu") && there.iter().all(|event| event["lane"] == "lab/cpu"));
    [here, there].iter().for_each(|events| assert_whole(events, "finished"));
}

#[test]
fn a_race_over_a_bad_network_has_every_event_once() {
    let agent = Agent::start(&[]);
    let laptop = Laptop::new(chatty(20));
    let relay = Relay::start(&agent.link, 5, 4_000..30_000);
    expect_exit(&mut laptop.race(&["--agent", &format!("lab={}", relay.link), "--lane", "lab/cpu"]), 0);
    let events = &laptop.lanes()[0];
    assert_whole(events, "finished");
    assert!(losses(events).len() == 200 && relay.cuts() >= 3, "{} cuts", relay.cuts());
    assert_eq!(agent.connect().ask(json!({"type": "list"}))["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn the_exit_status_tells_what_went_wrong() {
    let agent = Agent::start(&["--max-steps", "5"]);
    let lab = format!("lab={}", agent.link.reveal());
    let laptop = Laptop::new(lenet(json!({"optimizer": {"type": "sgd", "lr": 1e30}})));
    for (options, code, words) in [
        (&["--lane", "cpu"][..], 3, "Try a lower learning rate"),
        (&["--agent", &lab, "--lane", "lab/cpu", "--lane", "cpu"], 1, "over this agent's limit of 5"),
        (&["--agent", &lab, "--lane", "lab/cuda:0"], 2, "lane lab/cuda:0: there is no device"),
        (&["--lane", "lab/cpu"], 2, "add --agent NAME=LINK"),
        (&["--agent", &lab[4..], "--lane", "cpu"], 2, "write --agent as NAME=LINK"),
    ] {
        let text = expect_exit(&mut laptop.race(options), code);
        assert_says(&text, words);
        assert!(!text.contains(&agent.link.token));
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_or_a_hang_up_cancels_the_remote_run_and_keeps_the_race_file() {
    crate::let_commands_hear_hang_ups();
    for signal in ["INT", "TERM", "HUP"] {
        let agent = Agent::start(&[]);
        let laptop = Laptop::new(crate::endless());
        let mut race =
            laptop.race(&["--agent", &format!("lab={}", agent.link.reveal()), "--lane", "lab/cpu", "--lane", "cpu"]);
        let mut race = crate::agent::Process(race.stdout(closed_pipe()).stderr(closed_pipe()).spawn().unwrap());
        let state = || agent.connect().ask(json!({"type": "list"}))["runs"][0]["state"].clone();
        crate::wait_until("the run is going", || state() == "running");
        crate::signal(signal, race.0.id());
        assert_eq!((race.exit_code(), state()), (Some(130), json!("cancelled")));
        laptop.lanes().iter().for_each(|events| assert_whole(events, "cancelled"));
    }
}

#[cfg(unix)]
#[test]
fn lanes_that_train_at_once_on_one_processor_are_marked() {
    use std::io::{BufRead, BufReader};
    let agent = Agent::start(&[]);
    let laptop = Laptop::new(crate::endless());
    let lab = format!("lab={}", agent.link.reveal());
    let mut race = laptop.race(&["--agent", &lab, "--lane", "lab/cpu", "--lane", "cpu", "--all-at-once", "--json"]);
    let mut race = crate::agent::Process(race.stdout(std::process::Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(race.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.filter(|line| line.contains(r#""type":"started""#)).take(2).count(), 2);
    crate::signal("INT", race.0.id());
    assert_eq!((race.exit_code(), laptop.column("shared")), (Some(130), json!([true, true])));
    assert_says(expect_exit(&mut laptop.merge(&["race.json"]), 0), "lab/cpu: Shared its processor");
}

#[test]
fn a_lane_whose_rival_never_ran_shared_nothing() {
    let agent = Agent::start(&["--max-steps", "5"]);
    let laptop = Laptop::new(lenet(json!({})));
    let lab = format!("lab={}", agent.link.reveal());
    expect_exit(&mut laptop.race(&["--agent", &lab, "--lane", "lab/cpu", "--lane", "cpu", "--all-at-once"]), 1);
    assert_eq!(laptop.column("shared"), json!([false, false]));
}

#[test]
fn merge_writes_its_file_though_nobody_reads_its_events() {
    let laptop = Laptop::new(lenet(json!({})));
    laptop.write("job.log", laptop.log());
    expect_exit(laptop.merge(&["job.log", "--json"]).stdout(closed_pipe()), 0);
    assert_whole(&laptop.lanes()[0], "finished");
}

#[test]
fn logs_merge_by_digest() {
    let laptop = Laptop::new(lenet(json!({})));
    laptop.write("other.log", Laptop::new(lenet(json!({"seed": 1}))).log());
    laptop.write("two-runs.log", laptop.log() + &laptop.log());
    let killed = laptop.log();
    laptop.write("killed.log", &killed[..killed.len() - 20]);
    let table = expect_exit(&mut laptop.merge(&["other.log", "two-runs.log", "killed.log", "two-runs.log"]), 0);
    assert_eq!(laptop.column("lane"), json!(["other", "two-runs", "two-runs (2)", "killed"]));
    assert_eq!(laptop.column("rank"), json!([null, 1, 1, null]));
    assert_eq!(laptop.file()["spec"]["seed"], 42);
    ["other spec or data: not ranked", "killed: The log ends before the run does"]
        .iter()
        .for_each(|words| assert_says(&table, words));

    laptop.write("late.log", laptop.log());
    expect_exit(&mut laptop.merge(&["race.json", "late.log"]), 0);
    assert_eq!(laptop.column("rank").as_array().unwrap().iter().filter(|rank| rank.is_u64()).count(), 3);
}

#[test]
fn a_log_reads_the_same_however_the_batch_system_left_it() {
    let laptop = Laptop::new(json!({}));
    let clean = include_str!("../../../tests/formats/events-v1.jsonl");
    let prefixed = |prefix: &str| clean.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let expected: Vec<Value> = clean.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for log in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"Loading {modules} \xff\n{\"job\": 7}\n", clean.as_bytes(), b"== Resource usage =="].concat(),
        prefixed("0: ").into_bytes(),
        serde_json::to_vec_pretty(&expected).unwrap(),
        prefixed("[1,0]<stdout>:").into_bytes(),
    ] {
        laptop.write("job.o123", log);
        expect_exit(&mut laptop.merge(&["job.o123"]), 0);
        assert_eq!(laptop.lanes(), std::slice::from_ref(&expected));
    }
}

#[test]
fn a_version_1_race_file_reads_whole() {
    let laptop = Laptop::new(json!({}));
    let sample = include_str!("../../../tests/formats/race-v1.json");
    laptop.write("old.json", sample);
    expect_exit(&mut laptop.merge(&["old.json"]), 0);
    assert_eq!(laptop.file(), serde_json::from_str::<Value>(sample).unwrap());
}

#[test]
fn a_bad_log_is_named_and_nothing_is_written() {
    let laptop = Laptop::new(json!({}));
    let clean = include_str!("../../../tests/formats/events-v1.jsonl");
    for (log, words) in [
        ("Finished at 98.25%".into(), "bad.log: it has no events; make it with"),
        (clean.replace(r#"{"seq":2,"#, "{"), "bad.log: line 4 has event 3, where 2 should be"),
        (clean.replace(r#""losses":["#, r#""losses":["x","#), "bad.log: line 2 is a damaged event"),
        (include_str!("../../../tests/formats/race-v1.json")[..5000].into(), "the race file is damaged"),
        (r#"{"format": "digit-derby-race", "version": 2}"#.into(), "upgrade Digit Derby"),
    ] {
        laptop.write("bad.log", log);
        assert_says(expect_exit(&mut laptop.merge(&["bad.log"]), 2), words);
        assert!(!laptop.0.path().join("race.json").exists());
    }
    laptop.write("race.json", clean);
    assert_says(expect_exit(&mut laptop.merge(&["race.json"]), 2), "would replace this log");
}
