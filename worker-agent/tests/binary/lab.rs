//! The device lab, in a terminal and on an agent.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::{assert_says, assert_whole, derby, endless, expect_exit, json_lines, lenet};

fn points(events: &[Value], figure: &str) -> Vec<u64> {
    let measured = events.iter().filter(|event| event["type"] == "measured");
    measured
        .inspect(|point| assert!(point[figure].as_f64().unwrap() > 0.0))
        .map(|point| point["size"].as_u64().unwrap())
        .collect()
}

#[test]
fn each_experiment_measures_its_first_size_however_little_time_it_has() {
    for (topic, figure, first) in
        [("matmul", "gflops", 16), ("transfer", "fetch_seconds", 1024), ("batch", "images_per_second", 1)]
    {
        let events = json_lines(&derby().args(["bench", topic, "--seconds", "0", "--json"]).output().unwrap());
        assert_whole(&events, "finished");
        assert_eq!((points(&events, figure), &events[0]["lane"]), (vec![first], &json!("cpu")));
    }
    assert_says(expect_exit(derby().args(["bench", "matmul", "--seconds", "0"]), 0), "is exact");
    assert_says(expect_exit(derby().args(["bench", "transfer", "--device", "tpu"]), 2), "no device");
}

#[test]
fn an_experiment_waits_its_turn_on_an_agent_and_is_no_listed_run() {
    let agent = Agent::start(&[]);
    let mut client = agent.connect();
    let measure =
        |run: &str, experiment| json!({"type": "measure", "run": run, "device": "cpu", "experiment": experiment});
    client.submit("ahead", "cpu", endless());
    let layers = json!([{"type": "flatten"}, {"type": "batch_norm"}, {"type": "linear", "units": 10}]);
    let request = measure("lab", json!({"topic": "batch", "seconds": 0, "spec": lenet(json!({"layers": layers}))}));
    for _ in 0..2 {
        assert_eq!(client.ask(request.clone())["type"], "accepted");
    }
    assert_eq!(client.ask(measure("bare", json!({"topic": "batch"})))["reason"], "spec");
    client.ask(json!({"type": "cancel", "run": "ahead"}));
    let events = client.follow("lab", 0).events_until("finished");
    assert_eq!((&events[0]["type"], points(&events, "images_per_second")), (&json!("queued"), vec![4]));
    assert_eq!(client.ask(json!({"type": "list"}))["runs"].as_array().unwrap().len(), 1);
}
