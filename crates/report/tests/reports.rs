//! Reports on races whose figures are made up, so that what they should say is known.

use std::collections::HashMap;

use derby_protocol::race::{LaneLog, RaceFile};
use derby_report::{Format, write};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

const FORMATS: [Format; 3] = [Format::Html, Format::Markdown, Format::Csv];

fn started(device: &str, batch_size: u32) -> Value {
    json!({
        "seq": 0, "type": "started", "total_steps": 2, "parameters": 10,
        "device": {"id": device, "name": "Card", "engine": "pytorch", "host": "h", "hardware": device},
        "spec": {"name": "net", "batch_size": batch_size}, "spec_digest": batch_size.to_string(), "data_digest": "d",
        "hosts": [{"name": "lab", "driver": "550", "libraries": {"PyTorch": "2.5"}, "version": "0.1.0", "time": 1_769_817_600}],
    })
}

fn trained(name: &str, started: Value, seconds: f64) -> LaneLog {
    let events = json!([
        started,
        {"seq": 1, "type": "progress", "losses": [2.3, 2.0], "samples": 1200, "train_seconds": seconds},
        {"seq": 2, "type": "evaluated", "step": 2, "correct": 9, "total": 10, "train_seconds": seconds},
        {"seq": 3, "type": "finished", "joules": 100.0 * seconds},
    ]);
    LaneLog::new(name, false, serde_json::from_value(events).unwrap())
}

fn measured(device: &str, points: impl IntoIterator<Item = Value>) -> LaneLog {
    let mut events = vec![json!({"type": "started", "device": started(device, 0)["device"]})];
    events.extend(points);
    events.push(json!({"type": "finished"}));
    for (seq, event) in events.iter_mut().enumerate() {
        event["seq"] = seq.into();
        event.as_object_mut().unwrap().entry("type").or_insert("measured".into());
    }
    LaneLog::new(device, false, serde_json::from_value(events.into()).unwrap())
}

fn race(runs: impl IntoIterator<Item = LaneLog>) -> RaceFile {
    RaceFile::merge(runs.into_iter().map(|run| RaceFile::new(vec![run])))
}

fn repeats(device: &str, times: [f64; 3]) -> [LaneLog; 3] {
    times.map(|seconds| trained(device, started(device, 64), seconds))
}

#[track_caller]
fn assert_says(race: &RaceFile, baseline: Option<&RaceFile>, sentences: &[&str]) {
    for format in [Format::Html, Format::Markdown] {
        let report = write(race, baseline, format);
        sentences.iter().for_each(|sentence| assert!(report.contains(sentence), "{report}\nlacks {sentence}"));
    }
}

fn rows(race: &RaceFile, baseline: Option<&RaceFile>) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(write(race, baseline, Format::Csv).as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Returns some cells of the row for one figure of one lane.
fn cells(rows: &[HashMap<String, String>], [lane, figure]: [&str; 2], columns: &str) -> String {
    let row = rows.iter().find(|row| row["lane"] == lane && row["figure"] == figure).unwrap();
    columns.split(' ').map(|column| row[column].clone()).collect::<Vec<_>>().join(" ")
}

#[test]
fn repeats_give_a_verdict_with_medians_and_ranges() {
    let race = race([repeats("cuda:0", [4.0, 4.4, 3.9]), repeats("hpu:0", [2.0, 2.1, 1.9])].concat());
    let verdict = "hpu:0 wins: it was 2.00 times as fast as cuda:0, by the medians of 3 runs each.";
    let command = "digit-derby race spec.json --lane cuda:0 --lane hpu:0 --repeat 3";
    assert_says(&race, None, &[verdict, "The losses agree", "3.90 to 4.40", "PyTorch 2.5", "2026-01-31", command]);
    let rows = rows(&race, None);
    assert_eq!(
        cells(&rows, ["hpu:0", "seconds"], "rank verdict count median least most host"),
        "1 winner 3 2 1.9 2.1 lab"
    );
    assert_eq!(cells(&rows, ["cuda:0", "joules"], "rank verdict median"), "2 slower 400");
}

#[test]
fn the_verdict_comes_with_what_would_make_it_mislead() {
    let mut busy = started("hpu:0", 64);
    busy["device"]["stand_in"] = true.into();
    busy["hosts"][0] = json!({"name": "lab", "cores": 4, "load": 9.5});
    let mut wrong = json!(trained("hpu:0", busy, 1.0));
    wrong["events"][1]["losses"][0] = 7.0.into();
    let race = race([serde_json::from_value(wrong).unwrap(), trained("cpu", started("cpu", 64), 2.0)]);
    assert_says(
        &race,
        None,
        &["The losses do not agree", "says nothing about one: hpu:0.", "more load than cores: hpu:0."],
    );
}

#[test]
fn a_baseline_shows_changes_of_speed_beyond_the_noise_and_of_the_hosts() {
    let times = [2.0, 2.1, 1.9];
    let then = race([repeats("cuda:0", times), repeats("hpu:0", times), repeats("ve:0", times)].concat());
    let mut updated = started("cuda:0", 64);
    updated["hosts"][0]["driver"] = "560".into();
    let renamed = [4.0, 4.1, 3.9].map(|seconds| trained("lab/cuda:0", updated.clone(), seconds));
    let now = race([renamed, repeats("hpu:0", [2.05, 2.2, 1.95]), repeats("cpu", times)].concat());
    let finding = "Since the baseline of 2026-01-31, lab/cuda:0 is 50% slower. The hosts have changed.";
    assert_says(&now, Some(&then), &[finding, "was cuda:0", "-50.0%", "within the noise", "gone", "new"]);
    let rows = rows(&now, Some(&then));
    let columns = "baseline_median change_percent beyond_noise host_changes";
    assert_eq!(cells(&rows, ["lab/cuda:0", "images_per_second"], columns), "600 -50.00 true Driver: 550 → 560");
    assert_eq!(cells(&rows, ["hpu:0", "seconds"], columns), "2 2.50 false ");
    assert_says(&then, Some(&then), &["changed beyond the noise. The hosts are unchanged."]);
    let other_spec = race([trained("cuda:0", started("cuda:0", 512), 0.1)]);
    assert_says(&other_spec, Some(&then), &["no speeds can be compared", "other spec or data: not compared"]);
}

#[test]
fn more_devices_get_their_speed_up_and_efficiency() {
    let runs = [("cuda:0", 64, 8.0), ("cuda:0+1", 64, 5.0), ("cuda:0+1+2+3", 64, 4.0), ("cuda:0+1", 128, 4.0)];
    let race = race(runs.map(|(device, batch, seconds)| trained(device, started(device, batch), seconds)));
    assert_says(
        &race,
        None,
        &["On 4 devices, cuda:0+1+2+3 was 2.00 times as fast as cuda:0 alone: an efficiency of 50%."],
    );
    let rows = rows(&race, None);
    assert_eq!(cells(&rows, ["cuda:0+1", "efficiency_at_fixed_global_batch"], "size median"), "2 0.8");
    assert_eq!(cells(&rows, ["cuda:0+1 (2)", "efficiency_at_fixed_batch_per_device"], "size median"), "2 1");
}

#[test]
fn experiments_are_compared_at_a_size_that_all_have() {
    let products = |points: &[(u32, f64)]| {
        points.iter().map(|(size, gflops)| json!({"size": size, "gflops": gflops})).collect::<Vec<_>>()
    };
    let cpu = measured("cpu", products(&[(64, 20.0), (128, 30.0)]));
    let card = measured("cuda:0", products(&[(64, 9.0), (128, 90.0), (256, 500.0)]));
    let rounds = |speeds: [u32; 3]| speeds.map(|speed| json!({"size": 64, "images_per_second": speed}));
    let race = race([cpu, card, measured("hpu:0", rounds([90, 100, 120])), measured("ve:0", rounds([80, 95, 85]))]);
    let products = "At 128×128, cuda:0 wins with 90.0 GFLOP/s: 3.00 times as fast as cpu.";
    assert_says(&race, None, &[products, "there is no winner: hpu:0, ve:0 are within the noise", "90.0 to 120"]);
}

#[test]
fn one_devices_different_experiments_all_have_its_name() {
    let mut copies = json!(measured("cpu", [json!({"size": 1000, "send_seconds": 1e-6})]));
    copies["events"][0]["device"]["detail"] = "1 thread".into();
    let race = race([measured("cpu", [json!({"size": 64, "gflops": 2.0})]), serde_json::from_value(copies).unwrap()]);
    assert_says(&race, None, &["cpu reached 2.00 GFLOP/s", "cpu reached 1.00 GB/s"]);
}

#[test]
fn a_file_of_certify_reads_whole() {
    let sample = include_str!("../../../tests/formats/race-v1-certified.json");
    let race: RaceFile = serde_json::from_str(sample).unwrap();
    assert_eq!(race.to_json(), sample);
    assert_says(&race, None, &["Certified: cpu on lab.", "22 of 22", "digit-derby certify --device cpu"]);
    assert_eq!(cells(&rows(&race, None), ["cpu", "seconds"], "count certification"), "3 certified");
}

#[test]
fn a_sweep_is_listed_by_what_its_specs_differ_in() {
    let race = race([32, 64].map(|batch| trained("cpu", started("cpu", batch), 1.0)));
    assert_says(&race, None, &["their times are not ranked", "size=32", "size=64"]);
}

#[test]
fn users_text_stays_text() {
    for name in ["=1+1;@A1", "<script>x</script>", "a|b\n# c", "[a](http://b) *c* `d` &amp; www.e.org", "- a", "1. a\\"]
    {
        let mut started = started(name, 64);
        started["device"]["name"] = name.into();
        started["device"]["caution"] = name.into();
        started["spec"]["name"] = name.into();
        started["hosts"][0] = json!({"name": name, "system": name, "cards": [name], "libraries": {name: name}});
        let mut race = race([trained(name, started, 1.0), trained("cpu", self::started("cpu", 64), 2.0)]);
        race.commands = vec![format!("{name}\n```\n{name}")];
        let [html, markdown, _] = FORMATS.map(|format| write(&race, Some(&race), format));
        assert!(!html.contains("<script") && html.contains("&amp;amp;") == name.contains('&'), "{html}");
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::all().difference(Options::ENABLE_SMART_PUNCTUATION)) {
            match event {
                Event::Text(words) => text += &words,
                Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::CodeBlock(_)) | Event::End(_) => {}
                Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
                markup => panic!("{name:?} became {markup:?}"),
            }
        }
        assert!(text.contains(&format!("{} wins", name.replace('\n', " "))), "{text}");
        for cell in rows(&race, Some(&race)).iter().flat_map(HashMap::values).flat_map(|cell| cell.split(';')) {
            assert!(!cell.starts_with(['=', '+', '-', '@']) && !cell.contains('\n'), "{cell}");
        }
    }
}

#[test]
fn a_file_of_release_1_and_one_with_no_result_have_reports() {
    let old = serde_json::from_str(include_str!("../../../tests/formats/race-v1.json")).unwrap();
    assert_says(&old, Some(&old), &["Run by a release that recorded no host"]);
    let failed = serde_json::from_value(json!([{"seq": 0, "type": "failed", "message": "It is busy."}])).unwrap();
    let race = race([LaneLog::new("cpu", false, failed)]);
    assert_says(&race, None, &["No lane finished", "cpu: It is busy."]);
    assert_eq!(cells(&rows(&race, None), ["cpu", ""], "notes"), "cpu: It is busy.");
}

/// Replaces some of the numbers with ones that no run has.
fn spoil(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| spoil(field, random)),
        Value::Number(number) if random.usize(..8) == 0 && number.is_f64() => {
            *value = random.choice([0.0, -1.0, 1e-308, 1e38, f64::MAX]).into();
        }
        Value::Number(_) if random.usize(..16) == 0 => *value = random.choice([0, 1, u64::MAX]).into(),
        _ => {}
    }
}

#[test]
fn no_figure_in_a_file_breaks_a_report() {
    let points =
        [1, 4096].map(|size| json!({"size": size, "gflops": 1.5, "send_seconds": 0.5, "images_per_second": 2.5}));
    let lanes = [repeats("cuda:0", [1.5, 2.5, 3.5]), repeats("cuda:0+1", [1.0, 1.1, 1.2])].concat();
    let sound = race(lanes.into_iter().chain([measured("cpu", points)]));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut spoilt = json!(sound);
        spoil(&mut spoilt["lanes"], &mut random);
        let spoilt = serde_json::from_value(spoilt).unwrap();
        assert!(FORMATS.iter().all(|&format| write(&spoilt, Some(&sound), format).contains("cpu")));
    }
}

#[test]
fn a_lane_of_another_precision_is_labelled_whatever_its_name() {
    let lanes = [("job-a", "cuda:0@bf16", 1.0), ("job-b", "cuda:0", 3.0)];
    let race = race(lanes.map(|(name, device, seconds)| trained(name, started(device, 64), seconds)));
    let verdict = "That is bf16 against float32. The fastest float32 lane is job-b.";
    assert_says(&race, None, &[verdict, "with a looser tolerance", "first loss is within 0.02"]);
    let csv = write(&race, None, Format::Csv);
    assert!(csv.lines().any(|row| row.contains("job-a@bf16") && row.ends_with(",bf16")), "{csv}");
}
