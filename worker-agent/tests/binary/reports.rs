//! Repeats, host records, `report` and `certify`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::agent::Agent;
use crate::{assert_says, derby, expect_exit, lenet};

/// A user's home, with a small spec in it.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempdir().unwrap());
        fs::write(home.0.path().join("spec.json"), lenet(json!({"epochs": 1})).to_string()).unwrap();
        home
    }

    fn command(&self, line: &str) -> Command {
        let mut command = derby();
        command
            .current_dir(&self.0)
            .env("HOME", self.0.path())
            .env("XDG_DATA_HOME", self.0.path())
            .args(line.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        expect_exit(&mut self.command(line), code)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }
}

#[test]
fn repeats_alternate_and_are_one_row_in_race_merge_and_report() {
    let agent = Agent::start(&["--name", "bench-7"]);
    let home = Home::new();
    let race = format!("race spec.json --agent lab={} --lane cpu --lane lab/cpu --repeat 2", agent.link.reveal());
    assert_eq!(home.run(&format!("{race} --out a.json"), 0).matches("2 of 2 finished").count(), 2);
    let file = home.json("a.json");
    let runs = file["lanes"].as_array().unwrap();
    assert_eq!(runs.iter().map(|run| &run["lane"]).collect::<Vec<_>>(), ["cpu", "lab/cpu", "cpu (2)", "lab/cpu (2)"]);
    let events = runs.iter().flat_map(|run| run["events"].as_array().unwrap());
    assert!(events.filter_map(|event| event["time"].as_f64()).is_sorted());
    assert_eq!([&runs[0]["rank"], &runs[1]["rank"]], [&runs[2]["rank"], &runs[3]["rank"]]);
    let [here, there] = [0, 1].map(|run| &runs[run]["events"][0]["hosts"][0]);
    assert_eq!([&here["name"], &there["name"], &there["version"]], ["test-host", "bench-7", env!("CARGO_PKG_VERSION")]);
    assert!(
        there["cores"].as_u64() > Some(0) && there["memory_bytes"].as_u64() > Some(0) && there["system"].is_string()
    );
    assert!(!home.read("a.json").contains(&agent.link.token) && !home.read("a.json").contains(agent.link.authority()));

    // The recorded command runs again as it stands, once the link is in its file.
    fs::write(home.0.path().join("lab.link"), agent.link.reveal()).unwrap();
    let command = file["commands"][0].as_str().unwrap().strip_prefix("digit-derby ").unwrap();
    home.run(&format!("{command} --out b.json"), 0);
    assert_eq!(home.run("merge a.json b.json a.json --out c.json", 0).matches("4 of 4 finished").count(), 2);
    for name in ["r.html", "r.MD"] {
        home.run(&format!("report b.json --baseline a.json --out {name}"), 0);
        ["bench-7", "Since the baseline", command].iter().for_each(|words| assert_says(home.read(name), words));
    }
    home.run("report a.json b.json --out r.csv", 0);
    assert_eq!(home.read("r.csv").matches(",seconds,,4,").count(), 2);
}

#[test]
fn a_guest_learns_the_hardware_but_not_the_software_or_the_load() {
    let agent = Agent::start(&[]);
    let (mut guest, _) = agent.connect_as("guest", &agent.guest_token());
    guest.submit("a", "cpu", lenet(json!({"epochs": 1})));
    let events = guest.follow("a", 0).events_until("finished");
    let host = events.iter().find_map(|event| event["hosts"][0].as_object()).unwrap();
    let mut fields: Vec<_> = host.keys().collect();
    fields.sort();
    assert_eq!(fields, ["cores", "memory_bytes", "name", "platform", "processor", "time", "version"]);
}

#[test]
fn bad_input_to_report_and_certify_is_named_and_nothing_is_written() {
    let home = Home::new();
    fs::write(home.0.path().join("old.md"), include_str!("../../../tests/formats/race-v1.json")).unwrap();
    for (line, words) in [
        ("report old.md --out r.pdf", "end --out in .html, .md or .csv"),
        ("report old.md --out old.md", "--out would replace"),
        ("report spec.json --out r.html", "spec.json: it has no events"),
        ("report old.md --baseline gone.json --out r.html", "gone.json: cannot read it"),
        ("report old.md --out nowhere/r.html", "cannot write"),
        ("race spec.json --lane cpu --repeat 0", "--repeat"),
        ("certify --device hpu:0", "there is no device"),
    ] {
        assert_says(home.run(line, 2), words);
        assert_eq!(fs::read_dir(&home.0).unwrap().count(), 2, "{line}");
    }
}

#[test]
#[ignore = "it trains every conformance case"]
fn a_certified_device_says_so_until_our_version_changes() {
    let home = Home::new();
    let cases = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/conformance/specs")).unwrap().count();
    assert_says(home.run("certify --out c.json", 0), &format!("{cases} of {cases}"));
    home.run("report c.json --out c.md", 0);
    assert_says(home.read("c.md"), "Certified: cpu on test-host.");
    let uses = ["devices", "race spec.json --lane cpu --out a.json"];
    uses.iter().for_each(|line| assert_says(home.run(line, 0), "Certified on 2"));

    let files = walkdir::WalkDir::new(&home.0).into_iter().flatten().map(|entry| entry.into_path());
    let certificate = files.filter(|path| path.parent().unwrap().ends_with("certificates.v1")).last().unwrap();
    let sound = fs::read_to_string(&certificate).unwrap();
    for outdated in [&sound.replace(env!("CARGO_PKG_VERSION"), "0.0.1"), &sound[..20]] {
        fs::write(&certificate, outdated).unwrap();
        uses.iter().for_each(|line| assert!(!home.run(line, 0).contains("Certified")));
    }
}
