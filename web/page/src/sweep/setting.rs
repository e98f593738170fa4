//! The settings that can be swept: their names, their places in a spec, and values worth trying.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::build::draft::{self, Edit};
use crate::ui::{format, numbers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SweptSetting {
    #[default]
    LearningRate,
    BatchSize,
    Optimizer,
    Epochs,
    WeightDecay,
    Seed,
}

impl SweptSetting {
    pub(super) const ALL: [Self; 6] =
        [Self::LearningRate, Self::BatchSize, Self::Optimizer, Self::Epochs, Self::WeightDecay, Self::Seed];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LearningRate => "Learning rate",
            Self::BatchSize => "Batch size",
            Self::Optimizer => "Optimizer",
            Self::Epochs => "Epochs",
            Self::WeightDecay => "Weight decay",
            Self::Seed => "Seed",
        }
    }

    /// Returns the word that stands before the value in a race's name.
    pub(super) fn short_name(self) -> &'static str {
        match self {
            Self::LearningRate => "lr",
            Self::BatchSize => "batch",
            Self::Optimizer => "with",
            Self::Epochs => "epochs",
            Self::WeightDecay => "decay",
            Self::Seed => "seed",
        }
    }

    /// Returns the question that a sweep of it answers, with its terms in brackets.
    pub(super) fn question(self) -> &'static str {
        match self {
            Self::LearningRate => "How large should each [step] be? The [learning rate] usually matters most.",
            Self::BatchSize => "Many small [steps], or a few large ones? The [batch size] also changes the [speed].",
            Self::Optimizer => "Which [optimizer] learns best? Each comes with a [learning rate] that suits it.",
            Self::Epochs => "Do more [epochs] still help, or does [overfitting] set in?",
            Self::WeightDecay => "Does [weight decay] help against [overfitting], and how much is too much?",
            Self::Seed => "How much of a result is luck? Another [seed] changes only the random choices.",
        }
    }

    pub(super) fn pointer(self) -> &'static str {
        match self {
            Self::LearningRate => "/optimizer/lr",
            Self::BatchSize => "/batch_size",
            Self::Optimizer => "/optimizer",
            Self::Epochs => "/epochs",
            Self::WeightDecay => "/optimizer/weight_decay",
            Self::Seed => "/seed",
        }
    }

    /// Returns the edits that give a draft one of its values. Rates that were set during a race would overrule a new one.
    pub(super) fn edits(self, value: &Value, draft: &Value) -> impl Iterator<Item = Edit> + use<> {
        let overrules = matches!(self, Self::LearningRate | Self::Optimizer) && !draft["rate_changes"].is_null();
        let dropped = overrules.then(|| Edit::Set("/rate_changes".into(), Value::Null));
        dropped.into_iter().chain([Edit::Set(self.pointer().into(), value.clone())])
    }

    /// Returns whether its values lie on a scale, along which a better one may be found.
    pub(super) fn is_scale(self) -> bool {
        !matches!(self, Self::Optimizer | Self::Seed)
    }

    /// Returns values worth trying on a draft.
    pub(super) fn suggestions(self, draft: &Value) -> String {
        let own = draft.pointer(self.pointer()).and_then(Value::as_f64).filter(|&own| own > 0.0);
        let around = |own: f64, factors: [f64; 3]| factors.map(|factor| factor * own);
        match self {
            Self::LearningRate => around(own.unwrap_or(0.003), [0.1, 1.0, 10.0]).map(format::setting).join(" "),
            Self::Epochs => around(own.unwrap_or(1.0), [1.0, 2.0, 4.0]).map(|epochs| epochs.to_string()).join(" "),
            Self::BatchSize => "16 64 256".into(),
            Self::Optimizer => "sgd adam adadelta".into(),
            Self::WeightDecay => "0 0.001 0.1".into(),
            Self::Seed => "1 2 3".into(),
        }
    }

    /// Returns what a typed value puts at the setting's place in a draft.
    pub(super) fn value(self, typed: &str, draft: &Value) -> Value {
        match self {
            Self::LearningRate | Self::WeightDecay => numbers::typed_number(typed),
            Self::BatchSize | Self::Epochs | Self::Seed => numbers::typed_count(typed),
            Self::Optimizer if draft["optimizer"]["type"] == typed.to_lowercase() => draft["optimizer"].clone(),
            Self::Optimizer => draft::template(draft::OPTIMIZERS, typed).unwrap_or_else(|| json!({"type": typed})),
        }
    }

    /// Names one of its values for a sentence, such as `learning rate 0.01`.
    pub(super) fn with_value(self, typed: &str) -> String {
        match self {
            Self::Optimizer => format!("the optimizer {typed}"),
            Self::Epochs if typed == "1" => "1 epoch".into(),
            Self::Epochs => format!("{typed} epochs"),
            _ => format!("{} {typed}", self.name().to_lowercase()),
        }
    }
}
