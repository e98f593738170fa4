//! Bad specs, as a table of input and message.

use derby_spec::{DataSize, Plan, Spec, presets};
use serde_json::{Value, json};

const MNIST: &[(&str, DataSize)] = &[("mnist", DataSize::new(60_000, 10_000, 10))];

fn plan(text: impl AsRef<[u8]>) -> Result<Plan, String> {
    Spec::parse(text).and_then(|spec| Plan::among(spec, MNIST)).map_err(|error| error.to_string())
}

#[track_caller]
fn check_text(text: impl AsRef<[u8]>, expected: &str) {
    let message = plan(text).expect_err("the spec should be refused");
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

/// Sets these fields of a valid spec.
#[track_caller]
fn check(changes: Value, expected: &str) {
    let mut spec: Value = serde_json::from_str(&presets::find("softmax").unwrap().spec().to_json()).unwrap();
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    check_text(spec.to_string(), expected);
}

/// Puts these layers before a valid ending.
#[track_caller]
fn check_layers(layers: Value, expected: &str) {
    let ending = [json!({"type": "flatten"}), json!({"type": "linear", "units": 10})];
    let layers = [layers.as_array().unwrap(), &ending[..]].concat();
    check(json!({"layers": layers}), expected);
}

#[test]
fn text_that_is_not_a_spec() {
    check_text("", "it is empty");
    check_text("{\n  \"epochs\": 1\n  \"seed\": 2}", "line 3 column 3");
    check_text("<!DOCTYPE html>", "not valid JSON");
    check_text("[1]", "use an object");
    check_text(b"\x1f\x8b\x08\xff", "save the spec as UTF-8");
    check_text(r#"{"epochs": 1, "epochs": 2}"#, "`epochs` is given twice");
    check_text("[".repeat(100_000), "not valid JSON");
    check_text(" ".repeat(300_000), "over the limit of 256 KiB");
}

#[test]
fn fields() {
    check(json!({"version": 2, "novelty": 1}), "`version` is 2, and this build reads up to 1; upgrade");
    check(json!({"epoch": 3}), "spec: unknown field `epoch`; did you mean `epochs`?");
    check(json!({"\u{1b}[2J": 3}), "unknown field `\u{fffd}[2J`");
    check(json!({"epochs": null}), "`epochs` is missing; add it, as a whole number from 1");
    check(json!({"batch_size": 0}), "`batch_size` is 0; use a whole number from 1");
    check(json!({"batch_size": "64"}), "`batch_size` is \"64\"; use a whole number");
    check(json!({"seed": 4_294_967_296u64}), "`seed` is 4294967296");
    check(json!({"seed": 1.5}), "`seed` is 1.5");
    check(json!({"target_accuracy": 98}), "use a fraction from 0 to 1, such as 0.98");
    check(json!({"data": {"std": 0}}), "data: `std` is 0; use a number above 0");
    check(json!({"data": {"dataset": "cifar"}}), "data: unknown `dataset` \"cifar\"; use \"mnist\"");
}

#[test]
fn optimizers_and_schedules() {
    check(json!({"optimizer": "adam"}), "optimizer: this is \"adam\"; use an object");
    check(json!({"optimizer": {"lr": 1}}), "`type` is missing; add one of sgd, adam, adamw, adadelta");
    check(json!({"optimizer": {"type": "sgd"}}), "optimizer (sgd): `lr` is missing");
    check(json!({"optimizer": {"type": "sgd", "learning_rate": 1}}), "did you mean `lr`?");
    check(json!({"optimizer": {"type": "sgd", "lr": -1}}), "`lr` is -1; use a number of at least 0");
    check(json!({"optimizer": {"type": "sgd", "lr": 1, "nesterov": true}}), "`nesterov` needs momentum");
    check(json!({"optimizer": {"type": "sgd", "lr": 1, "eps": 1}}), "unknown field `eps`");
    check(json!({"optimizer": {"type": "adam", "lr": 1, "betas": [0.9, 1]}}), "`betas` is [0.9,1]; use two numbers");
    check(json!({"schedule": {"type": "cosin"}}), "unknown type `cosin`; did you mean `cosine`?");
    check(json!({"schedule": {"type": "step", "every": 1, "gamma": 0}}), "schedule (step): `gamma` is 0");
    check(json!({"schedule": {"type": "milestones", "epochs": 3, "gamma": 1}}), "use a list of whole numbers");
}

#[test]
fn layers() {
    check_layers(json!([{"type": "maxpool"}]), "layer 0: unknown type `maxpool`; did you mean `max_pool`?");
    check_layers(json!([{"type": "relu", "inplace": true}]), "layer 0 (relu): unknown field `inplace`; remove it");
    check_layers(json!([{"type": "conv2d", "channels": 1, "kernel_size": 3}]), "did you mean `kernel`?");
    check_layers(json!([{"type": "dropout", "p": 1}]), "`p` is 1; use a number of at least 0 and below 1");
    check_layers(
        json!([{"type": "max_pool", "size": 7}, {"type": "conv2d", "channels": 1, "kernel": 5}]),
        "layer 1 (conv2d): kernel 5 is larger than its 4×4 input; use a kernel of 4 or less, or add padding",
    );
    check_layers(json!([{"type": "avg_pool", "size": 29}]), "use a size of 28 or less");
    check_layers(json!([{"type": "linear", "units": 3}]), "gets a 1×28×28 image; add a `flatten` layer before it");
    check_layers(json!([{"type": "flatten"}, {"type": "dropout2d", "p": 0}]), "layer 1 (dropout2d): it needs an image");
    check(json!({"layers": [{"type": "flatten"}]}), "nothing to train");
    check(json!({"layers": [{"type": "conv2d", "channels": 10, "kernel": 28}]}), "ends in a 10×1×1 image");
    check(
        json!({"layers": [{"type": "flatten"}, {"type": "linear", "units": 9}]}),
        "layer 1 (linear): the net has 9 outputs, and the data has 10 classes; set `units` to 10",
    );
}

#[test]
fn batch_norm_on_single_values() {
    let ending = [json!({"type": "flatten"}), json!({"type": "linear", "units": 10})];
    let flat = [&ending[..], &[json!({"type": "batch_norm"})]].concat();
    check(json!({"layers": flat, "data": {"train_limit": 65}}), "layer 2 (batch_norm): 65 samples in batches of 64");
    let one_pixel = [&[json!({"type": "max_pool", "size": 28}), json!({"type": "batch_norm"})], &ending[..]].concat();
    check(json!({"layers": one_pixel, "batch_size": 1}), "leave a batch of one");
}

#[test]
fn limits() {
    let conv =
        |channels: u32, padding: u32| json!({"type": "conv2d", "channels": channels, "kernel": 1, "padding": padding});
    check_layers(json!(vec![json!({"type": "relu"}); 255]), "257 layers are over the limit of 256");
    check_layers(json!([{"type": "flatten"}, {"type": "linear", "units": u32::MAX}]), "over the limit of 50000000");
    check_layers(json!([conv(1, u32::MAX)]), "layer 0 (conv2d): its activations take the net over the memory limit");
    check_layers(json!([conv(1_000_000, 0)]), "over the memory limit of 4 GiB");
    check(
        json!({"layers": [conv(64, 0), {"type": "flatten"}, {"type": "linear", "units": 10}], "batch_size": 60_000}),
        "over the limit of 4 GiB; use a `batch_size` of 10615 or less",
    );
    check(json!({"epochs": u32::MAX}), "steps are over the limit of 10000000; use fewer `epochs`");
}

#[test]
fn the_limits_are_well_above_the_largest_preset() {
    let json = presets::find("pytorch-cnn").unwrap().spec().to_json();
    assert_eq!(plan(json.replace("\"batch_size\":64", "\"batch_size\":4096")).unwrap().batch_size(), 4096);
}

/// Replaces numbers in the presets with awkward ones. Tests have overflow checks, so any wrap would panic.
#[test]
fn no_number_reaches_a_panic() {
    const AWKWARD: [&str; 12] =
        ["0", "1", "2", "27", "29", "4000", "65536", "4294967295", "-1", "0.5", "1e300", "1e-300"];
    let mut generator = fastrand::Rng::with_seed(1);
    let mut random = |below: usize| generator.usize(..below);
    let mut accepted = 0;
    for _ in 0..3000 {
        let json = presets::ALL[random(presets::ALL.len())].spec().to_json();
        let changed = json.split_inclusive([':', ',', '}']).map(|part| match part.split_at(part.len() - 1) {
            (number, end) if number.parse::<f64>().is_ok() && random(12) == 0 => {
                format!("{}{end}", AWKWARD[random(12)])
            }
            _ => part.to_owned(),
        });
        if let Ok(plan) = plan(changed.collect::<String>()) {
            accepted += 1;
            assert!(plan.next_evaluation(0) <= plan.total_steps());
            assert_eq!(Spec::parse(plan.spec().to_json()).as_ref(), Ok(plan.spec()));
            plan.learning_rate(plan.total_steps() - 1);
        }
    }
    assert!((300..2700).contains(&accepted), "{accepted} accepted: the test should see plenty of both outcomes");
}

#[test]
fn mangled_text_is_refused_with_a_cure_or_reads_back_the_same() {
    let (sample, mut random) = (include_bytes!("../../../tests/formats/spec-v1.json"), fastrand::Rng::with_seed(2));
    for _ in 0..3000 {
        let (mut text, at) = (sample.to_vec(), random.usize(..sample.len()));
        let noise = random
            .choice([&b""[..], b"\"", b"/*", b"//", b"#", b",", b"]", b"{", b"\\", b"9", b"\xff", b"\0"])
            .unwrap();
        text.splice(at..sample.len().min(at + random.usize(..4)), noise.iter().copied());
        match plan(&text) {
            Ok(plan) => assert_eq!(Spec::parse(plan.spec().to_json()).as_ref(), Ok(plan.spec())),
            Err(message) => assert!(message.contains("; ") && !message.contains(char::is_control), "{message}"),
        }
    }
}
