use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::Dataset;
use derby_protocol::Device;
use derby_spec::{Plan, Weights};
use derby_training::{Batch, Batches, Engine, EngineError, RunState, Step, weights_of};

use super::order;
use super::replica::Replica;
use crate::engine::CpuEngine;
use crate::group::Link;

/// This engine trains one plan together with followers that it reaches only by messages. Each runs [`follow`](crate::follow).
#[doc(hidden)]
pub struct Leader<'a, L> {
    plan: &'a Plan,
    batches: Batches<'a>,
    device: Device,
    steps_done: usize,
    replica: Replica<L>,
}

impl<'a, L: Link> Leader<'a, L> {
    /// Builds the engine. It refuses what one worker would, so that a spec's fate does not depend on the cores.
    pub fn new(plan: &'a Plan, data: &'a Dataset, device: Device, link: L) -> Result<Self, EngineError> {
        CpuEngine::check_memory(plan, NonZeroUsize::MIN)?;
        Ok(Self::with(plan, data, device, Replica::new(plan, link)?))
    }

    pub(crate) fn with(plan: &'a Plan, data: &'a Dataset, device: Device, replica: Replica<L>) -> Self {
        let device = CpuEngine::describe(device, NonZeroUsize::new(replica.link.size()).unwrap_or(NonZeroUsize::MIN));
        Self { plan, batches: Batches::new(plan, data), device, steps_done: 0, replica }
    }

    fn followers(&self) -> Range<usize> {
        1..self.replica.link.size()
    }

    /// Returns the samples that a replica trains on in a step.
    fn own<'s>(&self, rank: usize, step: &Step<'s>) -> Batch<'s>
    where
        'a: 's,
    {
        let places = self.replica.share(rank, step.samples.len());
        let samples = &step.samples[if places.is_empty() { 0..1 } else { places }];
        self.batches.training(&Step::new(step.index, samples, step.learning_rate))
    }
}

impl<L: Link> Engine for Leader<'_, L> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        for follower in self.followers() {
            let shares: Vec<_> = steps.iter().map(|step| (step, self.own(follower, step))).collect();
            self.replica.link.send(follower, &order::train(&shares, self.replica.graph.input().shape));
        }
        let mut losses = Vec::new();
        for step in steps {
            losses.push(self.replica.train(self.own(0, step), step.samples.len(), step).await?);
            self.steps_done = step.index + 1;
        }
        for follower in self.followers() {
            let parts: Vec<f64> = order::numbers(&self.replica.link.receive(follower).await?);
            losses.iter_mut().zip(parts).for_each(|(loss, part)| *loss += part);
        }
        Ok(losses.into_iter().map(|loss| loss as f32).collect())
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        let own = |rank| {
            let places = self.replica.share(rank, samples.len());
            self.batches.test(samples.start + places.start..samples.start + places.end)
        };
        let batches: Vec<_> = (0..self.replica.link.size()).map(own).collect();
        let busy = self.followers().filter(|&follower| batches[follower].size() > 0);
        for follower in busy.clone() {
            self.replica.link.send(follower, &order::predict(&batches[follower], self.replica.graph.input().shape));
        }
        let mut logits = if batches[0].size() > 0 { self.replica.trainer.logits(batches[0]) } else { Vec::new() };
        for follower in busy {
            logits.append(&mut order::numbers(&self.replica.link.receive(follower).await?));
        }
        Ok(logits)
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        weights_of(self.plan.spec(), &self.replica.trainer.weights(&self.replica.graph))
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.set_state(&weights.into()).await
    }

    async fn state(&mut self) -> Result<RunState, EngineError> {
        Ok(self.replica.trainer.state(&self.replica.graph, self.steps_done))
    }

    async fn set_state(&mut self, state: &RunState) -> Result<(), EngineError> {
        state.check(&self.replica.graph)?;
        let order = order::set_state(state);
        self.followers().for_each(|follower| self.replica.link.send(follower, &order));
        self.steps_done = state.step();
        self.replica.trainer.write_state(state);
        for follower in self.followers() {
            self.replica.link.receive(follower).await?;
        }
        Ok(())
    }
}
