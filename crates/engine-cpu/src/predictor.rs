use derby_dataset::{PIXELS, Samples};
use derby_spec::{Plan, Weights};
use derby_training::EngineError;
use fearless_simd::{Level, dispatch};

use crate::kernels::lanes;
use crate::model::Model;
use crate::program::{Fusion, Program, Task};
use crate::worker::{Pass, Worker};

/// A trained net in evaluation mode, on one thread, for looking inside.
pub struct Predictor {
    level: Level,
    layers: usize,
    program: Program,
    model: Model,
    worker: Worker,
}

impl Predictor {
    pub fn new(plan: &Plan, weights: &Weights) -> Result<Self, EngineError> {
        let level = Level::new();
        let program = Program::new(plan, dispatch!(level, simd => lanes(simd)), 2, Fusion::Off)?;
        let mut model = Model::new(&program)?;
        model.import(&program, weights);
        model.use_running_figures();
        Ok(Self { level, layers: plan.spec().layers().len(), model, worker: Worker::new(&program)?, program })
    }

    /// As `[sample, class]`.
    pub fn logits(&mut self, data: &Samples) -> Vec<f32> {
        let Self { level, program, model, worker, .. } = self;
        let (batch, mut logits) = ((0..data.len() as u32).collect::<Vec<_>>(), vec![0.0; data.len() * program.classes]);
        worker.share = 0..batch.len();
        worker.run(
            &Pass { level: *level, program, model, data, batch: &batch, step: None },
            &program.prediction,
            &mut logits,
        );
        logits
    }

    /// Each layer's output for one image, as `[channel, row, column]`. The last is the logits.
    pub fn trace(&mut self, image: &[u8; PIXELS]) -> Vec<Vec<f32>> {
        let (Self { level, layers, program, model, worker }, mut data) = (self, Samples::default());
        data.push(image, 0);
        let pass = Pass { level: *level, program, model, data: &data, batch: &[0], step: None };
        worker.share = 0..1;
        worker.run(&pass, &[Task::Gather], &mut []);
        let (mut nodes, mut buffer) = (program.nodes.iter().enumerate().peekable(), 0);
        let output = |layer: usize| {
            while let Some((index, node)) = nodes.next_if(|(_, node)| node.layer == layer) {
                worker.run(&pass, &[Task::Forward(index)], &mut []);
                buffer = node.output;
            }
            worker.first_sample(program, buffer)
        };
        (0..*layers).map(output).collect()
    }
}
