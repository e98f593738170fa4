//! A replica's step: one worker takes its share of the batch, and the sums over the batch go through messages.

use derby_graph::Graph;
use derby_training::{Batch, EngineError, Step};
use fearless_simd::dispatch;

use super::instruction::Kernel;
use super::schedule::Task;
use super::trainer::Trainer;
use super::worker::Pass;
use crate::group::{Link, Member};
use crate::kernels::optimizer::Update;

impl Trainer {
    /// Returns its part of the mean loss. The trainer has one thread, and `gradient` is kept from step to step.
    pub(crate) async fn take_share(
        &mut self,
        graph: &Graph,
        own: Batch<'_>,
        step: &Step<'_>,
        member: &Member<'_, impl Link>,
        gradient: &mut Vec<f32>,
    ) -> Result<f64, EngineError> {
        let worker = &mut self.workers[0];
        worker.clear();
        worker.share = 0..own.size();
        worker.first_place = member.places.start;
        worker.samples_elsewhere = member.batch_size - own.size();
        for stage in 0..self.program.training.len() {
            let Self { level, program, model, workers, .. } = self;
            let (worker, tasks) = (&mut workers[0], &program.training[stage]);
            worker.run(&Pass { level: *level, program, model, batch: own, step: Some(step.index) }, tasks, &mut []);
            let Some(&last @ (Task::Measure(index) | Task::ParameterGradient(index))) = tasks.last() else { continue };
            let instruction = &program.instructions[index];
            let Kernel::Norm(norm, channels) = &instruction.kernel else { continue };
            if let Task::Measure(_) = last {
                member.merge(&mut worker.moments[channels.clone()]).await?;
                channels.clone().for_each(|channel| model.observe(channel, worker.moments[channel]));
            } else {
                let mut totals = worker.sums[instruction.sums.clone()].to_vec();
                member.sum(&mut totals).await?;
                let count = (member.batch_size * norm.shape.area()) as f32;
                for (statistics, totals) in model.statistics[channels.clone()].iter_mut().zip(totals.as_chunks().0) {
                    statistics.gradient_means = totals.map(|total| total / count);
                }
            }
        }
        self.write_gradient(gradient);
        member.sum(gradient).await?;
        self.apply(Update::new(graph.optimizer(), step), gradient);
        Ok(self.workers[0].loss / member.batch_size as f64)
    }

    fn write_gradient(&mut self, gradient: &mut Vec<f32>) {
        let Self { level, program, workers, shards, pool, .. } = self;
        gradient.resize(program.parameter_count(), 0.0);
        pool.each(shards, gradient, &|shard| shard.size, &|shard, gradient| {
            shard.update_at(*level, program, workers, None, gradient);
        });
    }

    fn apply(&mut self, update: Update, gradient: &[f32]) {
        let mut start = 0;
        for shard in &mut self.shards {
            let (own, [first, second]) = (start..start + shard.size, &mut shard.slots);
            start = own.end;
            dispatch!(self.level, _ => update.apply(&mut self.model.parameters[own.clone()], &gradient[own], first, second));
        }
    }
}
