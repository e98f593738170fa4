//! What the binary cannot be asked for: the style of a real GPU on a software one, tiny bindings and tiny submissions.
//!
//! These need an adapter, so plain `cargo test` leaves them out and `./dev test` runs them.

use derby_dataset::{BUILT_IN, Dataset, PIXELS, Samples};
use derby_lab::{Work, Workbench};
use derby_protocol::{Device, Event, Record};
use derby_spec::{DataSize, Plan, Spec, Weights};
use derby_training::{Engine, Host, RunState, Step};
use pollster::block_on;
use serde_json::Value;

use crate::adapter::Adapter;
use crate::budget::Budget;
use crate::layout::{DEFAULT_BINDING_BYTES, Layout};
use crate::tiling::{Style, Tiling};
use crate::{Compiling, FreeMemory, GpuEngine};

/// With buffers this small, the conformance cases take the paths of large nets.
const TINY_BYTES: u64 = 4096;

struct Recorder(Record);

impl Host for Recorder {
    fn emit(&mut self, event: Event) {
        self.0.apply(event);
    }

    async fn stopped(&mut self) -> bool {
        false
    }
}

fn read(path: &str) -> Vec<u8> {
    std::fs::read(format!("../../{path}")).unwrap()
}

fn engine<'a>(plan: &'a Plan, data: &'a Dataset, bytes: u64) -> GpuEngine<'a> {
    engine_in(Style::Shared, plan, data, bytes)
}

fn engine_in<'a>(style: Style, plan: &'a Plan, data: &'a Dataset, bytes: u64) -> GpuEngine<'a> {
    let adapter = block_on(Adapter::find(0, style)).unwrap();
    let compiling = block_on(Compiling::with_buffers(plan, Device::default(), adapter, FreeMemory::default(), bytes));
    block_on(compiling.unwrap().load(data)).unwrap()
}

fn layout(plan: &Plan, bytes: u64) -> Layout {
    Layout::new(plan, &plan.spec().graph(), plan.batch_size(), bytes)
}

fn conformance_case(case: &str) -> (Plan, Dataset) {
    let plan =
        Plan::among(Spec::read(read(&format!("tests/conformance/specs/{case}.json"))).unwrap(), BUILT_IN).unwrap();
    if plan.spec().synthetic().is_some() {
        let data = Dataset::synthetic(&plan);
        return (plan, data);
    }
    let [train, test] = [("train", plan.data().train), ("t10k", plan.data().test)].map(|(part, limit)| {
        let file = |kind| read(&format!("assets/mnist/{part}-{kind}-ubyte.gz"));
        Samples::from_idx(&file("images-idx3"), &file("labels-idx1"), limit).unwrap()
    });
    let data = Dataset::for_plan(&plan, train, test).unwrap();
    (plan, data)
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn kernels_that_are_cut_into_many_submissions_give_the_same_bits() {
    for case in ["lenet", "batch-norm-stride-padding", "nested-residual-dropout"] {
        let (plan, data) = conformance_case(case);
        let (mut engine, batch) = (engine(&plan, &data, DEFAULT_BINDING_BYTES), plan.sample_order(0));
        let steps: Vec<_> = (0..2).map(|index| Step::new(index, &batch[..plan.batch_size()], 0.1)).collect();
        let [whole, cut] = [f64::INFINITY, 20_000.0].map(|work| {
            engine.executor.budget = Budget::fixed(work);
            block_on(engine.reset(&Weights::initial(plan.spec()))).unwrap();
            let losses = block_on(engine.train(&steps)).unwrap();
            (losses, block_on(engine.predict(0..8)).unwrap(), block_on(engine.weights()).unwrap().to_bytes())
        });
        assert!(whole == cut && whole.0[0] != whole.0[1], "{case}: {:?} and {:?}", whole.0, cut.0);
    }
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn weights_that_are_copied_within_a_chunk_are_those_of_a_chunk_that_ends_there() {
    for (case, bytes) in [("batch-norm-stride-padding", DEFAULT_BINDING_BYTES), ("short-last-batch", TINY_BYTES)] {
        let (plan, data) = conformance_case(case);
        let (mut engine, batch) = (engine(&plan, &data, bytes), plan.sample_order(0));
        let steps: Vec<_> = (0..4).map(|index| Step::new(index, &batch[..plan.batch_size()], 0.1)).collect();
        let mut one_by_one = |step| (block_on(engine.train(&[step])).unwrap()[0], block_on(engine.weights()).unwrap());
        let (losses, weights): (Vec<_>, Vec<_>) = steps.iter().copied().map(&mut one_by_one).unzip();

        block_on(engine.reset(&Weights::initial(plan.spec()))).unwrap();
        assert!(engine.copy_weights_after(&[1, 3, 4]));
        assert_eq!(block_on(engine.train(&steps)).unwrap(), losses, "{case}");
        let copies = block_on(engine.copied_weights()).unwrap();
        assert!(copies.iter().eq([0, 2, 3].map(|step| &weights[step])) && copies[0] != copies[1], "{case}");
    }
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn slices_streamed_images_and_many_buffers_give_the_oracles_losses() {
    for case in
        ["lenet", "short-last-batch", "residual-blocks", "nested-residual-dropout", "thousand-classes", "crop-pad-flip"]
    {
        let ((plan, data), mut run) = (conformance_case(case), Recorder(Record::default()));
        let layout = layout(&plan, TINY_BYTES);
        assert!(case == "residual-blocks" || 4 * layout.quads < plan.batch_size(), "{case}");
        assert!(!layout.feed.is_resident && (case == "crop-pad-flip" || !layout.has_one_bind_group()), "{case}");
        block_on(derby_training::run(&plan, &data, &mut engine(&plan, &data, TINY_BYTES), &mut run, 0.0));

        let expected: Value =
            serde_json::from_slice(&read(&format!("tests/conformance/expected/{case}.json"))).unwrap();
        let tested = expected["evaluations"].as_array().unwrap().iter().map(|at| &at["loss"]);
        let wanted: Vec<_> =
            expected["losses"].as_array().unwrap().iter().chain(tested).flat_map(Value::as_f64).collect();
        let got: Vec<_> =
            run.0.losses.iter().map(|&loss| loss.into()).chain(run.0.evaluations.iter().map(|at| at.loss)).collect();
        assert_eq!(got.len(), wanted.len(), "{case}: {:?}", run.0.closing);
        assert!(
            got.iter().zip(&wanted).all(|(got, want)| (got - want).abs() <= 2e-4 * want.max(1.0)),
            "{case}: {got:?}"
        );
    }
}

/// No conformance case is large enough for these tiles.
#[test]
#[ignore = "needs a GPU, real or software"]
fn a_software_gpus_tall_tiles_give_the_weights_of_a_real_ones_at_ragged_sizes() {
    let spec = r#"{"data": {"synthetic": {"shape": [3, 20, 20], "classes": 3, "train": 10, "test": 1}},
        "optimizer": {"type": "sgd", "lr": 1}, "batch_size": 10, "epochs": 1, "layers": [
        {"type": "conv2d", "channels": 27, "kernel": 1}, {"type": "batch_norm"}, {"type": "tanh"},
        {"type": "conv2d", "channels": 42, "kernel": 3, "padding": 1}, {"type": "tanh"}, {"type": "avg_pool", "size": 5},
        {"type": "batch_norm"}, {"type": "flatten"}, {"type": "linear", "units": 3}]}"#;
    let plan = Plan::among(Spec::read(spec).unwrap(), BUILT_IN).unwrap();
    assert_eq!(Tiling::new(Style::Direct, 11, 3, 61, 400).height, 4);
    let (data, order) = (Dataset::synthetic(&plan), plan.sample_order(0));
    let [direct, shared] = [Style::Direct, Style::Shared].map(|style| {
        let mut engine = engine_in(style, &plan, &data, DEFAULT_BINDING_BYTES);
        block_on(engine.train(&[Step::new(0, &order, 1.0)])).unwrap();
        block_on(engine.state()).unwrap()
    });
    let distance = |state: &RunState| {
        let differences = state.weights().iter().zip(shared.weights()).map(|(one, other)| (one - other).abs());
        differences.max_by(f32::total_cmp).unwrap()
    };
    assert!(distance(&direct) < 1e-4 && distance(&RunState::initial(&plan.spec().graph())) > 0.1);
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn a_tie_goes_to_the_first_maximum_and_relu_is_flat_at_zero() {
    let spec = r#"{"data": {"mean": 0, "std": 1}, "optimizer": {"type": "sgd", "lr": 1}, "batch_size": 1, "epochs": 1, "layers": [
        {"type": "conv2d", "channels": 1, "kernel": 1}, {"type": "max_pool", "size": 28}, {"type": "relu"},
        {"type": "flatten"}, {"type": "linear", "units": 2}]}"#;
    let plan = Plan::new(Spec::read(spec).unwrap(), DataSize::new(1, 1, 2)).unwrap();
    let mut samples = Samples::default();
    samples.push(&std::array::from_fn::<_, PIXELS, _>(|pixel| if pixel == 0 { 255 } else { 51 }), 0);
    let data = Dataset::for_plan(&plan, samples.clone(), samples).unwrap();
    let mut engine = engine(&plan, &data, DEFAULT_BINDING_BYTES);
    // Every output is the bias, and the logits are (0, 0). So the weight moves by the winning pixel, times the derivative.
    for (bias, moved) in [(1.0, -1.0), (0.0, 0.0)] {
        let mut weights = Weights::initial(plan.spec());
        for (layer, slot, values) in
            [(0, 0, &[0.0][..]), (0, 1, &[bias]), (4, 0, &[-2.0, 0.0]), (4, 1, &[2.0 * bias, 0.0])]
        {
            weights.values_mut(layer, slot).copy_from_slice(values);
        }
        block_on(engine.reset(&weights)).unwrap();
        block_on(engine.train(&[Step::new(0, &[0], 1.0)])).unwrap();
        assert_eq!(block_on(engine.weights()).unwrap().layer(0)[0].values, [moved]);
    }
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn a_state_passes_between_one_bank_and_several() {
    let (plan, data) = conformance_case("residual-blocks");
    let order = plan.sample_order(0);
    let steps = [0, 1].map(|index| Step::new(index, &order[..plan.batch_size()], 0.1));
    let [mut whole, mut split] = [DEFAULT_BINDING_BYTES, TINY_BYTES].map(|bytes| engine(&plan, &data, bytes));
    assert!(whole.executor.layout.banks.len() == 1 && split.executor.layout.banks.len() > 1);
    block_on(whole.train(&steps[..1])).unwrap();
    block_on(split.set_state(&block_on(whole.state()).unwrap())).unwrap();
    let [one, other] = [&mut whole, &mut split]
        .map(|engine| (block_on(engine.train(&steps[1..])).unwrap(), block_on(engine.state()).unwrap()));
    assert!(one == other, "{:?} and {:?}", one.0, other.0);
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn the_labs_product_is_right_in_uneven_bands_in_both_styles() {
    let (side, mut device) = (148, Device::default());
    let [left, right] = [7, 11].map(|period| (0..side * side).map(|at| (at % period) as f32).collect::<Vec<_>>());
    let element = |at: usize| (0..side).map(|k| left[at / side * side + k] * right[k * side + at % side]).sum();
    let product: Vec<f32> = (0..side * side).map(element).collect();
    for software in [false, true] {
        device.software = software;
        let mut bench = block_on(crate::GpuWorkbench::open(&device, 0)).unwrap();
        bench.at_once = 60 * (side * side) as u64;
        block_on(bench.load(side, [left.clone(), right.clone()])).unwrap();
        for (work, expected) in [(Work::Multiply, &product), (Work::Fetch, &left), (Work::RoundTrip, &product)] {
            block_on(bench.time(work, 2)).unwrap();
            assert!(block_on(bench.result()).unwrap() == *expected, "{work:?}, software: {software}");
        }
        for rows in [4, 72, 140] {
            block_on(bench.load(side, [left[8 * side..][..rows * side].into(), right.clone()])).unwrap();
            block_on(bench.time_stages()).unwrap();
            assert!(
                block_on(bench.result()).unwrap() == product[8 * side..][..rows * side],
                "{rows} rows, software: {software}"
            );
        }
    }
}
