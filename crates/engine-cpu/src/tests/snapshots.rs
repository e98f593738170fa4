//! Snapshots that are copied aside within a chunk.

use std::time::{Duration, Instant};

use derby_protocol::event::Snapshot;
use derby_protocol::{Event, Record};
use derby_training::{Engine, Epoch, Host, Order};
use fearless_simd::Level;

use super::{engine, prepare, read};

/// Keeps snapshots, slowly.
struct Keeper {
    order: Order,
    record: Record,
    weights: Vec<u8>,
    storing: Duration,
}

impl Host for Keeper {
    fn emit(&mut self, event: Event) {
        self.record.apply(event);
    }

    async fn stopped(&mut self) -> bool {
        false
    }

    async fn order(&mut self) -> Order {
        self.order
    }

    fn snapshot_period(&self) -> Option<f64> {
        Some(0.0)
    }

    fn store_snapshots(&mut self, _: &mut [Snapshot], weights: Vec<u8>) {
        let began = Instant::now();
        self.weights.extend(weights);
        std::thread::sleep(Duration::from_millis(10));
        self.storing += began.elapsed();
    }
}

#[test]
fn copies_are_the_weights_at_their_steps_and_storing_them_is_not_on_the_clock() {
    let (plan, data) = prepare(read("tests/conformance/specs/batch-norm-stride-padding.json"));
    let copies = |workers| engine(&plan, &data, Level::new(), workers).copy_weights_after(&[1]);
    assert_eq!([1, 2].map(copies), [false, true]);
    let [free, stepped] = [Order::Continue, Order::Step].map(|order| {
        let mut keeper = Keeper { order, record: Record::default(), weights: Vec::new(), storing: Duration::ZERO };
        let mut engine = engine(&plan, &data, Level::new(), 2);
        let began = Instant::now();
        pollster::block_on(derby_training::run(&plan, &data, &mut engine, &mut keeper, 0.0));
        assert!(keeper.record.seconds() + keeper.storing.as_secs_f64() <= began.elapsed().as_secs_f64());
        keeper
    });
    assert_eq!(free.weights.len(), 19 * 4 * plan.spec().graph().weight_count());
    assert!(free.weights == stepped.weights && free.record.losses == stepped.record.losses);

    // A single step is copied too, so the last word is that of an engine that was asked for no copy.
    let mut plain = engine(&plan, &data, Level::new(), 2);
    let epoch = Epoch::new(&plan, 0);
    pollster::block_on(plain.train(&epoch.steps().take(3).collect::<Vec<_>>())).unwrap();
    let third = pollster::block_on(plain.weights()).unwrap().to_bytes();
    assert!(free.weights.chunks(third.len()).nth(2) == Some(&third));
}
