//! A user's own workbench, measured by the real lab.

use derby_lab::{Work, Workbench, measure};
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::{Device, EventKind, Record};
use derby_training::EngineError;

/// A workbench with only the methods that release 1 requires. It reports one second for each repeat.
#[derive(Default)]
struct Schoolbook {
    side: usize,
    matrices: [Vec<f32>; 2],
    result: Vec<f32>,
}

impl Workbench for Schoolbook {
    fn is_host(&self) -> bool {
        true
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        self.side = side;
        self.matrices = matrices;
        Ok(())
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let side = self.side;
        let [left, right] = &self.matrices;
        let product = |at: usize| (0..side).map(|k| left[at / side * side + k] * right[k * side + at % side]).sum();
        self.result = match work {
            Work::Send | Work::Fetch => left.clone(),
            Work::Multiply | Work::RoundTrip => (0..side * side).map(product).collect(),
        };
        Ok(Some(repeats as f64))
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        Ok(self.result.clone())
    }
}

#[test]
fn the_lab_measures_a_users_workbench() {
    let mut experiment = Experiment::new(Topic::Matmul, None);
    // With no time to spend, the lab measures only the smallest size.
    experiment.seconds = 0;
    let mut record = Record::default();
    let closing = pollster::block_on(measure(
        &experiment,
        Device::new("own", "A user's device", "schoolbook"),
        async || Ok(Schoolbook::default()),
        async |_, _| Err(EngineError::new("This experiment trains nothing.")),
        |event| record.apply(event),
    ));
    assert!(matches!(closing, EventKind::Finished(_)), "{closing:?}");
    let points: Vec<_> = record.measurements.iter().map(|point| (point.size, point.gflops)).collect();
    assert_eq!(points, [(16, Some(2.0 * 16.0 * 16.0 * 16.0 / 1e9))]);
}
