//! A preset's name, or that of a lesson's run, describes one spec. A spec that was changed must not keep it.

use derby_spec::presets::{self, Preset, SUBSETS};
use derby_spec::{Normalisation, Spec};
use serde_json::Value;

/// The name of a lesson's run once it is changed. The run was named for the very thing that its reader changes.
pub(crate) const EXPERIMENT: &str = "Your experiment";

/// Returns the preset that this spec is, apart from its subset and what adapts it to its set.
pub(super) fn preset_of(spec: &Spec) -> Option<Preset> {
    let whole = spec.clone().with_limits(None, None);
    let is_same = |preset: Spec| on_set_of(spec, preset).is_some_and(|preset| preset.with_limits(None, None) == whole);
    let is_same_net = |preset: &Preset| SUBSETS.into_iter().any(|subset| is_same(preset.on_subset(subset)));
    presets::named(spec.name()?).filter(is_same_net)
}

/// Adapts a preset to another spec's set, with that spec's mean and deviation.
pub(super) fn on_set_of(other: &Spec, preset: Spec) -> Option<Spec> {
    if other.synthetic().is_some() {
        return Some(preset);
    }
    let adapted = preset.adapted_to(other.dataset(), other.source().cloned(), Normalisation::OfWeights(Some(other)));
    Some(adapted.ok()?.spec)
}

/// Returns a new name for a draft that has a preset's name, but is no longer that preset.
pub(super) fn edited_preset(before: &Value, draft: &Value) -> Option<String> {
    let preset = presets::named(draft["name"].as_str()?)?;
    // An adapted preset can have any mean, so only the change itself shows that the user has typed one.
    let is_retuned = before["name"] == draft["name"] && !has_same_normalisation(before, draft);
    let is_preset = !is_retuned && Spec::read(draft.to_string()).is_ok_and(|spec| preset_of(&spec).is_some());
    (!is_preset).then(|| format!("{}, edited", preset.name))
}

pub(super) fn has_same_normalisation(before: &Value, after: &Value) -> bool {
    ["mean", "std"].into_iter().all(|field| before["data"][field] == after["data"][field])
}
