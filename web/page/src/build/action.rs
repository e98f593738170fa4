//! What the user can do to the net.

use derby_spec::Spec;
use derby_spec::presets::Preset;

use super::draft::Edit;

pub(crate) enum BuildAction {
    ChoosePreset(Preset),
    /// Limits the numbers of training and test images, or with `None` lifts the limits.
    ChooseSubset(Option<(usize, usize)>),
    Edit(Edit),
    /// Makes the edit only if the spec can still run afterwards.
    TryEdit(Edit),
    /// Sets the learning rate for the whole run, in place of any changes along the way.
    SetRate(f64),
    /// Folds or unfolds the residual that has this path.
    ToggleFold(String),
    /// Shows or hides the boxes for the layers' names.
    ToggleNames,
    TypeJson(String),
    /// The user has picked a spec's file, which has this text.
    SpecPicked(String),
    /// The user has picked a file of weights, which `io` holds. This is the spec that it names, if any.
    WeightsPicked(Option<Box<Spec>>),
    Undo,
    Redo,
    CopyScript,
    SaveScript,
}
