//! Stepping, pausing and stopping.

use std::time::{Duration, Instant};

use derby_protocol::{EventKind, Record};
use derby_training::Order;
use fearless_simd::Level;

use super::{engine, prepare, read, train};

fn run(decide: impl FnMut(&Record) -> Order) -> Record {
    let (plan, data) = prepare(read("tests/conformance/specs/batch-norm-stride-padding.json"));
    train(&plan, &data, engine(&plan, &data, Level::new(), 2), decide)
}

#[test]
fn the_size_of_chunks_changes_no_result() {
    let (stepped, free) = (run(|_| Order::Step), run(|_| Order::Continue));
    assert_eq!(stepped.clock.len(), 20);
    assert_eq!(stepped.losses, free.losses);
    assert_eq!(stepped.evaluations[1].loss, free.evaluations[1].loss);
}

#[test]
fn a_stop_is_taken_between_chunks_and_in_an_evaluation() {
    for steps in [3, 10] {
        let stopped = run(|record| if record.losses.len() == steps { Order::Stop } else { Order::Step });
        assert!(matches!(&stopped.closing, Some(EventKind::Cancelled(notice)) if notice.step == Some(steps)));
        assert_eq!((stopped.losses.len(), stopped.evaluations.len()), (steps, 0));
    }
}

#[test]
fn a_pause_is_not_on_the_clock() {
    let (began, mut paused) = (Instant::now(), Duration::ZERO);
    let record = run(|_| {
        let pause = Instant::now();
        std::thread::sleep(Duration::from_millis(10));
        paused += pause.elapsed();
        Order::Step
    });
    assert!(record.seconds() + paused.as_secs_f64() <= began.elapsed().as_secs_f64());
}
