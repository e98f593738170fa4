use derby_dataset::{PIXELS, Samples};
use derby_spec::{Plan, Weights};
use derby_training::{Batch, EngineError, RunState};
use fearless_simd::{Level, dispatch};

use crate::kernels::lanes;
use crate::model::Model;
use crate::program::{Fusion, Program};
use crate::schedule::Task;
use crate::worker::{Pass, Worker};

/// A `Predictor` runs a trained net in evaluation mode on one thread, and can show each layer's output.
pub struct Predictor {
    level: Level,
    /// The spec's layer of each operation.
    layers: Vec<usize>,
    program: Program,
    model: Model,
    worker: Worker,
}

impl Predictor {
    pub fn new(plan: &Plan, weights: &Weights) -> Result<Self, EngineError> {
        let level = Level::new();
        let graph = plan.spec().graph();
        let state = RunState::from(weights);
        state.check(&graph)?;
        let program = Program::new(&graph, dispatch!(level, simd => lanes(simd)), 2, Fusion::Off);
        let mut model = Model::new(&program, state.weights())?;
        model.use_running_statistics();
        let layers = graph.operations().iter().map(|operation| operation.layer).collect();
        Ok(Self { level, layers, model, worker: Worker::new(&program)?, program })
    }

    /// Returns the samples' logits, as `[sample, class]`.
    pub fn logits(&mut self, data: &Samples) -> Vec<f32> {
        let Self { level, program, model, worker, .. } = self;
        let mut logits = vec![0.0; data.len() * program.classes];
        worker.share = 0..data.len();
        worker.run(
            &Pass { level: *level, program, model, batch: Batch::of(data), step: None },
            &program.prediction,
            &mut logits,
        );
        logits
    }

    /// Returns each layer's output for one image, as `[channel, row, column]`. The last is the logits.
    pub fn trace(&mut self, image: &[u8; PIXELS]) -> Vec<Vec<f32>> {
        let Self { level, layers, program, model, worker } = self;
        let mut data = Samples::default();
        data.push(image, 0);
        let pass = Pass { level: *level, program, model, batch: Batch::of(&data), step: None };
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
