//! The spec that the next race will train.

use std::num::NonZeroUsize;

use derby_spec::presets::{self, Preset};
use derby_spec::{Plan, Spec};

/// The subsets on offer, as training and test samples. `None` is all of them.
pub(crate) const SUBSETS: [Option<(usize, usize)>; 3] = [None, Some((10_000, 2_000)), Some((2_000, 500))];

pub(crate) struct Choice {
    /// Or why the link's spec was refused.
    pub plan: Result<Plan, String>,
    /// The preset that the spec is, apart from its subset.
    pub preset: Option<Preset>,
}

impl Choice {
    pub(crate) fn new(spec: Result<Spec, String>) -> Self {
        let whole = spec.as_ref().ok().map(|spec| on_subset(spec.clone(), None));
        let preset = whole.and_then(|whole| presets::find(whole.name()?).filter(|preset| preset.spec() == whole));
        Self {
            plan: spec.and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN).map_err(|error| error.to_string())),
            preset,
        }
    }

    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.plan.as_ref().ok().map(Plan::spec)
    }

    /// Which of `SUBSETS` the spec uses, if any.
    pub(crate) fn subset(&self) -> Option<usize> {
        let spec = self.spec()?;
        SUBSETS.iter().position(|&subset| on_subset(spec.clone(), subset) == *spec)
    }

    /// Keeps the subset.
    pub(crate) fn with_preset(&self, preset: Preset) -> Self {
        Self::new(Ok(on_subset(preset.spec(), self.subset().and_then(|index| SUBSETS[index]))))
    }

    pub(crate) fn with_subset(&self, index: usize) -> Option<Self> {
        Some(Self::new(Ok(on_subset(self.spec()?.clone(), *SUBSETS.get(index)?))))
    }
}

/// For a spec that was stored, here or on an agent.
pub(crate) fn plan_of(spec: &serde_json::Value) -> Option<Plan> {
    Plan::among(Spec::parse(spec.to_string()).ok()?, derby_dataset::BUILT_IN).ok()
}

fn on_subset(spec: Spec, subset: Option<(usize, usize)>) -> Spec {
    let (train, test) = subset.unwrap_or_default();
    spec.with_limits(NonZeroUsize::new(train), NonZeroUsize::new(test))
}
