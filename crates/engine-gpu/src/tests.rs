//! What the binary cannot be asked for: the style of a real GPU on a software one, tiny bindings and tiny submissions.
//!
//! These need an adapter, so plain `cargo test` leaves them out and `./dev test` runs them.

use derby_dataset::{BUILT_IN, Dataset, PIXELS, Samples};
use derby_lab::{Work, Workbench};
use derby_protocol::{Device, Event, Record};
use derby_spec::{DataSize, Plan, Spec, Weights};
use derby_training::{Engine, Host, Step};
use pollster::block_on;
use serde_json::Value;

use crate::budget::Budget;
use crate::kernels::{self, Phase};
use crate::layout::{DEFAULT_BINDING_BYTES, Layout};
use crate::tiling::Style;
use crate::{Compiling, GpuEngine};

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

fn engine<'a>(plan: &'a Plan, data: &'a Dataset, bytes: usize) -> GpuEngine<'a> {
    let compiling = block_on(Compiling::within(plan, Device::default(), 0, Style::Shared, [bytes; 2])).unwrap();
    block_on(compiling.load(data)).unwrap()
}

fn layout(plan: &Plan, bytes: usize) -> Layout {
    Layout::new(plan, &plan.spec().graph(), bytes)
}

fn conformance_case(case: &str) -> (Plan, Dataset) {
    let plan =
        Plan::among(Spec::read(read(&format!("tests/conformance/specs/{case}.json"))).unwrap(), BUILT_IN).unwrap();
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
    for case in ["lenet", "batch-norm-stride-padding"] {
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
fn a_kernels_work_is_no_less_than_its_arithmetic() {
    let plan = Plan::among(derby_spec::presets::find("pytorch-cnn").unwrap().spec(), BUILT_IN).unwrap();
    let kernels = kernels::all(&layout(&plan, DEFAULT_BINDING_BYTES), plan.spec().graph().optimizer(), Style::Shared);
    let work_in = |phase| -> f64 {
        let stretches =
            kernels.iter().filter(|kernel| kernel.phase == phase).flat_map(|kernel| kernel.groups.stretches(8));
        stretches.map(|stretch| stretch.groups.len() as f64 * stretch.work_each).sum()
    };
    let flops = 32.0 * plan.spec().flops() as f64;
    assert!((flops..2.0 * flops).contains(&work_in(Phase::Forward)));
    assert!((1.9 * flops..4.0 * flops).contains(&work_in(Phase::Training)));
}

#[test]
#[ignore = "needs a GPU, real or software"]
fn slices_and_streamed_images_give_the_oracles_losses() {
    for case in ["lenet", "short-last-batch", "batch-norm-stride-padding"] {
        let ((plan, data), mut run) = (conformance_case(case), Recorder(Record::default()));
        assert!(case.starts_with("batch-norm") || 4 * layout(&plan, 8192).quads < plan.batch_size());
        block_on(derby_training::run(&plan, &data, &mut engine(&plan, &data, 8192), &mut run, 0.0));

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
fn a_large_batch_stays_within_the_default_limits() {
    let mut spec = derby_spec::presets::find("pytorch-cnn").unwrap().spec().to_value();
    spec["batch_size"] = 4096.into();
    let plan = Plan::among(Spec::read(spec.to_string()).unwrap(), BUILT_IN).unwrap();
    assert!(layout(&plan, DEFAULT_BINDING_BYTES).largest_bytes() <= DEFAULT_BINDING_BYTES as u64);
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
    }
}
