//! Lessons from a teacher's folder.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::agent::Agent;
use crate::{assert_says, derby, expect_exit};

const SAMPLE: &str = include_str!("../../../tests/formats/lesson-v1.md");

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn catalogue(agent: &Agent) -> Value {
    let text = ureq::get(format!("{}catalogue.json", agent.link.address)).call().unwrap().body_mut().read_to_string();
    serde_json::from_str(&text.unwrap()).unwrap()
}

#[test]
fn a_lesson_reads_the_same_however_it_was_saved_and_can_be_edited_live() {
    let windows =
        format!("\u{FEFF}\n{}", SAMPLE.replace("+++\n", "+++ \n").replace(" = ", "\u{A0}= ")).replace('\n', "\r\n");
    let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = folder_with(&[
        ("7 Clean.md", SAMPLE.as_bytes()),
        ("8-windows.MD", windows.as_bytes()),
        ("9-wide.md.txt", &wide),
        ("10-legacy.md", &encoding_rs::WINDOWS_1252.encode(SAMPLE).0),
        ("._7 Clean.md", b"\0"),
        ("README.md", b"Notes"),
    ]);
    let agent = Agent::start(&["--lessons", folder.path().to_str().unwrap()]);
    let mut lessons = catalogue(&agent)["lessons"].as_array().unwrap()[6..].to_vec();
    let ids: Vec<_> = lessons.iter_mut().map(|lesson| lesson["id"].take()).collect();
    assert_eq!(ids, ["7-clean", "8-windows", "9-wide", "10-legacy"]);
    assert!(lessons.iter().all(|lesson| *lesson == lessons[0]));

    let [(first, plain), (second, adam)] = [0, 1].map(|run| (&lessons[0]["runs"][run][0], &lessons[0]["runs"][run][1]));
    assert_eq!(
        (first, &plain["data"]["train_limit"], &plain["optimizer"]["type"]),
        (&json!("Plain"), &json!(500), &json!("sgd"))
    );
    assert_eq!((second, &adam["optimizer"]["type"]), (&json!("Adam"), &json!("adam")));
    let words = json!([{"text": "A café "}, {"text": "<b>"}, {"text": "tag"}, {"text": "</b>"}, {"text": " and a "}, {"text": "trap"}, {"text": "."}]);
    assert_eq!(lessons[0]["introduction"], json!([{"paragraph": words}]));
    assert_eq!(lessons[0]["explanation"][0], json!({"heading": [{"text": "Why"}]}));

    fs::write(folder.path().join("7 Clean.md"), "Oops").unwrap();
    fs::write(folder.path().join("1-first-network.md"), SAMPLE).unwrap();
    let edited = catalogue(&agent);
    assert_says(&edited["problems"], "7 Clean.md: it lacks its settings");
    assert_eq!(
        (&edited["lessons"][0]["title"], edited["lessons"].as_array().unwrap().len()),
        (&lessons[0]["title"], 9)
    );
}

#[test]
fn a_broken_lesson_stops_the_start_and_says_why() {
    for (from, to, expected) in [
        ("goal =", "gaol =", "mine.md: line 4: unknown field `gaol`"),
        ("\"softmax\"", "\"resnet\"", "no preset \"resnet\"; use one of quick"),
        ("\"lr\": 0.01", "\"lr\": -1", "run \"Adam\": optimizer"),
        ("[\"layers\"]", "[\"colour\"]", "unknown variant `colour`"),
        ("pick = \"highest\"", "", "give the guess a `pick`, or `choices`"),
        ("name = \"Adam\"", "name = \"Plain\"", "a name of its own"),
        ("version = 1", "version = 2", "a newer Digit Derby"),
        ("# Why", &"long ".repeat(13_000), "over the limit of 64 KB"),
    ] {
        let folder = folder_with(&[("mine.md", SAMPLE.replace(from, to).as_bytes())]);
        assert_says(expect_exit(derby().args(["serve", "--port", "0", "--lessons"]).arg(folder.path()), 2), expected);
    }
    assert_says(expect_exit(derby().args(["serve", "--lessons", "no-such-folder"]), 2), "cannot be read");
}

#[test]
fn the_catalogue_is_zipped_only_for_a_client_that_accepts_it() {
    let agent = Agent::start(&["--no-devices"]);
    let plain = catalogue(&agent);
    for (accepted, is_zipped) in [("gzip, br", true), ("gzip;q=0", false), ("br", false)] {
        let request = ureq::get(format!("{}catalogue.json", agent.link.address)).header("accept-encoding", accepted);
        let (head, body) = request.call().unwrap().into_parts();
        assert_eq!(head.headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip"), is_zipped);
        for (name, value) in
            [("content-type", "application/json"), ("cache-control", "no-cache"), ("vary", "accept-encoding")]
        {
            assert_eq!(head.headers[name], value, "{accepted}");
        }
        let body = body.into_reader();
        let sent: Value = if is_zipped {
            serde_json::from_reader(flate2::read::GzDecoder::new(body))
        } else {
            serde_json::from_reader(body)
        }
        .unwrap();
        assert_eq!(sent, plain);
    }
}
