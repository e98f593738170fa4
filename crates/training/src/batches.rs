//! The one source of batches. It decides which samples each step takes, and hands engines their bytes and labels.

use std::ops::Range;

use derby_dataset::{Dataset, Images};
use derby_graph::random::{Key, Stream};
use derby_spec::Plan;

use crate::augment::{Crop, View};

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

    /// Returns the samples of the step with this index, and of all after it.
    pub(crate) fn samples_from(&self, step: usize) -> impl Iterator<Item = u32> {
        self.order[(step - self.first_step) * self.plan.batch_size()..].iter().copied()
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
    view: View,
    key: Key,
    epoch_steps: usize,
}

impl<'a> Batches<'a> {
    pub fn new(plan: &Plan, data: &'a Dataset) -> Self {
        let key = Key::new(plan.spec().seed(), Stream::Augmentation);
        Self { data, view: View::of(plan.spec()), key, epoch_steps: plan.epoch_steps() }
    }

    pub fn view(self) -> View {
        self.view
    }

    /// Returns the samples of one step.
    pub fn training(self, step: &Step<'a>) -> Batch<'a> {
        let key = self.key.derive(step.index / self.epoch_steps);
        let selection = Selection::Training { indices: step.samples, key };
        Batch { images: self.whole_set()[0], view: self.view, first_position: 0, selection }
    }

    /// Returns a run of the test samples.
    pub fn test(self, samples: Range<usize>) -> Batch<'a> {
        let [train, test] = self.whole_set();
        let selection = Selection::Run { first: samples.start, count: samples.len() };
        Batch { images: test, view: self.view, first_position: train.len(), selection }
    }

    /// Returns the training part and then the test part, for a device that keeps the whole set.
    /// [`Batch::position`] counts through both, and such a device cuts each [`Batch::crop`] by itself.
    pub fn whole_set(self) -> [&'a Images; 2] {
        self.data.parts()
    }
}

#[derive(Clone, Copy)]
enum Selection<'a> {
    /// With the epoch's key for augmentation.
    Training {
        indices: &'a [u32],
        key: Key,
    },
    Run {
        first: usize,
        count: usize,
    },
}

/// Samples that go through a net together. A sample's *place* is its index in the batch.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    images: &'a Images,
    view: View,
    first_position: usize,
    selection: Selection<'a>,
}

impl<'a> Batch<'a> {
    /// Makes one batch of images that belong to no run, seen as in an evaluation.
    pub fn of(images: &'a Images, view: View) -> Self {
        Self { images, view, first_position: 0, selection: Selection::Run { first: 0, count: images.len() } }
    }

    /// Returns the number of samples.
    #[inline]
    pub fn size(&self) -> usize {
        match self.selection {
            Selection::Training { indices, .. } => indices.len(),
            Selection::Run { count, .. } => count,
        }
    }

    /// Fills `bytes` with what the net sees of a sample, as `[channel, row, column]`.
    pub fn read(&self, place: usize, bytes: &mut [u8]) {
        self.view.read(self.images, self.index(place), self.crop(place), bytes);
    }

    /// Returns the same bytes without a copy, if they lie in memory just so.
    #[inline]
    pub fn in_memory(&self, place: usize) -> Option<&'a [u8]> {
        let size = self.view.image.size();
        let pixels = self.images.in_memory().filter(|_| self.view.is_whole_image())?;
        Some(&pixels[self.index(place) * size..][..size])
    }

    #[inline]
    pub fn label(&self, place: usize) -> u32 {
        self.images.label(self.index(place))
    }

    /// Returns a sample's position in the [whole set](Batches::whole_set).
    #[inline]
    pub fn position(&self, place: usize) -> usize {
        self.first_position + self.index(place)
    }

    /// Returns the part of a sample's image that the net sees.
    pub fn crop(&self, place: usize) -> Crop {
        match self.selection {
            Selection::Training { key, .. } => self.view.random_crop(key, self.index(place)),
            Selection::Run { .. } => self.view.central_crop(),
        }
    }

    #[inline]
    fn index(&self, place: usize) -> usize {
        match self.selection {
            Selection::Training { indices, .. } => indices[place] as usize,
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
        let batches = Batches::new(&plan, &data);
        let pixels = batches.whole_set().map(|part| part.in_memory().unwrap()).concat();
        let labels: Vec<_> = batches.whole_set().into_iter().flat_map(Images::labels).collect();

        let epoch = Epoch::new(&plan, 1);
        assert_eq!(
            epoch.steps().map(|step| (step.index, step.samples.len())).collect::<Vec<_>>(),
            [(3, 64), (4, 64), (5, 22)]
        );
        let mut positions = Vec::new();
        for batch in epoch.steps().map(|step| batches.training(&step)).chain([batches.test(0..5), batches.test(5..20)])
        {
            for place in 0..batch.size() {
                let (image, position) = (batch.in_memory(place).unwrap(), batch.position(place));
                assert_eq!(image, &pixels[position * image.len()..][..image.len()]);
                assert_eq!(batch.label(place), labels[position]);
                positions.push(position);
            }
        }
        positions.sort();
        assert!(positions.into_iter().eq(0..170));
    }
}
