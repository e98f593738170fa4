//! How each of a spec's settings is typed.

use crate::ui::fields::FieldKind;

/// Returns the kind of box for the setting that has this name.
pub(super) fn field_kind(name: &str) -> FieldKind {
    match name {
        "name" => FieldKind::Text,
        "bias" | "flip" => FieldKind::Flag,
        "mean" | "std" => FieldKind::Numbers,
        "label_smoothing" | "lr" | "momentum" | "rho" | "weight_decay" | "gamma" | "target_accuracy" | "p" => {
            FieldKind::Number
        }
        _ => FieldKind::Count,
    }
}
