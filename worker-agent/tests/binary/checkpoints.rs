//! `train --checkpoint` and `--resume`, and `merge` on their logs. `tests/devices` has the other engines and ranks.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::agent::Process;
use crate::train::train;
use crate::{assert_says, assert_whole, derby, expect_exit, json_lines, lenet, losses, signal};

const KEEP: &str = "--checkpoint run.ckpt --resume run.ckpt";

/// A folder with a spec, whose events overfill a pipe several times. So a run cannot end while nobody reads them.
struct Job(TempDir);

impl Job {
    fn new() -> Self {
        let layers = json!([{"type": "flatten"}, {"type": "dropout", "p": 0.2}, {"type": "linear", "units": 40}]);
        let data = json!({"synthetic": {"shape": [1, 4, 4], "classes": 40, "train": 30, "test": 8}});
        let changes =
            json!({"version": 2, "layers": layers, "data": data, "batch_size": 8, "epochs": 200, "eval_every": 1});
        Self(train(&lenet(changes), &[]).0)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = derby();
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    fn train(&self, options: &str) -> Command {
        self.command(&format!("train spec.json --device cpu --json {options}"))
    }

    fn events(&self, options: &str) -> Vec<Value> {
        json_lines(&self.train(options).output().unwrap())
    }

    /// Signals a run after so many of its events, and returns its exit status and all its whole events.
    fn interrupt(&self, options: &str, after: usize, name: &str) -> (Option<i32>, Vec<Value>) {
        let mut process = Process(self.train(options).stdout(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let mut stream = lines.map_while(|line| serde_json::from_str::<Value>(&line.unwrap()).ok());
        let mut events: Vec<_> = stream.by_ref().take(after).collect();
        signal(name, process.0.id());
        events.extend(stream);
        (process.exit_code(), events)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn write_log(&self, name: &str, events: &[Value]) {
        self.write(name, events.iter().map(|event| format!("{event}\n")).collect::<String>());
    }

    /// Returns what `merge` prints, and the lanes of its race file.
    fn merge(&self, logs: &str) -> (String, Vec<Value>) {
        let text = expect_exit(&mut self.command(&format!("merge {logs} --out race.json")), 0);
        let race: Value = serde_json::from_slice(&self.read("race.json")).unwrap();
        (text, race["lanes"].as_array().unwrap().clone())
    }
}

fn test_losses(events: &[Value]) -> Vec<[&Value; 2]> {
    events.iter().filter(|event| event["type"] == "evaluated").map(|event| [&event["step"], &event["loss"]]).collect()
}

#[track_caller]
fn assert_same_run(lane: &Value, wanted: &[Value]) {
    let events = lane["events"].as_array().unwrap();
    assert_whole(events, "finished");
    assert!(losses(events) == losses(wanted) && test_losses(events) == test_losses(wanted));
    assert_eq!(events.iter().filter(|event| event["type"] == "started").count(), 1);
}

#[test]
fn one_command_line_takes_a_run_through_every_signal_bit_for_bit() {
    let job = Job::new();
    let wanted = job.events("--save wanted");
    let options = &format!("{KEEP} --save got");
    let mut log = Vec::new();
    for name in ["TERM", "USR1", "INT"] {
        let (code, events) = job.interrupt(options, 5, name);
        assert_eq!((code, &events.last().unwrap()["type"]), (Some(130), &json!("cancelled")));
        log.extend(events);
        assert_eq!(log.last().unwrap()["step"], losses(&log).len());
    }
    log.extend(job.events(options));
    assert!(losses(&log) == losses(&wanted) && job.read("got") == job.read("wanted"));

    // A job that is requeued once too often trains nothing, and has the same result.
    fs::remove_file(job.0.path().join("got")).unwrap();
    let again = job.events(options);
    assert_eq!(
        (losses(&again).len(), again.last().unwrap()),
        (0, &{
            let mut finished = log.last().unwrap().clone();
            finished["seq"] = (again.len() - 1).into();
            finished
        })
    );
    assert!(job.read("got") == job.read("wanted"));

    job.write_log("job.log", &[log, again].concat());
    let (_, lanes) = job.merge("job.log");
    assert_eq!((lanes.len(), &lanes[0]["rank"]), (1, &json!(1)));
    assert_same_run(&lanes[0], &wanted);
}

#[test]
fn steps_that_were_done_twice_after_a_kill_are_merged_once() {
    let job = Job::new();
    let wanted = job.events("");
    // The first is killed amid its checkpoints. The second takes none, so the third does its steps again.
    for (name, every, after) in [("a.log", "0", 30), ("b.log", "1h", 40)] {
        let (code, events) = job.interrupt(&format!("{KEEP} --checkpoint-every {every}"), after, "KILL");
        assert_eq!(code, None);
        job.write_log(name, &events);
    }
    let last = job.events(KEEP);
    assert!(last[1]["step"].as_u64() > Some(10), "{}", last[1]);
    job.write_log("c.log", &last);
    for logs in ["a.log b.log c.log", "c.log a.log b.log a.log c.log", "a.log c.log"] {
        let (_, lanes) = job.merge(logs);
        assert_eq!((lanes.len(), &lanes[0]["lane"]), (1, &json!("a")), "{logs}");
        assert_same_run(&lanes[0], &wanted);
    }
    job.merge("a.log b.log");
    assert_same_run(&job.merge("race.json c.log").1[0], &wanted);
    assert_says(job.merge("c.log").0, "the log of the steps before is missing");
    let names = fs::read_dir(&job.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with('.')).count(), 0);
}

/// Changes a checkpoint's header, and mends its length and its checksum.
fn with_header(bytes: &[u8], change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let end = 24 + u32::from_le_bytes(bytes[20..24].try_into().unwrap()) as usize;
    let mut header: Value = serde_json::from_slice(&bytes[24..end]).unwrap();
    change(&mut header);
    let header = header.to_string();
    let length = (header.len() as u32).to_le_bytes();
    let body = [&bytes[..20], &length, header.as_bytes(), &bytes[end..bytes.len() - 32]].concat();
    [&body[..], &Sha256::digest(&body)].concat()
}

#[test]
fn a_run_that_has_moved_says_so_and_is_not_ranked() {
    let job = Job::new();
    job.write_log("first.log", &job.interrupt(KEEP, 5, "TERM").1);
    job.write("run.ckpt", with_header(&job.read("run.ckpt"), |header| header["trainer"]["name"] = "Other".into()));
    job.write_log("second.log", &job.events("--resume run.ckpt"));
    assert_says(expect_exit(&mut job.command("train spec.json --device cpu --resume run.ckpt"), 0), "is not ranked");
    let (table, lanes) = job.merge("first.log second.log");
    assert_eq!((lanes.len(), &lanes[0]["rank"]), (1, &Value::Null));
    assert_says(table, "first: It moved from cpu (Other; ");
    expect_exit(&mut job.command("report race.json --out race.md"), 0);
    assert_says(String::from_utf8(job.read("race.md")).unwrap(), "so it is not ranked");
}

#[test]
fn a_file_that_does_not_fit_is_refused_and_left_alone() {
    let job = Job::new();
    let short = "--set epochs=1 --set name=mine";
    job.events(&format!("{short} --checkpoint run.ckpt"));
    let good = job.read("run.ckpt");
    let changed = |at: usize| [&good[..at], &[good[at] ^ 2], &good[at + 1..]].concat();
    let set = |path: &str, value: Value| with_header(&good, |header| *header.pointer_mut(path).unwrap() = value);
    for (bytes, options, words) in [
        (
            good.clone(),
            "--set optimizer.lr=0.5",
            "another spec named \"mine\", whose `optimizer.lr` is 0.01 and not 0.5",
        ),
        (good.clone(), "--set seed=9 --set name=yours", "\"mine\" and not \"yours\", whose `seed`"),
        (good.clone(), "--set data.synthetic.train=31", "`data.synthetic.train` is 30 and not 31"),
        (good.clone(), "--save ./bad", "--save would replace the checkpoint"),
        (good[..good.len() / 2].into(), "", "cut short"),
        (Vec::new(), "", "cut short"),
        (changed(good.len() - 99), "", "checksum"),
        (changed(16), "", "upgrade Digit Derby"),
        (job.read("spec.json"), "", "not a checkpoint"),
        (set("/step", 5.into()), "", "more steps than its run"),
        (set("/weights", u64::MAX.into()), "", "not those of its own spec"),
        (set("/clocks/train_seconds", (-1).into()), "", "values that no run gives"),
        (set("/moved", "\u{1b}[2J".into()), "", "values that no run gives"),
    ] {
        job.write("bad", &bytes);
        assert_says(expect_exit(&mut job.train(&format!("{short} {options} --checkpoint bad --resume bad")), 2), words);
        assert!(job.read("bad") == bytes);
    }
    job.write("bad", set("/data_digest", "0".into()));
    assert_says(expect_exit(&mut job.train(&format!("{short} --resume bad")), 1), "other samples");
    assert_says(expect_exit(&mut job.train("--checkpoint spec.json"), 2), "is not a checkpoint, and would be lost");
    assert_says(expect_exit(&mut job.train("--checkpoint missing/run.ckpt"), 2), "a folder that you can write to");
    assert_says(expect_exit(&mut job.train("--checkpoint-every 1m"), 2), "--checkpoint <FILE>");

    // Without --resume the run starts afresh, and the earlier run's work stays.
    assert_says(expect_exit(&mut job.train(&format!("{short} --checkpoint run.ckpt")), 0), "run.ckpt.previous");
    assert!(job.read("run.ckpt.previous") == good && job.read("run.ckpt") != good);
}

#[test]
fn a_checkpoint_that_cannot_be_written_is_not_lost() {
    let job = Job::new();
    fs::create_dir(job.0.path().join("gone")).unwrap();
    let mut command = job.train("--checkpoint gone/run.ckpt");
    let mut process = Process(command.env("TMPDIR", job.0.path()).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    lines.nth(5);
    fs::remove_dir_all(job.0.path().join("gone")).unwrap();
    signal("TERM", process.0.id());
    lines.for_each(drop);
    assert_eq!(process.exit_code(), Some(1));
    let rest = job.events(&format!("--resume digit-derby-{}-run.ckpt", process.0.id()));
    assert!(rest[1]["step"].as_u64() > Some(0) && rest.last().unwrap()["type"] == "finished");
}

#[test]
fn the_version_1_sample_goes_on_as_its_run_does() {
    let sample = include_bytes!("../../../tests/formats/checkpoint-v1.bin");
    let job = Job::new();
    job.write("sample", sample);
    with_header(sample, |header| job.write("spec.json", header["spec"].to_string()));
    let [whole, rest] = ["", "--resume sample"].map(|options| job.events(options));
    let step = rest[1]["step"].as_u64().unwrap() as usize;
    assert!(step > 0 && !losses(&rest).is_empty() && step + losses(&rest).len() == losses(&whole).len());
    for (got, wanted) in losses(&rest).into_iter().zip(&losses(&whole)[step..]) {
        assert!((got.as_f64().unwrap() - wanted.as_f64().unwrap()).abs() < 2e-4, "{got} is not {wanted}");
    }
}
