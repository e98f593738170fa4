//! What a valid spec comes to.

use derby_spec::{DataSize, Plan, Spec, presets};

const MNIST: DataSize = DataSize::new(60_000, 10_000, 10);

const PLAIN: &str = r#"{
  "layers": [{"type": "flatten"}, {"type": "linear", "units": 10}],
  "optimizer": {"type": "sgd", "lr": 0.5}, "batch_size": 64, "epochs": 3
}"#;

fn with(fields: &str) -> Spec {
    Spec::parse(PLAIN.replacen('{', &format!("{{{fields},"), 1)).unwrap()
}

#[test]
fn presets_have_their_names_and_pytorchs_parameter_counts() {
    let found = presets::ALL.iter().map(|preset| {
        let plan = Plan::new(preset.spec(), MNIST).unwrap();
        assert_eq!(plan.spec().name(), Some(preset.name));
        plan.spec().parameters()
    });
    assert_eq!(found.collect::<Vec<_>>(), [27_690, 78_024, 7_850, 218_058, 21_840, 111_386, 1_199_882]);
    assert_eq!(presets::find("lenet").unwrap().spec().flops(), 2 * (144_000 + 320_000 + 16_000 + 500));
}

#[test]
fn a_spec_reads_the_same_however_it_was_saved() {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{PLAIN}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for saved in [
        format!("\u{feff}{PLAIN}").into_bytes(),
        PLAIN.replace('\n', "\r\n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        PLAIN.replace("3\n", "3, // enough\n /* for now */").into_bytes(),
        PLAIN.replace("linear", "Linear").replace("sgd", "SGD").into_bytes(),
        PLAIN.replace("64", "64.0").replace("0.5", "5e-1").into_bytes(),
    ] {
        assert_eq!(Spec::parse(saved), Spec::parse(PLAIN));
    }
}

#[test]
fn the_digest_ignores_the_name_and_spelt_out_defaults() {
    let digest = Spec::parse(PLAIN).unwrap().digest();
    assert_eq!(
        with(r#""name": "http://x", "seed": 0, "version": 1, "data": {"dataset": "MNIST", "mean": 0.1307}"#).digest(),
        digest
    );
    assert_ne!(with(r#""seed": 1"#).digest(), digest);
}

#[test]
fn a_version_1_spec_keeps_its_digest() {
    let spec = Spec::parse(include_str!("../../../tests/formats/spec-v1.json")).unwrap();
    let started = include_str!("../../../tests/formats/events-v1.jsonl").lines().next().unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(started).unwrap()["spec_digest"], spec.digest());
}

#[test]
fn limits_and_batches_beyond_the_data_mean_all() {
    let plan = Plan::new(with(r#""data": {"train_limit": 40, "test_limit": 99999}"#), MNIST).unwrap();
    assert_eq!((plan.data().train, plan.data().test, plan.batch_size(), plan.total_steps()), (40, 10_000, 40, 3));
}

#[test]
fn evaluations_follow_epochs_and_eval_every_without_repeats() {
    let plan = Plan::new(with(r#""data": {"train_limit": 384}, "eval_every": 4"#), MNIST).unwrap();
    let steps = std::iter::successors(Some(0), |&done| (done < 18).then(|| plan.next_evaluation(done)));
    assert_eq!(steps.collect::<Vec<_>>(), [0, 4, 6, 8, 12, 16, 18]);
}

#[test]
fn schedules_scale_the_learning_rate() {
    let rates = |schedule: &str| {
        let plan =
            Plan::new(with(&format!(r#""data": {{"train_limit": 128}}, "schedule": {schedule}"#)), MNIST).unwrap();
        [0, 1, 2, 4].map(|step| (plan.learning_rate(step) * 1e6).round() / 1e6)
    };
    assert_eq!(rates(r#"{"type": "step", "every": 2, "gamma": 0.1}"#), [0.5, 0.5, 0.5, 0.05]);
    assert_eq!(rates(r#"{"type": "milestones", "epochs": [2, 0, 2], "gamma": 0.5}"#), [0.25, 0.25, 0.25, 0.0625]);
    assert_eq!(rates(r#"{"type": "cosine", "warmup_steps": 2}"#), [0.25, 0.5, 0.5, 0.25]);
    assert_eq!(rates(r#"{"type": "cosine", "warmup_steps": 10}"#), [0.05, 0.1, 0.15, 0.25]);
}
