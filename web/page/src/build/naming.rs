//! A preset's name, or that of a lesson's run, describes one spec. A spec that was changed must not keep it.

use derby_spec::Spec;
use derby_spec::presets::{self, Preset, SUBSETS};
use serde_json::Value;

/// The name of a lesson's run once it is changed. The run was named for the very thing that its reader changes.
pub(crate) const EXPERIMENT: &str = "Your experiment";

/// Returns the preset that this spec is, apart from its subset.
pub(super) fn preset_of(spec: &Spec) -> Option<Preset> {
    let whole = spec.clone().with_limits(None, None);
    let is_same_net =
        |preset: &Preset| SUBSETS.into_iter().any(|subset| preset.on_subset(subset).with_limits(None, None) == whole);
    presets::find(spec.name()?).filter(is_same_net)
}

/// Returns a new name for a draft that has a preset's name, but is no longer that preset.
pub(super) fn edited_preset(draft: &Value) -> Option<String> {
    let preset = presets::find(draft["name"].as_str()?)?;
    let is_preset = Spec::read(draft.to_string()).is_ok_and(|spec| preset_of(&spec).is_some());
    (!is_preset).then(|| format!("{}, edited", preset.name))
}
