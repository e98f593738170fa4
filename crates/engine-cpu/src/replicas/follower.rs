use std::convert::Infallible;

use derby_spec::Plan;
use derby_training::{Batch, EngineError, View};

use super::order::Order;
use super::replica::Replica;
use crate::group::Link;

/// Carries out a [`Leader`](crate::Leader)'s orders for this plan, until the link fails.
#[doc(hidden)]
pub async fn follow(plan: &Plan, link: impl Link) -> Result<Infallible, EngineError> {
    Replica::new(plan, link)?.follow().await
}

impl<L: Link> Replica<L> {
    pub(crate) async fn follow(mut self) -> Result<Infallible, EngineError> {
        let input = self.graph.input().shape;
        // The leader has cropped and mirrored the images.
        let view = View { image: input, window: input, pad: 0, flip: false };
        loop {
            let order = Order::read(&self.link.receive(0).await?, input);
            match order {
                Order::Train(shares) => {
                    let mut losses = Vec::new();
                    for share in &shares {
                        losses.push(self.train(Batch::of(&share.images, view), share.batch_size, &share.step).await?);
                    }
                    self.link.send(0, bytemuck::cast_slice(&losses));
                }
                Order::Predict(images) => {
                    let logits = self.trainer.logits(Batch::of(&images, view));
                    self.link.send(0, bytemuck::cast_slice(&logits));
                }
                Order::SetState(state) => {
                    self.trainer.write_state(&state);
                    // Without an answer, the next chunk would wait for this on the race clock.
                    self.link.send(0, &[]);
                }
            }
        }
    }
}
