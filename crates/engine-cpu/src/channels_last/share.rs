//! A replica's step: it takes its share of the batch, and the sums over the batch go through messages.

use derby_graph::Graph;
use derby_training::{Batch, EngineError, Step};

use super::pointwise::Draws;
use super::trainer::{Trainer, loss, update};
use crate::group::{Link, Member};
use crate::kernels::optimizer::Update;

impl Trainer {
    /// Returns its part of the mean loss.
    pub(crate) async fn take_share(
        &mut self,
        graph: &Graph,
        own: Batch<'_>,
        step: &Step<'_>,
        member: &Member<'_, impl Link>,
    ) -> Result<f64, EngineError> {
        let Self { net, backward, slots, threads, .. } = self;
        let (samples, draws) = (own.size(), Draws { step: step.index, first_place: member.places.start });
        let stages = 0..net.model.program.stages.len();
        net.enter(threads, |model, workers| model.gather(workers, own, 0..samples));
        for stage in stages.clone() {
            net.enter(threads, |model, workers| model.measure(workers, stage, samples, &mut backward.sums));
            member.merge(&mut net.model.statistics[stage].moments).await?;
            net.enter(threads, |model, workers| model.forward(workers, stage, samples, Some(draws)));
        }
        let loss = loss(&mut net.model, own, member.batch_size, graph.label_smoothing());
        backward.is_begun.fill(false);
        for stage in stages.rev() {
            let mut totals =
                net.enter(threads, |model, workers| backward.measure(model, workers, stage, samples).to_vec());
            if !totals.is_empty() {
                member.sum(&mut totals).await?;
                net.model.statistics[stage].observe_gradient(&totals);
            }
            net.enter(threads, |model, workers| backward.run(model, workers, stage, samples, draws));
        }
        member.sum(&mut backward.gradient).await?;
        let rule = Update::new(graph.optimizer(), step);
        net.enter(threads, |model, workers| update(workers, rule, &mut model.parameters, &backward.gradient, slots));
        Ok(loss.into())
    }
}
