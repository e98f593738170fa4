//! The benchmarks on agents' devices, their files, and one product on two devices.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::scripts::{join, of_lanes, read_json, with_agent};
use crate::{assert_says, assert_whole, derby, endless, expect_exit};

#[test]
fn a_benchmark_runs_on_an_agent_and_writes_a_race_file() {
    let agent = Agent::start(&[]);
    for (kind, flags, lanes, points) in [
        ("matmul", "--seconds 0", json!(["cpu", "far/cpu"]), 1),
        ("transfer", "--seconds 0 --device far/cpu", json!(["far/cpu"]), 1),
        ("batch", "SMALL --seconds 0 --device far/cpu", json!(["far/cpu"]), 1),
        ("synthetic", "SMALL --rounds 3 --round-batches 2 --device far/cpu", json!(["far/cpu"]), 3),
        ("synthetic", "SMALL --rounds 2 --round-batches 2", json!(["cpu"]), 2),
    ] {
        expect_exit(&mut with_agent(&agent, &format!("bench {kind} {flags} --out b.json")), 0);
        let file = read_json(&agent, "b.json");
        assert_eq!((&file["kind"], of_lanes(&file, "lane")), (&json!(kind), lanes));
        let events = file["lanes"][0]["events"].as_array().unwrap();
        assert_whole(events, "finished");
        assert_eq!(events[0]["hosts"][0]["name"], "test-host");
        assert_eq!(events.iter().filter(|event| event["type"] == "measured").count(), points);
    }
    for (command, words) in [
        ("matmul --out no/b.json", "--out"),
        ("synthetic --device far/cpu --rounds 20000", "limits are 10000 rounds"),
        ("scaling --device far/cpu", "cannot train with other ranks"),
        ("split --device cpu", "two single devices"),
    ] {
        let output = with_agent(&agent, &format!("bench {command}")).output().unwrap();
        assert!(!output.status.success());
        assert_says(String::from_utf8_lossy(&output.stderr), words);
    }
}

fn printed(words: &str) -> Value {
    let output = derby().args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn scaling_on_the_cpu_doubles_its_threads() {
    let small = "--set epochs=1 --set data.train_limit=128 --set data.test_limit=10";
    let rows = printed(&format!("bench scaling lenet {small} --device cpu --threads 3 --json"));
    let rows = rows.as_array().unwrap();
    assert_eq!(rows.iter().map(|row| row["threads"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 2, 3]);
    assert_says(rows[1]["detail"].as_str().unwrap(), "2 threads");
    let speed = |row: usize| rows[row]["images_per_second"].as_f64().unwrap();
    assert!((rows[2]["speed_up"].as_f64().unwrap() - speed(2) / speed(0)).abs() < 1e-9);
}

#[test]
fn arithmetic_counts_a_linear_layers_two_products() {
    let report = printed("bench arithmetic softmax --set data.train_limit=128 --set data.test_limit=10 --json");
    // Its gradient's rows are padded to whole vectors.
    let least = f64::from(2 * 2 * 784 * 10);
    assert!((least..1.02 * least).contains(&report["flop_per_image"].as_f64().unwrap()), "{report}");
    assert!(report["peak_gflops"].as_f64().unwrap() > 0.0);
}

fn shares(file: &Value, lane: usize) -> Vec<&Value> {
    file["lanes"][lane]["events"].as_array().unwrap().iter().filter_map(|event| event.get("share")).collect()
}

#[test]
fn two_devices_share_one_product_in_step_wherever_they_are() {
    let agent = Agent::start(&[]);
    let _node = join(&agent, "node");
    crate::wait_until("the node has joined", || agent.device_ids().len() == 2);
    for [first, second] in [["cpu", "cpu"], ["far/cpu", "cpu"], ["far/cpu", "far/cpu"], ["node/cpu", "node/cpu"]] {
        let split = format!("bench split --seconds 0 --device {first} --device {second} --out s.json");
        let output = expect_exit(&mut with_agent(&agent, &split), 0);
        ["128×128", "is exact", "best share", "one processor"].iter().for_each(|words| assert_says(&output, words));
        let file = read_json(&agent, "s.json");
        expect_exit(derby().current_dir(agent.folder.path()).args(["report", "s.json", "--out", "s.md"]), 0);
        assert_says(std::fs::read_to_string(agent.folder.path().join("s.md")).unwrap(), "The best share gives");
        let rounds: Vec<_> = shares(&file, 0).into_iter().zip(shares(&file, 1)).collect();
        for (ours, theirs) in rounds.iter().filter(|(ours, _)| ours["task"] != "probe") {
            assert_eq!((&ours["first_row"], &ours["rows"]), (&json!(0), &theirs["first_row"]));
            assert_eq!(ours["rows"].as_u64().unwrap() + theirs["rows"].as_u64().unwrap(), 128);
        }
        assert!(rounds.iter().filter(|(ours, _)| ours["task"] == "check").count() >= 9);
        // Neither begins a round before the other has begun the one before.
        let times: Vec<_> = rounds.iter().map(|&(a, b)| [a, b].map(|share| share["time"].as_f64().unwrap())).collect();
        assert!(times.windows(2).all(|pair| pair[0][0].max(pair[0][1]) <= pair[1][0].min(pair[1][1])));
    }
}

#[test]
fn the_second_half_of_a_split_never_jumps_the_queue() {
    let agent = Agent::start(&[]);
    let mut client = agent.connect();
    client.submit("ahead", "cpu", endless());
    for run in ["first", "second"] {
        let experiment = json!({"topic": "split", "pair": "p"});
        client.ask(json!({"type": "measure", "run": run, "device": "cpu", "experiment": experiment}));
    }
    let mut state = |run| client.ask(json!({"type": "describe", "run": run}))["runs"][0]["state"].clone();
    assert_eq!(["first", "second"].map(&mut state), ["queued"; 2]);
    client.ask(json!({"type": "cancel", "run": "ahead"}));
    agent.connect().follow("second", 0).events_until("started");
    let cue = |number, side| {
        let cue = json!({"number": number, "task": "load", "side": side, "first_row": 0, "rows": 4});
        json!({"type": "cue", "run": "second", "cue": cue})
    };
    assert_eq!(client.ask(cue(0, 8192))["reason"], "limit");
    client.ask(cue(1, 128));
    assert_says(&client.follow("second", 0).events_until("failed").pop().unwrap()["message"], "Cue 0 is missing");
}
