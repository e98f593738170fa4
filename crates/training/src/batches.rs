//! The one source of batches. It decides which samples each step takes, and hands engines their bytes and labels.

use std::ops::Range;

use derby_dataset::{Dataset, Samples};
use derby_spec::Plan;

/// A `Step` describes one optimizer step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// Steps count from 0 across epochs. Dropout masks and Adam's bias correction follow from the index.
    pub index: usize,
    /// These are positions in the training set: at least one, and at most the plan's batch size.
    pub samples: &'a [u32],
    pub learning_rate: f64,
}

impl<'a> Step<'a> {
    pub fn new(index: usize, samples: &'a [u32], learning_rate: f64) -> Self {
        Self { index, samples, learning_rate }
    }
}

/// One pass over the training set, in the order that the plan gives it.
#[doc(hidden)]
pub struct Epoch<'a> {
    plan: &'a Plan,
    first_step: usize,
    order: Vec<u32>,
}

impl<'a> Epoch<'a> {
    /// Shuffles the samples for the epoch with this index.
    pub fn new(plan: &'a Plan, epoch: usize) -> Self {
        Self { plan, first_step: epoch * plan.epoch_steps(), order: plan.sample_order(epoch) }
    }

    pub fn steps(&self) -> impl ExactSizeIterator<Item = Step<'_>> {
        self.order.chunks(self.plan.batch_size()).enumerate().map(|(within, samples)| {
            let index = self.first_step + within;
            Step::new(index, samples, self.plan.learning_rate(index))
        })
    }
}

/// What an engine asks for its samples. No engine reads a data set in any other way.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Batches<'a> {
    data: &'a Dataset,
}

impl<'a> Batches<'a> {
    pub fn new(data: &'a Dataset) -> Self {
        Self { data }
    }

    /// Returns the samples of one step.
    pub fn training(self, step: &Step<'a>) -> Batch<'a> {
        Batch { samples: self.data.train(), first_position: 0, selection: Selection::Listed(step.samples) }
    }

    /// Returns a run of the test samples.
    pub fn test(self, samples: Range<usize>) -> Batch<'a> {
        let selection = Selection::Run { first: samples.start, count: samples.len() };
        Batch { samples: self.data.test(), first_position: self.data.train().len(), selection }
    }

    /// Returns the training part and then the test part, for a device that keeps the whole set.
    /// [`Batch::position`] counts through both.
    pub fn whole_set(self) -> [Part<'a>; 2] {
        [self.data.train(), self.data.test()].map(|samples| Part { samples })
    }
}

/// All the training samples, or all the test samples.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Part<'a> {
    samples: &'a Samples,
}

impl<'a> Part<'a> {
    /// Returns the images end to end.
    pub fn pixels(self) -> &'a [u8] {
        self.samples.images().as_flattened()
    }

    pub fn labels(self) -> impl ExactSizeIterator<Item = u32> + 'a {
        self.samples.labels().iter().map(|&label| label.into())
    }
}

#[derive(Clone, Copy)]
enum Selection<'a> {
    Listed(&'a [u32]),
    Run { first: usize, count: usize },
}

/// Samples that go through a net together. A sample's *place* is its index in the batch.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    samples: &'a Samples,
    first_position: usize,
    selection: Selection<'a>,
}

impl<'a> Batch<'a> {
    /// Makes one batch of samples that belong to no run.
    pub fn of(samples: &'a Samples) -> Self {
        Self { samples, first_position: 0, selection: Selection::Run { first: 0, count: samples.len() } }
    }

    /// Returns the number of samples.
    #[inline]
    pub fn size(&self) -> usize {
        match self.selection {
            Selection::Listed(indices) => indices.len(),
            Selection::Run { count, .. } => count,
        }
    }

    /// Returns a sample's bytes, as `[channel, row, column]`.
    #[inline]
    pub fn image(&self, place: usize) -> &'a [u8] {
        &self.samples.images()[self.index(place)]
    }

    #[inline]
    pub fn label(&self, place: usize) -> u32 {
        self.samples.labels()[self.index(place)].into()
    }

    /// Returns a sample's position in the [whole set](Batches::whole_set).
    #[inline]
    pub fn position(&self, place: usize) -> usize {
        self.first_position + self.index(place)
    }

    #[inline]
    fn index(&self, place: usize) -> usize {
        match self.selection {
            Selection::Listed(indices) => indices[place] as usize,
            Selection::Run { first, .. } => first + place,
        }
    }
}

#[cfg(test)]
mod tests {
    use derby_spec::{DataSize, presets};

    use super::*;

    #[test]
    fn an_epoch_takes_each_sample_once_and_positions_find_the_same_samples() {
        let plan = Plan::new(presets::find("lenet").unwrap().spec(), DataSize::new(150, 20, 10)).unwrap();
        let data = Dataset::synthetic(&plan);
        let batches = Batches::new(&data);
        let pixels = batches.whole_set().map(Part::pixels).concat();
        let labels: Vec<_> = batches.whole_set().into_iter().flat_map(Part::labels).collect();

        let epoch = Epoch::new(&plan, 1);
        assert_eq!(
            epoch.steps().map(|step| (step.index, step.samples.len())).collect::<Vec<_>>(),
            [(3, 64), (4, 64), (5, 22)]
        );
        let mut positions = Vec::new();
        for batch in epoch.steps().map(|step| batches.training(&step)).chain([batches.test(0..5), batches.test(5..20)])
        {
            for place in 0..batch.size() {
                let (image, position) = (batch.image(place), batch.position(place));
                assert_eq!(image, &pixels[position * image.len()..][..image.len()]);
                assert_eq!(batch.label(place), labels[position]);
                positions.push(position);
            }
        }
        positions.sort();
        assert!(positions.into_iter().eq(0..170));
    }
}
