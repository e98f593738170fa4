//! The buffers and dispatches of nets that are too large to run in a test. These need no adapter.

use std::collections::{BTreeMap, BTreeSet};

use derby_dataset::BUILT_IN;
use derby_spec::{Plan, Spec, presets};
use serde_json::{Value, json};

use crate::FreeMemory;
use crate::arena::{ALIGNMENT, Place};
use crate::budget::GRID_WIDTH;
use crate::kernels::{self, Kernel, Phase};
use crate::layout::{DEFAULT_BINDING_BYTES, Layout, MOST_BINDINGS};
use crate::memory::{self, Capacity};
use crate::tiling::Style;

const GIB: u64 = 1 << 30;

fn plan(spec: &Value) -> Plan {
    Plan::among(Spec::read(spec.to_string()).unwrap(), BUILT_IN).unwrap()
}

fn preset(name: &str, batch_size: usize) -> Plan {
    let mut spec = presets::named(name).unwrap().spec().to_value();
    spec["batch_size"] = batch_size.into();
    plan(&spec)
}

fn compile(plan: &Plan, style: Style) -> (Layout, Vec<Kernel>) {
    let graph = plan.spec().graph();
    let layout = Layout::new(plan, &graph, plan.batch_size(), DEFAULT_BINDING_BYTES);
    let kernels = kernels::all(&layout, &graph, style);
    (layout, kernels)
}

fn pipelines(kernels: &[Kernel]) -> usize {
    kernels.iter().map(|kernel| (&kernel.wgsl, kernel.entry)).collect::<BTreeSet<_>>().len()
}

fn overlap(one: Place, other: Place) -> bool {
    one.buffer == other.buffer && one.at < other.at + other.size && other.at < one.at + one.size
}

/// Holds every binding and dispatch to WebGPU's rules, and checks that no tensor is overwritten while it is needed.
fn check(layout: &Layout, kernels: &[Kernel]) {
    let most_groups = wgpu::Limits::default().max_compute_workgroups_per_dimension as usize;
    for kernel in kernels {
        assert!(kernel.bindings.len() <= MOST_BINDINGS);
        for (index, &place) in kernel.bindings.iter().enumerate() {
            assert!(place.at.is_multiple_of(ALIGNMENT) && place.at + place.size <= layout.buffers[place.buffer]);
            assert!(!kernel.bindings[..index].iter().any(|&other| overlap(place, other)));
        }
        assert!(kernel.groups.stretches(layout.quads)[1].groups.end.div_ceil(GRID_WIDTH) <= most_groups);
    }
    let mut lifetimes = BTreeMap::new();
    for (index, pass) in layout.passes.iter().enumerate() {
        for &(_, tensor) in &pass.operands {
            lifetimes.entry(tensor).or_insert((index, index, layout.place(tensor))).1 = index;
        }
    }
    for (one, &(first, last, place)) in &lifetimes {
        for (other, &(other_first, other_last, other_place)) in lifetimes.range(..one) {
            let coexist = first <= other_last && other_first <= last;
            assert!(!coexist || !overlap(place, other_place), "{one:?} and {other:?}");
        }
    }
}

#[test]
fn a_small_net_has_one_bind_group_and_keeps_its_set_on_the_device() {
    let (layout, kernels) = compile(&preset("lenet", 64), Style::Shared);
    check(&layout, &kernels);
    assert!(layout.has_one_bind_group() && layout.feed.is_resident);
    assert_eq!(kernels.len(), 15);
}

#[test]
fn batch_norm_is_one_kernel_each_way_where_a_workgroup_has_a_whole_channel() {
    let mut resnet18 = preset("resnet18", 8).spec().to_value();
    resnet18["data"]["synthetic"]["shape"] = json!([3, 64, 64]);
    for (plan, dispatches) in [(preset("cifar-sprint", 64), 40), (plan(&resnet18), 115)] {
        let (layout, kernels) = compile(&plan, Style::Direct);
        check(&layout, &kernels);
        assert_eq!(kernels.len(), dispatches);
    }
}

#[test]
fn a_large_batch_stays_within_the_default_limits() {
    let (layout, kernels) = compile(&preset("pytorch-cnn", 4096), Style::Shared);
    check(&layout, &kernels);
    assert!(layout.largest_bytes() <= DEFAULT_BINDING_BYTES);
}

#[test]
fn a_kernels_work_is_no_less_than_its_arithmetic() {
    let plan = preset("pytorch-cnn", 64);
    let (_, kernels) = compile(&plan, Style::Shared);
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
fn resnet50_fits_default_bindings_at_a_batch_of_32_and_a_large_card_at_256() {
    for (batch_size, binding, memory) in [(32, DEFAULT_BINDING_BYTES, 4 * GIB), (256, GIB, 24 * GIB)] {
        for style in [Style::Direct, Style::Shared] {
            let (layout, kernels) = compile(&preset("resnet50", batch_size), style);
            check(&layout, &kernels);
            assert!(layout.largest_bytes() <= binding && layout.total_bytes() <= memory, "{:?}", layout.buffers);
            assert!(2 * pipelines(&kernels) < kernels.len());
            assert!(kernels.iter().all(|kernel| kernel.iterations < 20_000));
        }
    }
}

#[test]
fn a_thousand_layers_need_few_pipelines() {
    let block = json!({"type": "residual", "layers": [{"type": "linear", "units": 4}, {"type": "tanh"}]});
    let layers = [vec![json!({"type": "flatten"})], vec![block; 341]].concat();
    let data = json!({"synthetic": {"shape": [1, 2, 2], "classes": 4, "train": 8, "test": 8}});
    let spec =
        json!({"data": data, "layers": layers, "optimizer": {"type": "sgd", "lr": 0.1}, "batch_size": 8, "epochs": 1});
    let (layout, kernels) = compile(&plan(&spec), Style::Shared);
    check(&layout, &kernels);
    assert!(pipelines(&kernels) <= 12, "{}", pipelines(&kernels));
}

#[test]
fn a_refusal_names_the_tighter_limit_and_a_batch_that_fits() {
    let refusal = |batch_size, shares_host_memory, free| {
        let plan = preset("resnet50", batch_size);
        let capacity = Capacity { binding: DEFAULT_BINDING_BYTES, shares_host_memory };
        let checked = memory::check(&plan, &plan.spec().graph(), DEFAULT_BINDING_BYTES, capacity, free);
        checked.err().map(|error| error.to_string())
    };
    let small_card = FreeMemory { host: Some(64 * GIB), card: Some(2 * GIB) };
    let small_host = FreeMemory { host: Some(2 * GIB), card: None };
    for (shares_host_memory, free, wanted) in [
        (false, small_card, "The GPU has room for 2.0 GiB."),
        (true, small_host, "This machine, whose memory the GPU uses, has room for 2.0 GiB."),
        (true, small_card, "A batch of 64 needs 196 MiB of memory. One buffer has room for 128 MiB."),
        (false, small_host, "Use a `batch_size` of 40 or less"),
    ] {
        let message = refusal(64, shares_host_memory, free).unwrap();
        assert!(message.contains(wanted), "{message}");
        let (_, rest) = message.split_once("`batch_size` of ").unwrap();
        let largest: usize = rest.split(' ').next().unwrap().parse().unwrap();
        assert_eq!(refusal(largest, shares_host_memory, free), None);
        assert!(refusal(largest + 1, shares_host_memory, free).is_some());
    }
}
