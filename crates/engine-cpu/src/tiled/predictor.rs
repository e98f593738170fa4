use derby_graph::Graph;
use derby_training::{Batch, EngineError};
use fearless_simd::{Level, dispatch};

use super::model::Model;
use super::program::{Fusion, Program};
use super::schedule::Task;
use super::worker::{Pass, Worker};
use crate::kernels::lanes;

/// A chain in evaluation mode, on one thread.
pub(crate) struct Predictor {
    level: Level,
    /// The spec's layer of each operation.
    layers: Vec<usize>,
    program: Program,
    model: Model,
    worker: Worker,
}

impl Predictor {
    pub(crate) fn new(level: Level, graph: &Graph, weights: &[f32]) -> Result<Self, EngineError> {
        let program = Program::new(graph, dispatch!(level, simd => lanes(simd)), 2, Fusion::Off);
        let mut model = Model::new(&program, weights)?;
        model.use_running_statistics();
        let layers = graph.operations().iter().map(|operation| operation.layer).collect();
        Ok(Self { level, layers, model, worker: Worker::new(&program)?, program })
    }

    /// Returns the samples' logits, as `[sample, class]`.
    pub(crate) fn logits(&mut self, batch: Batch) -> Vec<f32> {
        let Self { level, program, model, worker, .. } = self;
        let mut logits = vec![0.0; batch.size() * program.classes];
        worker.share = 0..batch.size();
        worker.run(&Pass { level: *level, program, model, batch, step: None }, &program.prediction, &mut logits);
        logits
    }

    /// Returns each layer's output for a batch's first sample.
    pub(crate) fn trace(&mut self, batch: Batch) -> Vec<Vec<f32>> {
        let Self { level, layers, program, model, worker } = self;
        let pass = Pass { level: *level, program, model, batch, step: None };
        worker.share = 0..1;
        worker.run(&pass, &[Task::Gather], &mut []);
        let mut instructions = program.instructions.iter().enumerate().peekable();
        let mut buffer = 0;
        let output = |&layer: &usize| {
            while let Some((index, instruction)) = instructions.next_if(|(_, next)| next.layer == layer) {
                worker.run(&pass, &[Task::Forward(index)], &mut []);
                buffer = instruction.output;
            }
            worker.first_sample(program, buffer)
        };
        layers.iter().map(output).collect()
    }
}
