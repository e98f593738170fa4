use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::{derby, json_lines, lenet, losses};

pub(crate) fn train(spec: &Value, options: &[&str]) -> (TempDir, Command) {
    let folder = tempdir().unwrap();
    let mut command = derby();
    fs::write(folder.path().join("spec.json"), spec.to_string()).unwrap();
    command.current_dir(&folder).args(["train", "spec.json"]).args(options);
    (folder, command)
}

#[track_caller]
fn assert_bad_input(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    assert_eq!((output.status.code(), output.stdout), (Some(2), Vec::new()));
}

#[test]
fn the_same_spec_gives_the_same_bits_twice() {
    for threads in ["1", "2", "3"] {
        let (_folder, mut command) = train(&lenet(json!({})), &["--json", "--threads", threads]);
        let first = json_lines(&command.output().unwrap());
        let second = json_lines(&command.output().unwrap());
        assert_eq!(losses(&first).len(), 20);
        assert_eq!(losses(&first), losses(&second));
        assert!(first[0]["device"]["detail"].as_str().unwrap().contains(" thread"));
    }
}

#[test]
fn a_person_gets_each_evaluation_and_a_summary() {
    let (_folder, mut command) = train(&lenet(json!({"target_accuracy": 0.999})), &[]);
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert!(text.contains("21,840 parameters, 20 steps") && text.contains("It did not reach 99.90%."), "{text}");
    assert_eq!(text.matches("test loss").count(), 2);
}

#[test]
fn bad_input_exits_with_2_and_names_the_cure() {
    for (spec, options, expected) in [
        (json!({"epoch": 1}), &["--json"][..], "spec.json: spec: unknown field `epoch`; did you mean `epochs`?"),
        (json!({"epochs": 4_000_000}), &[], "over the limit"),
        (json!({}), &["--device", "tpu"], "no device \"tpu\"; use cpu or auto"),
        (json!({}), &["--device", "cuda:0"], "no device \"cuda:0\". Cannot start \"no-such-python\""),
        (json!({}), &["--save", "missing/weights"], "give --save a file in a folder that you can write to"),
        (json!({}), &["--save", "."], "is a directory"),
    ] {
        let (_folder, mut command) = train(&lenet(spec), options);
        assert_bad_input(&mut command, expected);
    }
    assert_bad_input(derby().args(["train", "lenett"]), "or a preset: quick, sprint, softmax, gaudi-mlp, lenet");
}

#[test]
fn a_diverged_run_gives_the_step_and_a_hint_and_keeps_the_old_weights() {
    let (folder, mut command) =
        train(&lenet(json!({"optimizer": {"type": "sgd", "lr": 1e30}})), &["--json", "--save", "old"]);
    fs::write(folder.path().join("old"), "precious").unwrap();
    let output = command.output().unwrap();
    let events = json_lines(&output);
    let last = events.last().unwrap();
    assert_eq!((output.status.code(), &last["type"], &last["step"]), (Some(3), &json!("diverged"), &json!(1)));
    assert!(
        last["message"].as_str().unwrap().ends_with("at step 1. Try a lower learning rate: `optimizer.lr` is 1e30.")
    );
    assert_eq!(losses(&events).len(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), "precious");
}

#[test]
fn a_test_loss_can_diverge_too() {
    let spec = lenet(json!({"optimizer": {"type": "sgd", "lr": 1e30}, "eval_every": 1}));
    let (_folder, mut command) = train(&spec, &["--json"]);
    assert!(
        json_lines(&command.output().unwrap()).last().unwrap()["message"]
            .as_str()
            .unwrap()
            .starts_with("The test loss")
    );
}

#[test]
fn saved_weights_match_the_version_1_sample() {
    let formats = Path::new("../tests/formats");
    let spec = serde_json::from_slice(&fs::read(formats.join("spec-v1.json")).unwrap()).unwrap();
    let (folder, mut command) = train(&spec, &["--save", "weights"]);
    assert!(command.output().unwrap().status.success());
    let [saved, sample] = [folder.path().join("weights"), formats.join("weights-v1.safetensors")].map(|path| {
        let (_, header) = safetensors::SafeTensors::read_metadata(&fs::read(path).unwrap()).unwrap();
        serde_json::to_value(header).unwrap()
    });
    assert_eq!(saved, sample);
}

#[test]
fn devices_lists_the_cpu() {
    let listed: Value = serde_json::from_slice(&derby().args(["devices", "--json"]).output().unwrap().stdout).unwrap();
    assert_eq!((&listed[0]["id"], &listed[0]["engine"]), (&json!("cpu"), &json!("derby-cpu")));
    let table = String::from_utf8(derby().arg("devices").output().unwrap().stdout).unwrap();
    assert!(table.contains(listed[0]["name"].as_str().unwrap()));
}
