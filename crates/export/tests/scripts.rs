//! Runs the exported scripts in real PyTorch, against the oracle.

use std::fs;
use std::path::Path;
use std::process::Command;

use derby_export::pytorch_script;
use derby_spec::{DataSize, Plan, Spec};
use serde_json::{Value, json};

const CASES: [&str; 9] = [
    "colour-oblong",
    "crop-pad-flip",
    "linear-schedule-rate-changes",
    "nested-residual-dropout",
    "residual-blocks",
    "shifted-digits",
    "thousand-classes",
    "warm-milestones",
    "adamw-cosine-sigmoid",
];

/// A spec on a user's set, with names that look like code. `exported.py` writes the set in the named format.
fn on_files(format: &str, shape: [usize; 3]) -> Value {
    json!({
        "name": format,
        "data": {"dataset": "own", "source": {"digest": "0".repeat(64), "train": 20, "test": 5, "classes": 4, "shape": shape}},
        "augment": {"flip": true},
        "layers": [
            {"type": "conv2d", "channels": 2, "kernel": 3, "name": "\"}; exit(3) # <<< \\"},
            {"type": "residual", "name": "'''", "layers": [{"type": "batch_norm", "name": "é.0 {x}"}]},
            {"type": "flatten"},
            {"type": "linear", "units": 4},
        ],
        "optimizer": {"type": "sgd", "lr": 0.001},
        "batch_size": 8,
        "epochs": 2,
    })
}

#[test]
#[ignore = "needs PyTorch, in DERBY_TEST_PYTHON"]
fn the_scripts_give_the_oracles_losses() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let cases = CASES.map(|case| fs::read_to_string(tests.join(format!("conformance/specs/{case}.json"))).unwrap());
    let formats =
        [("npz-first", [3, 6, 7]), ("npz-last", [3, 6, 7]), ("cifar-10", [3, 32, 32]), ("cifar-100", [3, 32, 32])];
    let own = formats.map(|(format, shape)| on_files(format, shape).to_string());
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::var_os("DERBY_TEST_PYTHON").unwrap_or("python3".into()));
    command.arg(tests.join("oracle/exported.py")).env("CUDA_VISIBLE_DEVICES", "").env("OMP_NUM_THREADS", "1");
    for (index, text) in cases.iter().chain(&own).enumerate() {
        let plan = Plan::among(Spec::read(text).unwrap(), &[("mnist", DataSize::new(60_000, 10_000, 10))]).unwrap();
        let script = folder.path().join(format!("{index}.py"));
        fs::write(&script, pytorch_script(&plan)).unwrap();
        fs::write(script.with_extension("json"), text).unwrap();
        command.arg(script);
    }
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(printed.matches(": ok\n").count(), cases.len() + own.len(), "{printed}");
}
