//! The random numbers that a spec's seed fixes: the order of samples, and dropout's masks.

use derby_graph::random::{Key, Mask, Stream};

/// Returns `0..count`, shuffled as in this epoch.
pub fn sample_order(seed: u32, epoch: usize, count: usize) -> Vec<u32> {
    let key = Key::new(seed, Stream::SampleOrder).derive(epoch);
    let mut order: Vec<u32> = (0..count as u32).collect();
    for i in (1..count).rev() {
        order.swap(i, key.draw_below(i as u32, i + 1));
    }
    order
}

/// This is one dropout layer's mask at one step, for engines outside this project. Ours get theirs from the graph.
#[derive(Clone, Copy, Debug)]
pub struct DropoutMask(Mask);

impl DropoutMask {
    pub fn new(seed: u32, layer: usize, step: usize, p: f64) -> Self {
        Self(Mask::new(Key::new(seed, Stream::Dropout).derive(layer).derive(step), p))
    }

    /// Returns what multiplies element `index` of the whole batch: 0, or `1 / (1 − p)` if it is kept.
    #[inline(always)]
    pub fn factor(&self, index: u32) -> f32 {
        self.0.factor(index)
    }
}

#[cfg(test)]
mod tests {
    use derby_graph::{Operator, Pointwise};

    use super::*;

    #[test]
    fn the_order_matches_the_documented_check_values() {
        assert_eq!(sample_order(42, 0, 10), [8, 5, 4, 6, 1, 0, 9, 2, 3, 7]);
    }

    #[test]
    fn the_public_mask_is_the_graphs() {
        let spec = crate::presets::find("lenet").unwrap().spec();
        let mut compared = 0;
        for operation in spec.graph().operations() {
            if let Operator::Pointwise(Pointwise::Dropout(dropout)) = operation.operator {
                let public = DropoutMask::new(spec.seed(), operation.layer, 7, dropout.p);
                assert!((0..100).all(|index| public.factor(index) == dropout.mask(7).factor(index)));
                compared += 1;
            }
        }
        assert_eq!(compared, 2);
    }
}
