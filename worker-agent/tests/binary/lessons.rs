//! Lessons from a teacher's folder.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::agent::Agent;
use crate::{assert_says, derby, expect_exit};

const SAMPLE: &str = include_str!("../../../tests/formats/lesson-v1.md");
const ILLUSTRATED: &str = include_str!("../../../tests/formats/lesson-v2.md");
const SQUARE: &str =
    r#"<svg xmlns="http://www.w3.org/2000/svg" width="8" height="6"><rect width="6" height="6" fill="red"/></svg>"#;

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("art")).unwrap();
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
    let mut lessons = catalogue(&agent)["lessons"].as_array().unwrap()[8..].to_vec();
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
    assert_eq!(lessons[0]["watch"], json!(["loss-chart", "accuracy-chart"]));
    assert_eq!(lessons[0]["explanation"][0], json!({"heading": [{"text": "Why"}]}));

    fs::write(folder.path().join("7 Clean.md"), "Oops").unwrap();
    fs::write(folder.path().join("1-first-network.md"), SAMPLE).unwrap();
    let edited = catalogue(&agent);
    assert_says(&edited["problems"], "7 Clean.md: it lacks its settings");
    assert_eq!(
        (&edited["lessons"][0]["title"], edited["lessons"].as_array().unwrap().len()),
        (&lessons[0]["title"], 11)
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
        ("version = 1", "version = 3", "a newer Digit Derby"),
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

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn fetch(agent: &Agent, picture: &Value) -> Option<(ureq::http::HeaderMap, Vec<u8>)> {
    let answer = ureq::get(format!("{}{}", agent.link.address, picture["url"].as_str().unwrap())).call();
    answer.ok().map(|mut answer| (answer.headers().clone(), answer.body_mut().read_to_vec().unwrap()))
}

#[test]
fn a_lesson_holds_pictures_live_views_and_terms() {
    let folder = folder_with(&[("mine.md", ILLUSTRATED.as_bytes()), ("art/red square.svg", SQUARE.as_bytes())]);
    let agent = Agent::start(&["--no-devices", "--lessons", folder.path().to_str().unwrap()]);
    let lesson = catalogue(&agent)["lessons"][8].take();
    let [words, figure, after, live] = &lesson["introduction"].as_array().unwrap()[..] else { panic!("{lesson}") };
    assert_eq!(words["paragraph"][3], json!({"term": {"text": "pace", "name": "learning rate", "meaning": null}}));
    assert_eq!(words["paragraph"][5]["term"]["meaning"], "A net with one layer.");
    let picture = &figure["picture"];
    let about = json!([picture["alt"], picture["caption"], picture["size"], picture["has_dark_mode"]]);
    assert_eq!(about, json!(["A red square", "The square", [8, 6], false]));
    assert_eq!(after, &json!({"paragraph": [{"text": " Text after it."}]}));
    assert_eq!(live, &json!({"live": ["augmentation", "As the net sees them"]}));
    assert_eq!(lesson["watch"], json!(["test-loss-chart", "speed-chart"]));
    let (headers, bytes) = fetch(&agent, picture).unwrap();
    assert_eq!((headers["content-type"].to_str().unwrap(), bytes.trim_ascii()), ("image/svg+xml", SQUARE.as_bytes()));
    assert_says(headers["content-security-policy"].to_str().unwrap(), "sandbox");

    // Its kind comes from its contents, and its address changes with them.
    fs::write(folder.path().join("art/red square.svg"), png(3, 2)).unwrap();
    let changed = catalogue(&agent)["lessons"][8]["introduction"][1]["picture"].take();
    let (headers, bytes) = fetch(&agent, &changed).unwrap();
    assert_eq!((headers["content-type"].to_str().unwrap(), bytes), ("image/png", png(3, 2)));
    assert_eq!(changed["size"], json!([3, 2]));
    assert!(fetch(&agent, picture).is_none() && fetch(&agent, &json!({"url": "picture-..%2Fmine.md"})).is_none());
}

#[test]
fn every_built_in_lesson_has_a_picture_for_light_and_dark() {
    let agent = Agent::start(&["--no-devices"]);
    let catalogue = catalogue(&agent);
    assert_eq!(catalogue["lessons"].as_array().unwrap().len(), 8, "{}", catalogue["problems"]);
    for lesson in catalogue["lessons"].as_array().unwrap() {
        let picture = lesson["introduction"].as_array().unwrap().iter().find_map(|part| part.get("picture")).unwrap();
        assert!(picture["has_dark_mode"] == true && fetch(&agent, picture).is_some(), "{}", lesson["id"]);
    }
}

#[test]
fn an_unusable_figure_is_a_problem_in_version_2_and_only_a_warning_before() {
    let outside = folder_with(&[("secret.svg", SQUARE.as_bytes())]);
    let secret = outside.path().join("secret.svg");
    let scripted = SQUARE.replace("<rect", "<script>1</script><rect");
    let folder = folder_with(&[
        ("mine.md", SAMPLE.as_bytes()),
        ("fine.svg", SQUARE.as_bytes()),
        ("scripted.svg", scripted.as_bytes()),
        ("notes.png", b"Not a picture"),
        ("cut.png", &png(3, 2)[..20]),
        ("wide.png", &png(8193, 1)),
        ("large.png", &[png(3, 2), vec![0; 2_000_000]].concat()),
    ]);
    let climbing = format!("![a](../{}/secret.svg)", outside.path().file_name().unwrap().display());
    let absolute = format!("![a]({})", secret.display());
    let many = "![a](fine.svg)".repeat(21);
    let mut cases = vec![
        ("![](fine.svg)", "fine.svg: it has no alt text"),
        ("![a](missing.png)", "no such file"),
        ("![a](art)", "no such file"),
        (&climbing, "outside the lessons' folder"),
        (&absolute, "outside the lessons' folder"),
        ("![a](art/%2E%2E%5C..%5Csecret.svg)", "outside the lessons' folder"),
        ("![a](https://example.org/a.png)", "copy it there"),
        ("![a](scripted.svg)", "may run no script"),
        ("![a](notes.png)", "no PNG, JPEG, GIF, WebP or SVG"),
        ("![a](cut.png)", "it is damaged"),
        ("![a](wide.png)", "8193×1 pixels"),
        ("![a](large.png)", "over the limit of 2 MB"),
        (&many, "may have 20 pictures"),
        ("![a](live:weather)", "expected one of `guesses`"),
        ("![a](live:pad) ![b](live:pad)", "that view twice"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&secret, folder.path().join("link.svg")).unwrap();
        cases.push(("![a](link.svg)", "outside the lessons' folder"));
    }
    let agent = Agent::start(&["--no-devices", "--lessons", folder.path().to_str().unwrap()]);
    for (figure, expected) in cases {
        for (version, list, lessons) in [("version = 2", "problems", 8), ("", "warnings", 9)] {
            let text = SAMPLE.replace("version = 1", version).replace("# Why", figure);
            fs::write(folder.path().join("mine.md"), text).unwrap();
            let catalogue = catalogue(&agent);
            assert_says(&catalogue[list][0], expected);
            assert_eq!(catalogue["lessons"].as_array().unwrap().len(), lessons, "{figure}");
        }
    }
}
