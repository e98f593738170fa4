//! What a model makes of each test image.

use std::collections::BTreeMap;

use derby_dataset::Images;
use derby_engine_cpu::Predictor;
use derby_spec::Plan;
use derby_studio::{Confusion, Sheet, Specimen};

const MOST_SPECIMENS: usize = 24;

/// One thread of a browser takes about a minute over this many, and nobody would wait for more.
const MOST_FLOPS: u64 = 1_000_000_000_000;

/// The images that are predicted at once. The logits of all would not fit where there are thousands of classes.
const IMAGES_AT_ONCE: usize = 256;

pub(crate) struct Examination {
    images: Images,
    /// Each image's prediction and confidence.
    verdicts: Vec<(usize, f32)>,
}

impl Examination {
    /// Returns how many of a plan's test images are examined.
    pub(crate) fn size(plan: &Plan) -> usize {
        (MOST_FLOPS / plan.spec().flops()).clamp(1, plan.data().test as u64) as usize
    }

    pub(crate) fn new(plan: &Plan, predictor: &mut Predictor, images: Images) -> Self {
        Self { verdicts: verdicts(plan, predictor, &images, Self::size(plan).min(images.len())), images }
    }

    pub(crate) fn confusion(&self, plan: &Plan) -> Confusion {
        let mut counts = BTreeMap::new();
        (0..self.verdicts.len()).for_each(|sample| *counts.entry(self.cell(sample)).or_default() += 1);
        Confusion { classes: plan.data().classes, test_images: plan.data().test, cells: counts.into_iter().collect() }
    }

    /// Returns the images of a cell, or else the mistakes. The most confident come first.
    pub(crate) fn specimens(&self, wanted: Option<[usize; 2]>) -> Vec<Specimen> {
        let is_wanted = |cell: [usize; 2]| wanted.map_or(cell[0] != cell[1], |wanted| wanted == cell);
        let mut chosen: Vec<_> = (0..self.verdicts.len()).filter(|&sample| is_wanted(self.cell(sample))).collect();
        chosen.sort_by(|&a, &b| self.verdicts[b].1.total_cmp(&self.verdicts[a].1));
        let specimen = |sample: usize| {
            let [label, predicted] = self.cell(sample);
            let image = Sheet::of_images(self.images.shape(), &pixels(&self.images, &[sample]));
            Specimen { label, predicted, confidence: self.verdicts[sample].1, image }
        };
        chosen.into_iter().take(MOST_SPECIMENS).map(specimen).collect()
    }

    /// Returns an image's label and prediction.
    fn cell(&self, sample: usize) -> [usize; 2] {
        [self.images.label(sample) as usize, self.verdicts[sample].0]
    }
}

/// Returns the prediction and the confidence for each of the first `count` images.
pub(crate) fn verdicts(plan: &Plan, predictor: &mut Predictor, images: &Images, count: usize) -> Vec<(usize, f32)> {
    let samples: Vec<_> = (0..count).collect();
    let first_largest = |chances: Vec<f32>| {
        chances.into_iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    };
    let mut verdicts = Vec::new();
    for some in samples.chunks(IMAGES_AT_ONCE) {
        let some = Images::new(images.shape(), pixels(images, some), vec![0; some.len()]);
        let logits = predictor.logits_of(&some.expect("there is an image for each label"));
        verdicts.extend(logits.chunks_exact(plan.data().classes).map(softmax).map(first_largest));
    }
    verdicts
}

/// Returns some images end to end.
pub(crate) fn pixels(images: &Images, samples: &[usize]) -> Vec<u8> {
    let size = images.shape().size();
    let mut pixels = vec![0; samples.len() * size];
    pixels.chunks_mut(size).zip(samples).for_each(|(image, &sample)| images.read(sample, 0, image));
    pixels
}

/// JSON has no NaN, so a net that overflows has no opinion.
pub(crate) fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let sum: f32 = logits.iter().map(|logit| (logit - largest).exp()).sum();
    logits.iter().map(|logit| if sum.is_finite() { (logit - largest).exp() / sum } else { 0.0 }).collect()
}
