//! The specs that are built in.

use crate::Spec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    pub name: &'static str,
    /// One sentence for a menu.
    pub summary: &'static str,
    json: &'static str,
}

impl Preset {
    pub fn spec(&self) -> Spec {
        Spec::parse(self.json).expect("a test parses every preset")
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

/// The preset that a newcomer meets first.
pub const DEFAULT: Preset =
    preset!("quick", "A small convolutional net that passes 98% within two epochs of all the images.");

pub const ALL: &[Preset] = &[
    DEFAULT,
    preset!("sprint", "Tuned to reach 99% as soon as it can."),
    preset!("softmax", "One linear layer: the simplest net that learns digits."),
    preset!("gaudi-mlp", "Three dense layers, with momentum and a stepped learning rate."),
    preset!("lenet", "The classic pair of convolutions, with dropout."),
    preset!("wide-batch-cnn", "Wider convolutions, trained by Adam in batches of 250."),
    preset!("pytorch-cnn", "The heavy one: 1.2 million parameters, trained by Adadelta."),
];

pub fn find(name: &str) -> Option<Preset> {
    ALL.iter().find(|preset| preset.name == name).copied()
}
