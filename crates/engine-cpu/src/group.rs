//! The collective operations of replicas that share no memory.
//!
//! Every sum is taken in the order of the ranks, so all replicas get the same bits, and their weights never drift apart.

use std::ops::Range;

use derby_training::EngineError;

use crate::kernels::norm::Moments;

/// Up to this many floats, a second round of messages takes longer than sending all of them to everyone.
const MOST_BROADCAST_FLOATS: usize = 4096;

/// A `Link` carries messages between one replica and each of the others. Those of one sender arrive in order.
#[doc(hidden)]
#[expect(async_fn_in_trait, reason = "a replica stays on one thread")]
pub trait Link {
    /// Returns this replica's number. The leader's is 0.
    fn rank(&self) -> usize;

    /// Returns the number of replicas.
    fn size(&self) -> usize;

    /// Sends a message without waiting for its receiver.
    fn send(&self, to: usize, message: &[u8]);

    /// Waits for a replica's next message, and fails if that replica has died.
    async fn receive(&self, from: usize) -> Result<Vec<u8>, EngineError>;
}

/// One replica's part in one step.
pub(crate) struct Member<'a, L> {
    pub link: &'a L,
    /// Its places in the batch. If there are none, it trains on a stand-in and adds nothing to any sum.
    pub places: Range<usize>,
    /// Of the whole batch.
    pub batch_size: usize,
}

impl<L: Link> Member<'_, L> {
    /// Replaces the moments of this replica's samples with the whole batch's.
    pub(crate) async fn merge(&self, moments: &mut [Moments]) -> Result<(), EngineError> {
        if moments.is_empty() {
            return Ok(());
        }
        if self.places.is_empty() {
            moments.fill(Moments::default());
        }
        let own: Vec<_> = moments.iter().flat_map(|own| [own.count, own.mean, own.spread]).collect();
        moments.fill(Moments::default());
        self.all_gather(bytemuck::cast_slice(&own), |message| merge(moments, message)).await
    }

    /// Replaces each value with its sum over all replicas.
    pub(crate) async fn sum(&self, values: &mut [f32]) -> Result<(), EngineError> {
        let (rank, size) = (self.link.rank(), self.link.size());
        if self.places.is_empty() {
            values.fill(0.0);
        }
        if size == 2 {
            // The sum of two terms is the same in either order.
            self.link.send(1 - rank, bytemuck::cast_slice(values));
            add(values, &self.link.receive(1 - rank).await?);
        } else if values.len() <= MOST_BROADCAST_FLOATS {
            let own = values.to_vec();
            values.fill(0.0);
            self.all_gather(bytemuck::cast_slice(&own), |message| add(values, message)).await?;
        } else {
            self.sum_in_pieces(values).await?;
        }
        Ok(())
    }

    /// Each replica sums one piece for all, so that none sends more than twice the values, however many there are.
    async fn sum_in_pieces(&self, values: &mut [f32]) -> Result<(), EngineError> {
        let (length, each) = (values.len(), values.len().div_ceil(self.link.size()));
        let piece = |rank: usize| length.min(rank * each)..length.min((rank + 1) * each);
        let own = piece(self.link.rank());
        self.others().for_each(|other| self.link.send(other, bytemuck::cast_slice(&values[piece(other)])));
        for other in self.others() {
            add(&mut values[own.clone()], &self.link.receive(other).await?);
        }
        self.others().for_each(|other| self.link.send(other, bytemuck::cast_slice(&values[own.clone()])));
        for other in self.others() {
            bytemuck::cast_slice_mut(&mut values[piece(other)]).copy_from_slice(&self.link.receive(other).await?);
        }
        Ok(())
    }

    /// Sends `own` to all others, and hands `take` every replica's message, this one's too.
    async fn all_gather(&self, own: &[u8], mut take: impl FnMut(&[u8])) -> Result<(), EngineError> {
        self.others().for_each(|other| self.link.send(other, own));
        for rank in 0..self.link.size() {
            if rank == self.link.rank() { take(own) } else { take(&self.link.receive(rank).await?) }
        }
        Ok(())
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.link.size()).filter(|&rank| rank != self.link.rank())
    }
}

// Inlined into an async function, the loop would be compiled in another crate, which optimises for size.
#[inline(never)]
fn add(totals: &mut [f32], message: &[u8]) {
    totals.iter_mut().zip(message.as_chunks().0).for_each(|(total, &term)| *total += f32::from_ne_bytes(term));
}

fn merge(totals: &mut [Moments], message: &[u8]) {
    for (total, numbers) in totals.iter_mut().zip(message.as_chunks().0.as_chunks().0) {
        let [count, mean, spread] = numbers.map(f64::from_ne_bytes);
        *total = total.merge(Moments { count, mean, spread });
    }
}
