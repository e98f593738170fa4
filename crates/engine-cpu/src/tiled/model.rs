//! The net's numbers, in the program's layout.

use derby_graph::{BATCH_NORM_MOMENTUM, Tensor};
use derby_training::EngineError;

use super::instruction::Kernel;
use super::program::Program;
use crate::buffer::Buffer;
use crate::kernels::norm::{Moments, Statistics};

pub(crate) struct Model {
    pub parameters: Buffer,
    /// For each batch-norm channel: what normalises it now.
    pub statistics: Vec<Statistics>,
    /// For each batch-norm channel: mean and variance.
    running: Vec<[f32; 2]>,
}

impl Model {
    /// `weights` is a run's list of weights.
    pub(crate) fn new(program: &Program, weights: &[f32]) -> Result<Self, EngineError> {
        let mut model = Self::blank(program)?;
        model.import(program, weights);
        Ok(model)
    }

    pub(crate) fn blank(program: &Program) -> Result<Self, EngineError> {
        Ok(Self {
            parameters: Buffer::new(program.parameter_count() as u64)?,
            statistics: vec![Statistics::default(); program.norm_channels],
            running: vec![[0.0; 2]; program.norm_channels],
        })
    }

    pub(crate) fn import(&mut self, program: &Program, weights: &[f32]) {
        program.pack(weights, &mut self.parameters);
        for (channel, places) in running_places(program) {
            self.running[channel] = places.map(|place| weights[place]);
        }
    }

    /// Takes the weights of another model of the same program.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.parameters.copy_from_slice(&other.parameters);
        self.running.copy_from_slice(&other.running);
    }

    pub(crate) fn export(&self, program: &Program, weights: &mut [f32]) {
        program.unpack(&self.parameters, weights);
        for (channel, [mean, variance]) in running_places(program) {
            [weights[mean], weights[variance]] = self.running[channel];
        }
    }

    pub(crate) fn use_running_statistics(&mut self) {
        for (statistics, &[mean, variance]) in self.statistics.iter_mut().zip(&self.running) {
            *statistics = Statistics::new(mean.into(), variance.into());
        }
    }

    /// Normalises a batch-norm channel by the whole batch's moments from now on, and moves its running statistics.
    pub(crate) fn observe(&mut self, channel: usize, batch: Moments) {
        self.statistics[channel] = Statistics::new(batch.mean, batch.spread / batch.count);
        for (running, now) in self.running[channel].iter_mut().zip([batch.mean, batch.spread / (batch.count - 1.0)]) {
            *running += (BATCH_NORM_MOMENTUM * (now - f64::from(*running))) as f32;
        }
    }
}

/// Lists each batch-norm channel with the places of its running mean and variance in a run's weights.
fn running_places(program: &Program) -> impl Iterator<Item = (usize, [usize; 2])> {
    let norms = program.instructions.iter().filter_map(|instruction| {
        let Kernel::Norm(_, channels) = &instruction.kernel else { return None };
        Some((channels, instruction.tensors.as_ref()?.running.as_ref()?))
    });
    norms.flat_map(|(channels, running)| {
        let places = move |offset: usize| running.each_ref().map(|tensor: &Tensor| tensor.place.start + offset);
        channels.clone().enumerate().map(move |(offset, channel)| (channel, places(offset)))
    })
}
