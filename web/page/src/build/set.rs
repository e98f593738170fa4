//! A data set that the user has chosen to train on.

use derby_dataset::blob::Details;
use derby_spec::{Adapted, Normalisation, Source, Spec};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ChosenSet {
    pub name: String,
    /// It is `None` for MNIST.
    pub source: Option<Source>,
    /// They are empty if this browser lacks the set, or stored it without them.
    pub details: Details,
}

impl ChosenSet {
    pub(crate) fn mnist() -> Self {
        let details = Details { mean: vec![0.1307], std: vec![0.3081], class_names: Vec::new() };
        Self { name: "mnist".into(), source: None, details }
    }

    /// Returns the user's set that a draft names, without its details.
    pub(crate) fn named_in(draft: &Value) -> Option<Self> {
        let source = serde_json::from_value(draft["data"]["source"].clone()).ok()?;
        Some(Self {
            name: draft["data"]["dataset"].as_str()?.into(),
            source: Some(source),
            details: Details::default(),
        })
    }

    /// Fits a preset to the set. Returns `None` if the set's statistics are unknown, or its images too small for the net.
    pub(super) fn adapt(&self, preset: &Spec) -> Option<Adapted> {
        let Details { mean, std, .. } = &self.details;
        let normalisation = (!mean.is_empty()).then_some(Normalisation::OfSet { mean, std })?;
        preset.adapted_to(&self.name, self.source.clone(), normalisation).ok()
    }
}
