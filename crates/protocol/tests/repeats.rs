//! How runs are grouped into lanes, and when one of those wins.

use derby_protocol::comparison::{Comparison, LaneSummary};
use derby_protocol::race::{self, Agreement, LaneLog, RaceFile};
use serde_json::json;

/// A finished run on a machine's device, whose one loss is `loss`.
fn run(name: &str, [host, device]: [&str; 2], seconds: f64, loss: f64) -> LaneLog {
    let events = json!([
        {"seq": 0, "type": "started", "device": {"id": device, "host": host}, "spec_digest": "s", "data_digest": "d"},
        {"seq": 1, "type": "progress", "losses": [loss], "samples": 64, "train_seconds": seconds},
        {"seq": 2, "type": "finished"},
    ]);
    LaneLog::new(name, false, serde_json::from_value(events).unwrap())
}

fn merged(runs: impl IntoIterator<Item = LaneLog>) -> (RaceFile, Comparison) {
    let file = RaceFile::merge(runs.into_iter().map(|run| RaceFile::new(vec![run])));
    let comparison = race::compare(&file.lanes, &file.lanes.iter().map(LaneLog::record).collect::<Vec<_>>());
    (file, comparison)
}

fn timed(lanes: &[(&str, &[f64])]) -> (RaceFile, Comparison) {
    merged(lanes.iter().flat_map(|&(name, times)| times.iter().map(move |&time| run(name, ["h", name], time, 2.3))))
}

#[test]
fn a_winner_is_claimed_only_beyond_the_noise() {
    let tie = "No winner: a and b are within the noise of each other.";
    for (a, b, words) in [
        (&[1.0][..], &[1.2][..], &*format!("{tie} More runs may tell them apart.")),
        (&[1.0], &[1.25], "a wins: it was 1.25 times as fast as b, in one run each."),
        (
            &[1.0, 1.01, 1.02],
            &[1.1, 1.11, 1.12],
            "a wins: it was 1.10 times as fast as b, by the medians of 3 runs each.",
        ),
        (&[1.0, 1.01, 2.05], &[2.0, 2.1, 2.2], tie),
        (&[1.0, 1.001, 1.002], &[1.01, 1.011, 1.012], tie),
        (&[3.0], &[1.0, 1.1], "b wins: it was 2.86 times as fast as a, by the medians of 2 and 1 runs."),
    ] {
        assert_eq!(timed(&[("a", a), ("b", b)]).1.verdict_in_words().unwrap(), words);
    }
    assert_eq!(timed(&[("a", &[1.0, 2.0])]).1.verdict_in_words(), None);
}

#[test]
fn the_best_single_run_does_not_win_for_the_worst_median() {
    let (file, comparison) =
        timed(&[("lucky", &[0.9, 3.0, 3.1]), ("steady", &[1.0, 1.1, 1.2]), ("slow", &[2.0, 2.1, 2.2])]);
    assert_eq!(file.lanes.iter().map(|run| run.rank.unwrap()).collect::<Vec<_>>(), [3, 3, 3, 1, 1, 1, 2, 2, 2]);
    assert_eq!(file.lanes[2].lane, "lucky (3)");
    assert_eq!(
        comparison.verdict_in_words().unwrap(),
        "No winner: steady and lucky are within the noise of each other."
    );
}

#[test]
fn only_runs_of_one_device_under_one_name_are_repeats() {
    let mut refused = run("cpu", ["", ""], 0.0, 0.0);
    refused.events = serde_json::from_value(json!([{"seq": 0, "type": "failed"}])).unwrap();
    let (_, comparison) = merged([
        refused,
        run("cpu", ["here", "cpu"], 1.0, 2.3),
        run("cpu", ["there", "cpu"], 2.0, 2.3),
        run("lab/cpu", ["here", "cpu"], 3.0, 2.3),
        run("slurm-41", ["node", "cuda:0"], 4.0, 2.3),
        run("slurm-42", ["node", "cuda:0"], 5.0, 2.3),
        run("slurm-43", ["node", "cuda:1"], 6.0, 2.3),
        run("cpu", ["here", "cpu"], 7.0, 2.3),
    ]);
    let lanes: Vec<_> = comparison.lanes.iter().map(|lane| (&*lane.name, &*lane.runs, lane.finished.len())).collect();
    let expected: [(_, &[usize], _); 5] = [
        ("cpu", &[0, 1, 7], 2),
        ("cpu (3)", &[2], 1),
        ("lab/cpu", &[3], 1),
        ("slurm-41 etc.", &[4, 5], 2),
        ("slurm-43", &[6], 1),
    ];
    assert_eq!(lanes, expected);
}

#[test]
fn namesakes_are_told_apart_by_their_machines() {
    let on = |host: &str, cores: usize, seconds: f64| {
        let mut run = json!(run("browser/cpu", ["browser", "cpu"], seconds, 2.3));
        run["events"][0]["hosts"] = json!([{"name": host, "cores": cores}]);
        serde_json::from_value(run).unwrap()
    };
    let names = |runs: [LaneLog; 3]| merged(runs).1.lanes.into_iter().map(|lane| lane.name).collect::<Vec<_>>();
    assert_eq!(names([on("a", 4, 1.0), on("b", 8, 2.0), on("a", 4, 3.0)]), ["browser/cpu on a", "browser/cpu on b"]);
    assert_eq!(names([on("a", 4, 1.0), on("a", 4, 2.0), on("a", 8, 3.0)]), ["browser/cpu", "browser/cpu (3)"]);
}

#[test]
fn one_wrong_repeat_spoils_its_lanes_agreement() {
    let (_, comparison) =
        merged([run("a", ["h", "a"], 1.0, 2.3), run("b", ["h", "b"], 2.0, 2.3), run("b", ["h", "b"], 3.0, 9.0)]);
    let agreements: Vec<_> = comparison.lanes.into_iter().map(|lane| lane.agreement).collect();
    assert_eq!(agreements, [Agreement::Differs(vec![1]), Agreement::Differs(vec![0, 1])]);
}

#[test]
fn a_verdict_across_precisions_names_both_and_the_fastest_float32_lane() {
    for (lanes, words) in [
        (&["a@bf16", "b"][..], "in one run each. That is bf16 against float32. The fastest float32 lane is b."),
        (&["a", "b@bf16"], "That is float32 against bf16. The fastest float32 lane is a."),
        (
            &["a@bf16", "a@tf32", "a", "b"],
            "That is bf16 against tf32. The fastest float32 lane is a, which took 3.00 times as long as a@bf16.",
        ),
        (&["a@bf16", "a@tf32"], "That is bf16 against tf32. No float32 lane is ranked."),
        (&["a@bf16", "b@bf16"], "in one run each. All ranked lanes are in bf16."),
        (&["a", "b", "a@bf16"], "Those are in float32, and not all lanes are. The fastest float32 lane is a."),
    ] {
        let runs = lanes.iter().zip(1..).map(|(name, seconds)| run(name, ["h", name], f64::from(seconds), 2.3));
        let verdict = merged(runs).1.verdict_in_words().unwrap();
        assert!(verdict.ends_with(words), "{verdict}");
    }
}

#[test]
fn only_a_lane_of_another_precision_has_the_looser_tolerance() {
    let agreements = |losses: [(&str, f64); 3]| {
        let (_, comparison) = merged(losses.map(|(device, loss)| run("log", ["h", device], loss, loss)));
        let in_words = |lane: &LaneSummary| lane.agreement.in_words(|other| &comparison.lanes[other].name).unwrap();
        comparison.lanes.iter().map(in_words).collect::<Vec<_>>()
    };
    assert_eq!(
        agreements([("a", 1.0), ("b", 1.0005), ("a@bf16", 1.015)]),
        ["agree", "agree", "agree at bf16's tolerance"]
    );
    assert_eq!(agreements([("a", 1.0), ("a@tf32", 1.004), ("a@bf16", 1.015)])[0], "agree at tf32's tolerance");
    assert_eq!(agreements([("a", 1.0), ("b", 1.015), ("a@bf16", 1.01)])[0], "differ from log (2)");
    assert_eq!(agreements([("a", 1.0), ("b", 1.0005), ("a@bf16", 1.03)])[0], "differ from log@bf16 (3)");
}
