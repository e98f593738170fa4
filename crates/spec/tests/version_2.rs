//! What version 2 adds: which specs need it, their numbers and names, and their refusals.

use derby_spec::{DataSize, Plan, Spec, presets};
use serde_json::{Value, json};

const SAMPLE: &str = include_str!("../../../tests/formats/spec-v2.json");
const MNIST: &[(&str, DataSize)] = &[("mnist", DataSize::new(60_000, 10_000, 10))];

/// Sets these fields of a version 1 spec. Any `layers` go before its own.
fn text(changes: Value) -> String {
    let mut spec = presets::find("softmax").unwrap().spec().to_value();
    let ending = spec["layers"].as_array().unwrap().clone();
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    if changes.get("layers").is_some() {
        spec["layers"].as_array_mut().unwrap().extend(ending);
    }
    spec.to_string()
}

#[track_caller]
fn refused(changes: Value, expected: &str) {
    let message = Spec::read(text(changes)).and_then(|spec| Plan::among(spec, MNIST)).unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

fn synthetic(shape: Value) -> Value {
    json!({"synthetic": {"shape": shape, "classes": 10, "train": 8, "test": 8}})
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!([]), |layers, _| json!([{"type": "residual", "layers": layers}]))
}

#[test]
fn only_what_release_1_cannot_run_is_version_2() {
    let source =
        |classes: u32| json!({"source": {"digest": "0".repeat(64), "train": 8, "test": 8, "classes": classes}});
    for changes in [
        json!({"augment": {"flip": true}}),
        json!({"label_smoothing": 0.1}),
        json!({"rate_changes": [{"step": 0, "lr": 1}]}),
        json!({"schedule": {"type": "linear"}}),
        json!({"schedule": {"type": "constant", "warmup_steps": 1}}),
        json!({"data": synthetic(json!([1, 28, 28]))}),
        json!({"data": source(257)}),
        json!({"layers": [{"type": "gelu"}]}),
        json!({"layers": [{"type": "relu", "name": "a"}]}),
        json!({"layers": [{"type": "max_pool", "size": 2, "padding": 1}]}),
        json!({"layers": [{"type": "conv2d", "channels": 1, "kernel": 1, "bias": false}]}),
        json!({"layers": nested(8)}),
        json!({"layers": vec![json!({"type": "relu"}); 1022]}),
    ] {
        let text = text(changes);
        let spec = Spec::read(&text).unwrap();
        assert_eq!(spec.to_value()["version"], 2, "{text}");
        assert_eq!(Spec::read(spec.to_json()).unwrap(), spec);
        assert!(Spec::parse(&text).is_err(), "{text}");
    }
    let spelt_out = json!({"version": 2, "augment": {"pad": 0}, "label_smoothing": 0, "rate_changes": [],
        "data": {"mean": [0.1307]}, "schedule": {"type": "constant", "warmup_steps": 0}});
    assert_eq!(
        Spec::read(text(spelt_out)).unwrap().to_json(),
        Spec::parse(text(json!({"data": {}}))).unwrap().to_json()
    );
}

#[test]
fn names_are_left_out_of_the_digest() {
    let digest = |layer: Value| Spec::read(text(json!({"layers": [layer]}))).unwrap().digest();
    assert_eq!(digest(json!({"type": "relu", "name": "a"})), digest(json!({"type": "relu"})));
    assert_eq!(
        Spec::read(SAMPLE.replace("\"gelu\"", "\"gelu\", \"name\": \"a\"")).unwrap().digest(),
        Spec::read(SAMPLE).unwrap().digest()
    );
}

#[test]
fn a_version_2_spec_keeps_its_digest() {
    assert_eq!(
        Spec::read(SAMPLE).unwrap().digest(),
        "39ed911758758bcd92eb119f53cbe66078b6aff37a47e729536458e7fd071df8"
    );
}

#[test]
fn layers_are_numbered_depth_first_and_tensors_named_by_path() {
    let graph = Spec::read(SAMPLE).unwrap().graph();
    let numbers: Vec<_> = graph.operations().iter().map(|operation| operation.layer).collect();
    assert_eq!(numbers, [0, 1, 3, 4, 6, 7, 5, 8, 2, 9, 10, 11, 12]);
    let weighted = graph.operations().iter().filter(|operation| operation.parameters.is_some());
    let names: Vec<_> = weighted.map(|operation| operation.tensor_name("weight")).collect();
    assert_eq!(names, ["stem.weight", "2.layers.0.weight", "2.layers.1.weight", "2.shortcut.0.weight", "6.weight"]);
}

#[test]
fn the_resnets_have_torchvisions_sizes_and_the_limits_admit_the_largest_runs() {
    let spec = |name| presets::named(name).unwrap().spec();
    assert_eq!([spec("resnet18").parameters(), spec("resnet50").parameters()], [11_689_512, 25_557_032]);
    assert!(presets::find("resnet50").is_none());
    let mut large = spec("resnet50").to_value();
    large["data"]["synthetic"] = json!({"shape": [3, 224, 224], "classes": 21_841, "train": 1_300_000, "test": 50_000});
    large["layers"].as_array_mut().unwrap().last_mut().unwrap()["units"] = 21_841.into();
    large["batch_size"] = 256.into();
    assert_eq!(Plan::among(Spec::read(large.to_string()).unwrap(), &[]).unwrap().batch_size(), 256);
}

#[test]
fn the_cifar_presets_keep_within_their_work() {
    for (name, most) in [("cifar-sprint", 25e12), ("cifar", 250e12)] {
        let spec = presets::named(name).unwrap().spec();
        assert!((3 * spec.flops() * 50_000 * spec.epochs() as u64) as f64 <= most, "{name}");
    }
}

#[test]
fn residuals_are_refused_with_their_path_both_shapes_and_the_cure() {
    let conv = |kernel: u32, stride: u32| json!({"type": "conv2d", "channels": 4, "kernel": kernel, "stride": stride});
    let block = |layers: Value| json!({"type": "residual", "layers": layers});
    refused(
        json!({"layers": [block(json!([{"type": "relu"}, block(json!([conv(1, 2)]))]))]}),
        r#"layer 0.layers.1 (residual): `layers` gives 4×14×14 and `shortcut` gives 1×28×28, which cannot be added; make the shortcut [{"type": "conv2d", "channels": 4, "kernel": 1, "stride": 2}]"#,
    );
    refused(json!({"layers": [block(json!([conv(3, 1)]))]}), "pad each convolution by half of its kernel");
    refused(json!({"layers": [block(json!([{"type": "flatten"}]))]}), "move `flatten` outside the residual");
    refused(
        json!({"layers": [{"type": "residual", "layers": [], "shortcut": [conv(29, 1)]}]}),
        "layer 0.shortcut.0 (conv2d): kernel 29 is larger than its 28×28 input",
    );
    refused(json!({"layers": [{"type": "residual"}]}), "layer 0 (residual): `layers` is missing");
    refused(json!({"layers": nested(9)}), "residuals nest at most 8 deep");
    refused(
        json!({"layers": [block(json!(vec![json!({"type": "relu"}); 1022]))]}),
        "1025 layers are over the limit of 1024",
    );
    let error = Spec::read(text(json!({"layers": [{"type": "relu"}, block(json!([{"type": "rely"}]))]}))).unwrap_err();
    assert_eq!((error.layer(), error.layer_path()), (Some(1), Some("1.layers.0")));
}

#[test]
fn the_new_fields_are_refused_with_a_cure() {
    refused(json!({"version": 3}), "`version` is 3, and this build reads up to 2; upgrade");
    refused(json!({"data": {"mean": [0, 0, 0]}}), "`mean` has 3 numbers, and the images are 1×28×28");
    refused(json!({"data": {"std": [1, 0]}}), "`std` lists a wrong value; use a number above 0 for each channel");
    refused(json!({"data": synthetic(json!([32, 32, 3]))}), "use [channels, rows, columns], with 1 to 4 channels");
    let mut both = synthetic(json!([1, 8, 8]));
    both["dataset"] = "mnist".into();
    refused(json!({"data": both}), "`synthetic` stands in place of `dataset`");
    refused(json!({"augment": {"crop": 33, "pad": 2}}), "use 32 or less, or more padding");
    refused(json!({"label_smoothing": 1}), "`label_smoothing` is 1; use a number of at least 0 and below 1");
    refused(
        json!({"rate_changes": [{"step": 5, "lr": 1}, {"step": 5, "lr": 2}]}),
        "rate_changes 1: step 5 comes after step 5",
    );
    refused(json!({"layers": [{"type": "avg_pool", "size": 3, "padding": 2}]}), "over half of `size`; use 1 or less");
    refused(json!({"layers": [{"type": "relu", "name": ""}]}), "use 1 to 200 printable characters");
    refused(
        json!({"layers": [{"type": "relu", "name": "a"}, {"type": "tanh", "name": "a"}]}),
        "is also that of layer 0",
    );
    refused(json!({"layers": [{"type": "batch_norm", "name": "2"}]}), "is also that of layer 2");
}

/// Replaces numbers in the sample with awkward ones. Tests have overflow checks, so any wrap would panic.
#[test]
fn no_number_reaches_a_panic() {
    const AWKWARD: [&str; 9] = ["0", "1", "2", "13", "4096", "65536", "4294967295", "-1", "1e300"];
    let json = Spec::read(SAMPLE).unwrap().to_json();
    let mut random = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..2000 {
        let changed = json.split_inclusive([':', ',', '}', '[', ']']).map(|part| match part.split_at(part.len() - 1) {
            (number, end) if number.parse::<f64>().is_ok() && random.usize(..20) == 0 => {
                format!("{}{end}", random.choice(AWKWARD).unwrap())
            }
            _ => part.to_owned(),
        });
        if let Ok(plan) = Spec::read(changed.collect::<String>()).and_then(|spec| Plan::among(spec, &[])) {
            accepted += 1;
            assert_eq!(plan.spec().graph().output().shape.size(), plan.data().classes);
            assert!(!plan.learning_rate(plan.total_steps() - 1).is_nan());
        }
    }
    assert!((200..1800).contains(&accepted), "{accepted} accepted: the test should see plenty of both outcomes");
}
