//! The engine under the real training loop, on real MNIST.

mod arithmetic;
mod conformance;
mod edges;
mod many_threads;
mod methods;
mod orders;
mod replicas;
mod snapshots;
mod sparse_input;
mod workbench;

use derby_dataset::{BUILT_IN, Dataset, Samples};
use derby_protocol::{Device, Event, Record};
use derby_spec::{Plan, Spec};
use derby_training::{Engine, Host, Order};
use fearless_simd::Level;

use crate::CpuEngine;
use crate::method::Method;

fn read(path: &str) -> Vec<u8> {
    std::fs::read(format!("../../{path}")).unwrap()
}

fn prepare(spec: impl AsRef<[u8]>) -> (Plan, Dataset) {
    let plan = Plan::among(Spec::read(spec).unwrap(), BUILT_IN).unwrap();
    if plan.spec().synthetic().is_some() {
        let data = Dataset::synthetic(&plan);
        return (plan, data);
    }
    let part = |name: &str, limit| {
        let [images, labels] =
            ["images-idx3", "labels-idx1"].map(|kind| read(&format!("assets/mnist/{name}-{kind}-ubyte.gz")));
        Samples::from_idx(&images, &labels, limit).unwrap()
    };
    let data = Dataset::for_plan(&plan, part("train", plan.data().train), part("t10k", plan.data().test)).unwrap();
    (plan, data)
}

/// With this many workers if there are tiles for them, however small the net.
fn engine<'a>(plan: &'a Plan, data: &'a Dataset, level: Level, workers: usize) -> CpuEngine<'a> {
    CpuEngine::with(Method::of(&plan.spec().graph()), level, plan, data, Device::default(), workers).unwrap()
}

/// Gives the loop whatever order `decide` picks from the run so far.
struct Script<F> {
    record: Record,
    decide: F,
}

impl<F: FnMut(&Record) -> Order> Host for Script<F> {
    fn emit(&mut self, event: Event) {
        assert_eq!((event.seq, &self.record.closing), (self.record.next_seq, &None));
        self.record.apply(event);
    }

    async fn stopped(&mut self) -> bool {
        self.order().await == Order::Stop
    }

    async fn order(&mut self) -> Order {
        (self.decide)(&self.record)
    }
}

fn train(plan: &Plan, data: &Dataset, mut engine: impl Engine, decide: impl FnMut(&Record) -> Order) -> Record {
    let mut script = Script { record: Record::default(), decide };
    pollster::block_on(derby_training::run(plan, data, &mut engine, &mut script, 0.0));
    script.record
}
