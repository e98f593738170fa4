use std::ops::Range;

use derby_graph::Graph;
use derby_spec::Plan;
use derby_training::{Batch, EngineError, Step};
use fearless_simd::{Level, dispatch};

use crate::engine::Trainer;
use crate::group::{Link, Member};
use crate::kernels::lanes;
use crate::method::Method;

/// One worker's copy of the net, with room for its share of a batch.
pub(crate) struct Replica<L> {
    pub(super) link: L,
    pub(super) graph: Graph,
    pub(super) trainer: Trainer,
    /// A share is a multiple of this many samples, unless the batch ends in it.
    granule: usize,
    /// The tiled method has no gradient of its own: it updates each piece while that is in cache.
    gradient: Vec<f32>,
}

impl<L: Link> Replica<L> {
    pub(super) fn new(plan: &Plan, link: L) -> Result<Self, EngineError> {
        Self::with(Method::of(&plan.spec().graph()), plan, link)
    }

    pub(crate) fn with(method: Method, plan: &Plan, link: L) -> Result<Self, EngineError> {
        let (level, graph) = (Level::new(), plan.spec().graph());
        let granule = granule(method, level);
        let largest_share = plan.batch_size().div_ceil(granule).div_ceil(link.size()) * granule;
        let trainer = Trainer::new(method, level, &graph, largest_share, 1)?;
        Ok(Self { link, graph, trainer, granule, gradient: Vec::new() })
    }

    /// Returns a replica's places in a batch. The leader also has the loop to run, so no share is smaller than its.
    pub(super) fn share(&self, rank: usize, batch_size: usize) -> Range<usize> {
        let granules = batch_size.div_ceil(self.granule);
        let start = |rank: usize| (granules * rank / self.link.size() * self.granule).min(batch_size);
        start(rank)..start(rank + 1)
    }

    /// Takes one step together with the others, and returns its part of the mean loss.
    ///
    /// `own` is its share of the batch or, if that is empty, any one sample.
    pub(super) async fn train(
        &mut self,
        own: Batch<'_>,
        batch_size: usize,
        step: &Step<'_>,
    ) -> Result<f64, EngineError> {
        let member = Member { link: &self.link, places: self.share(self.link.rank(), batch_size), batch_size };
        let loss = match &mut self.trainer {
            Trainer::Tiled(trainer) => trainer.take_share(&self.graph, own, step, &member, &mut self.gradient).await,
            Trainer::ChannelsLast(trainer) => trainer.take_share(&self.graph, own, step, &member).await,
        }?;
        Ok(if member.places.is_empty() { 0.0 } else { loss })
    }
}

fn granule(method: Method, level: Level) -> usize {
    match method {
        Method::Tiled => dispatch!(level, simd => lanes(simd)),
        Method::ChannelsLast => 1,
    }
}
