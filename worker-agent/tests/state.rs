//! A run's state moves between the native engines. `tests/browser/state.test.mjs` moves one to Burn's.

use std::ops::Range;

use derby_dataset::{BUILT_IN, Dataset};
use derby_engine_cpu::CpuEngine;
use derby_engine_gpu::Compiling;
use derby_engine_torch::{Kind, Python, RankDevice, TorchEngine};
use derby_protocol::Device;
use derby_spec::{Plan, Spec};
use derby_training::{Engine, Epoch, RunState};
use pollster::block_on;
use serde_json::{Value, json};

/// The conformance limit for a GPU.
const TOLERANCE: f32 = 2e-4;

fn plan(optimizer: &Value, units: usize) -> Plan {
    let mut spec: Value = serde_json::from_str(include_str!("../../tests/conformance/moving.json")).unwrap();
    spec["optimizer"] = optimizer.clone();
    spec["layers"][6]["units"] = units.into();
    Plan::among(Spec::read(spec.to_string()).unwrap(), BUILT_IN).unwrap()
}

fn optimizers() -> [Value; 4] {
    [
        json!({"type": "sgd", "lr": 0.1}),
        json!({"type": "sgd", "lr": 0.1, "momentum": 0.9}),
        json!({"type": "adamw", "lr": 0.01, "eps": 1e-4}),
        json!({"type": "adadelta", "lr": 1}),
    ]
}

fn cpu<'a>(plan: &'a Plan, data: &'a Dataset, threads: usize) -> CpuEngine<'a> {
    CpuEngine::new(plan, data, Device::default(), threads.try_into().unwrap()).unwrap()
}

fn advance(
    plan: &Plan,
    engine: &mut impl Engine,
    from: Option<&RunState>,
    steps: Range<usize>,
) -> (Vec<f32>, RunState) {
    if let Some(state) = from {
        block_on(engine.set_state(state)).unwrap();
        assert!(block_on(engine.state()).unwrap() == *state, "the state came back changed");
    }
    let epoch = Epoch::new(plan, 0);
    let losses = block_on(engine.train(&epoch.steps().collect::<Vec<_>>()[steps])).unwrap();
    (losses, block_on(engine.state()).unwrap())
}

/// Takes two steps on the CPU, two on `other` and two on the CPU again, and compares that with six on the CPU.
/// Returns both runs' losses and final states, as one list each.
fn there_and_back(plan: &Plan, data: &Dataset, mut other: impl Engine) -> [Vec<f32>; 2] {
    let (losses, state) = advance(plan, &mut cpu(plan, data, 2), None, 0..6);
    let (first, left) = advance(plan, &mut cpu(plan, data, 2), None, 0..2);
    let (second, returned) = advance(plan, &mut other, Some(&left), 2..4);
    let (third, moved) = advance(plan, &mut cpu(plan, data, 2), Some(&returned), 4..6);
    assert_eq!([&left, &returned, &moved].map(RunState::step), [2, 4, 6]);
    assert!(moved.optimizer().iter().all(|slot| slot.iter().any(|&value| value != 0.0)));

    let [got, wanted] = [([first, second, third].concat(), moved), (losses, state)]
        .map(|(losses, state)| [&losses, state.weights(), &state.optimizer().concat()].concat());
    assert_eq!(got.len(), wanted.len());
    for (at, (got, wanted)) in got.iter().zip(&wanted).enumerate() {
        let optimizer = plan.spec().optimizer();
        assert!(
            (got - wanted).abs() <= TOLERANCE * wanted.abs().max(1.0),
            "{optimizer:?} at {at}: {got}, not {wanted}"
        );
    }
    [got, wanted]
}

#[test]
fn on_the_cpu_a_run_goes_on_bit_for_bit() {
    for optimizer in optimizers() {
        let plan = plan(&optimizer, 300);
        let data = Dataset::synthetic(&plan);
        let [got, wanted] = there_and_back(&plan, &data, cpu(&plan, &data, 2));
        assert!(got == wanted, "{optimizer}");
        there_and_back(&plan, &data, cpu(&plan, &data, 1));
    }
}

#[test]
fn the_state_of_another_net_or_optimizer_is_refused() {
    let [plain, _, adam, _] = optimizers();
    let own = plan(&adam, 30);
    let data = Dataset::synthetic(&own);
    for (other, cause) in [(plan(&adam, 31), "The net has"), (plan(&plain, 30), "The optimizer keeps 2")] {
        let (_, state) = advance(&other, &mut cpu(&other, &data, 1), None, 0..1);
        let refusal = block_on(cpu(&own, &data, 1).set_state(&state)).unwrap_err().to_string();
        assert!(refusal.starts_with(cause), "{refusal}");
    }
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn a_run_moves_to_the_gpu_and_back() {
    for optimizer in optimizers() {
        let plan = plan(&optimizer, 30);
        let data = Dataset::synthetic(&plan);
        let compiling = block_on(Compiling::start(&plan, Device::default(), 0)).unwrap();
        there_and_back(&plan, &data, block_on(compiling.load(&data)).unwrap());
    }
}

#[test]
#[ignore = "needs PyTorch, in DERBY_TEST_PYTHON"]
fn a_run_moves_to_pytorch_and_back() {
    let python = Python::new(std::env::var_os("DERBY_TEST_PYTHON").map(Into::into), Default::default());
    // Over 100,000 parameters, PyTorch on a CPU keeps its tensors apart and not in one buffer.
    for (optimizer, (units, ranks)) in optimizers().iter().zip([(30, 1), (30, 2), (700, 1), (30, 1)]) {
        let plan = plan(optimizer, units);
        let data = Dataset::synthetic(&plan);
        let devices = vec![RankDevice::new(Kind::Cpu, 0); ranks];
        there_and_back(&plan, &data, TorchEngine::new(&plan, &data, Device::default(), &python, &devices).unwrap());
    }
}
