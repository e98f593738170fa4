//! What the engine would do with more cores than a test has.

use derby_spec::{Plan, presets};
use derby_training::{Batches, Epoch};
use fearless_simd::Level;
use serde_json::json;

use super::prepare;
use crate::method::Method;
use crate::{CpuEngine, channels_last};

fn plan(preset: &str) -> Plan {
    Plan::among(presets::named(preset).unwrap().spec(), derby_dataset::BUILT_IN).unwrap()
}

/// Returns the busiest thread's multiply-adds, summed over the phases of a step, as a multiple of an even share.
fn imbalance(preset: &str, threads: usize) -> f64 {
    let mut spec = presets::named(preset).unwrap().spec().to_value();
    spec["data"]["synthetic"]["train"] = json!(32);
    let (plan, data) = prepare(spec.to_string());
    assert_eq!(plan.batch_size(), 32);
    let (graph, epoch) = (plan.spec().graph(), Epoch::new(&plan, 0));
    let step = epoch.steps().next().unwrap();
    let mut trainer = channels_last::Trainer::new(Level::new(), &graph, 32, threads).unwrap();
    let schedule = trainer.schedule(&graph, Batches::new(&plan, &data).training(&step), &step);
    let busiest = |tasks: &Vec<u64>| {
        let mut loads = vec![0; threads];
        tasks.iter().for_each(|task| *loads.iter_mut().min().unwrap() += task);
        loads.into_iter().max().unwrap()
    };
    let total: u64 = schedule.iter().flatten().sum();
    schedule.iter().map(busiest).sum::<u64>() as f64 * threads as f64 / total as f64
}

#[test]
#[ignore = "it takes a whole step of each on one thread"]
fn both_resnets_keep_64_threads_busy() {
    for preset in ["resnet18", "resnet50"] {
        let imbalance = imbalance(preset, 64);
        println!("{preset}: {imbalance:.3}");
        assert!((1.0..=1.25).contains(&imbalance), "{preset}: {imbalance}");
    }
}

#[test]
fn a_thread_adds_only_its_scratch_memory() {
    let [few, many] =
        [2, 64].map(|threads| CpuEngine::memory_needed(&plan("resnet50"), threads.try_into().unwrap())(32));
    // One copy of the gradient is 102 MB.
    assert!((many - few) / 62 < 4_000_000, "{few} and {many}");
}

#[test]
fn only_the_threads_that_pay_are_used() {
    for (preset, threads, expected) in [
        ("resnet50", 128, (Method::ChannelsLast, 128)),
        ("softmax", 64, (Method::Tiled, 1)),
        ("lenet", 2, (Method::Tiled, 2)),
        // Its batch has eight tiles.
        ("pytorch-cnn", 16, (Method::Tiled, 16)),
        ("pytorch-cnn", 64, (Method::ChannelsLast, 64)),
    ] {
        assert_eq!(Method::with_threads(&plan(preset), 8, threads.try_into().unwrap()), expected, "{preset}");
    }
}
