//! A step allocates nothing. The allocator is the whole process's, so this test has one to itself.
#![expect(unsafe_code, reason = "an allocator can only be written in unsafe code")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};

use derby_dataset::{Dataset, PIXELS, Samples};
use derby_engine_cpu::CpuEngine;
use derby_protocol::Device;
use derby_spec::{DataSize, Plan, Spec};
use derby_training::{Engine, Step};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes straight to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Several tiles at any vector width, so that a second thread has work.
const BATCH: usize = 64;

#[test]
fn a_step_allocates_nothing() {
    for (plan, data) in [tiled(), channels_last()] {
        check(&plan, &data);
    }
}

fn channels_last() -> (Plan, Dataset) {
    let spec = include_str!("../../../tests/formats/spec-v2.json").replace("\"batch_size\": 16", "\"batch_size\": 64");
    // Wide enough that a second thread pays.
    let spec = spec.replace("\"channels\": 6", "\"channels\": 32");
    let plan = Plan::among(Spec::read(spec.replace("\"train\": 40", "\"train\": 64")).unwrap(), &[]).unwrap();
    let data = Dataset::synthetic(&plan);
    (plan, data)
}

fn tiled() -> (Plan, Dataset) {
    let every_layer =
        include_str!("../../../tests/formats/spec-v1.json").replace("\"channels\": 3", "\"channels\": 64");
    let mut every_layer: serde_json::Value = serde_json::from_str(&every_layer).unwrap();
    every_layer["batch_size"] = BATCH.into();
    every_layer["data"]["train_limit"] = BATCH.into();
    let plan = Plan::new(Spec::read(every_layer.to_string()).unwrap(), DataSize::new(BATCH, BATCH, 10)).unwrap();
    let mut samples = Samples::default();
    (0..BATCH as u8).for_each(|i| samples.push(&[i * 3; PIXELS], i % 10));
    let data = Dataset::for_plan(&plan, samples.clone(), samples).unwrap();
    (plan, data)
}

fn check(plan: &Plan, data: &Dataset) {
    let batch: Vec<u32> = (0..BATCH as u32).collect();
    let steps: Vec<_> = (0..50).map(|index| Step::new(index, &batch, 0.01)).collect();
    for threads in [1, 2] {
        let mut engine = CpuEngine::new(plan, data, Device::default(), threads.try_into().unwrap()).unwrap();
        assert!(engine.device().detail.contains(&format!(" {threads} thread")), "{}", engine.device().detail);
        // Threads allocate as they start, and so does the test harness, so the quietest chunk counts.
        let mut allocations = |chunk: &[Step]| {
            let counts = (0..3).map(|_| {
                let before = ALLOCATIONS.load(Ordering::Relaxed);
                // An executor would allocate a waker.
                let done = pin!(engine.train(chunk)).poll(&mut Context::from_waker(Waker::noop()));
                assert!(matches!(done, Poll::Ready(Ok(_))));
                ALLOCATIONS.load(Ordering::Relaxed) - before
            });
            counts.min()
        };
        // A chunk itself allocates its list of losses.
        assert_eq!(allocations(&steps), allocations(&steps[..1]), "with {threads} threads");
    }
}
