//! The specs that are built in.

use crate::Spec;

/// The page offers these subsets, as training and test samples. `None` is all of them.
pub const SUBSETS: [Option<(usize, usize)>; 4] =
    [None, Some((20_000, 2_000)), Some((10_000, 2_000)), Some((2_000, 500))];

/// For each of them, the most that a preset aims for: fewer images teach less.
const TARGETS: [f64; 4] = [1.0, 0.97, 0.95, 0.85];

/// On a subset, a preset that evaluates along the way does so this often, so that its accuracy shows early.
const SUBSET_EVAL_EVERY: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    pub name: &'static str,
    /// This is one sentence for a menu.
    pub summary: &'static str,
    json: &'static str,
}

impl Preset {
    pub fn spec(&self) -> Spec {
        Spec::read(self.json).expect("a test parses every preset")
    }

    /// Returns the spec on one of [`SUBSETS`], with a target that so few images can reach.
    pub fn on_subset(&self, subset: Option<(usize, usize)>) -> Spec {
        let mut spec = self.spec();
        if let Some(((train, test), (_, most))) =
            subset.zip(SUBSETS.iter().zip(TARGETS).find(|(known, _)| **known == subset))
        {
            let document = &mut spec.document;
            (document.data.train_limit, document.data.test_limit) = (Some(train), Some(test));
            document.target_accuracy = document.target_accuracy.map(|target| target.min(most));
            document.eval_every = document.eval_every.map(|every| every.min(SUBSET_EVAL_EVERY));
        }
        spec
    }
}

macro_rules! preset {
    ($name:literal, $summary:literal) => {
        Preset {
            name: $name,
            summary: $summary,
            json: include_str!(concat!("../../../assets/presets/", $name, ".json")),
        }
    };
}

/// A newcomer meets this preset first.
pub const DEFAULT: Preset =
    preset!("quick", "A small convolutional net that passes 98% within two epochs of all the images.");

/// These presets are of version 1, and made for MNIST.
pub const ALL: &[Preset] = &[
    DEFAULT,
    preset!("sprint", "Tuned to reach 99% as soon as it can."),
    preset!("softmax", "One linear layer: the simplest net that learns digits."),
    preset!("gaudi-mlp", "Three dense layers, with momentum and a stepped learning rate."),
    preset!("lenet", "The classic pair of convolutions, with dropout."),
    preset!("wide-batch-cnn", "Wider convolutions, trained by Adam in batches of 250."),
    preset!("pytorch-cnn", "The heavy one: 1.2 million parameters, trained by Adadelta."),
];

/// Returns the spec of a visitor's first race, which is over within half a minute on a slow link and a slow core.
pub fn first_visit() -> Spec {
    DEFAULT.on_subset(SUBSETS[2])
}

/// These presets are for colour images, and need version 2.
const COLOUR: &[Preset] = &[
    preset!(
        "cifar-sprint",
        "A small residual net that passes 80% on CIFAR-10. Until it gets that set, its images are made up."
    ),
    preset!(
        "cifar",
        "A wider residual net that passes 90% on CIFAR-10. Until it gets that set, its images are made up."
    ),
    preset!("resnet18", "ResNet-18, as torchvision has it, on made-up images of ImageNet's shape."),
    preset!("resnet50", "ResNet-50, the benchmark of computing centres: 25.6 million parameters."),
];

/// Lists the presets of every version.
pub fn every() -> impl Iterator<Item = Preset> {
    ALL.iter().chain(COLOUR).copied()
}

/// Finds a preset of any version.
pub fn named(name: &str) -> Option<Preset> {
    every().find(|preset| preset.name == name)
}

/// Finds one of [`ALL`].
pub fn find(name: &str) -> Option<Preset> {
    ALL.iter().find(|preset| preset.name == name).copied()
}
