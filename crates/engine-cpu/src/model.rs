//! The net's numbers, in the program's layout.

use derby_spec::{BATCH_NORM_MOMENTUM, Weights};
use derby_training::EngineError;

use crate::buffer::Buffer;
use crate::kernels::norm::{Figures, Moments};
use crate::program::{Node, Operation, Program, Task};
use crate::worker::Worker;

pub(crate) struct Model {
    pub parameters: Buffer,
    /// For each batch-norm channel: what normalises it now.
    pub figures: Vec<Figures>,
    /// For each batch-norm channel: mean and variance.
    running: Vec<[f32; 2]>,
}

impl Model {
    pub(crate) fn new(program: &Program) -> Result<Self, EngineError> {
        Ok(Self {
            parameters: Buffer::new(program.parameter_count() as u64)?,
            figures: vec![Figures::default(); program.norm_channels],
            running: vec![[0.0; 2]; program.norm_channels],
        })
    }

    pub(crate) fn import(&mut self, program: &Program, weights: &Weights) {
        for node in trained_nodes(program) {
            let (tensors, fan_in) = (weights.layer(node.layer), node.row_length - 1);
            for (channel, row) in self.parameters[node.parameters.clone()].chunks_exact_mut(node.row_length).enumerate()
            {
                row[..fan_in].copy_from_slice(&tensors[0].values[channel * fan_in..][..fan_in]);
                row[fan_in] = tensors[1].values[channel];
                if let Operation::Norm(_, channels) = &node.operation {
                    self.running[channels.start + channel] = [tensors[2].values[channel], tensors[3].values[channel]];
                }
            }
        }
    }

    pub(crate) fn export(&self, program: &Program, weights: &mut Weights) {
        for node in trained_nodes(program) {
            let fan_in = node.row_length - 1;
            for (channel, row) in self.parameters[node.parameters.clone()].chunks_exact(node.row_length).enumerate() {
                weights.values_mut(node.layer, 0)[channel * fan_in..][..fan_in].copy_from_slice(&row[..fan_in]);
                weights.values_mut(node.layer, 1)[channel] = row[fan_in];
                if let Operation::Norm(_, channels) = &node.operation {
                    let [mean, variance] = self.running[channels.start + channel];
                    weights.values_mut(node.layer, 2)[channel] = mean;
                    weights.values_mut(node.layer, 3)[channel] = variance;
                }
            }
        }
    }

    pub(crate) fn use_running_figures(&mut self) {
        for (figures, &[mean, variance]) in self.figures.iter_mut().zip(&self.running) {
            *figures = Figures::new(mean.into(), variance.into());
        }
    }

    /// If `task`, the last of a stage, left sums for a batch norm, combines them over the whole batch.
    pub(crate) fn combine(&mut self, program: &Program, task: Task, workers: &[Worker], batch: usize) {
        let (Task::Measure(index) | Task::ParameterGradient(index)) = task else { return };
        let node = &program.nodes[index];
        let Operation::Norm(norm, channels) = &node.operation else { return };
        for (offset, channel) in channels.clone().enumerate() {
            if let Task::Measure(_) = task {
                let all = workers.iter().fold(Moments::default(), |all, worker| all.merge(worker.moments[channel]));
                self.figures[channel] = Figures::new(all.mean, all.spread / all.count);
                for (running, now) in self.running[channel].iter_mut().zip([all.mean, all.spread / (all.count - 1.0)]) {
                    *running += (BATCH_NORM_MOMENTUM * (now - f64::from(*running))) as f32;
                }
            } else {
                let total = |at: usize| {
                    workers.iter().map(|worker| worker.sums[node.sums.start + 2 * offset + at]).sum::<f32>()
                };
                self.figures[channel].gradient_means = [0, 1].map(|at| total(at) / (batch * norm.shape.area()) as f32);
            }
        }
    }
}

fn trained_nodes(program: &Program) -> impl Iterator<Item = &Node> {
    program.nodes.iter().filter(|node| !node.parameters.is_empty())
}
