//! The grammar of layers: their fields, with ranges and defaults.

use serde_json::Value;

use super::layer::{Branches, Entry, LayerKind, LayerType};
use crate::error::layer_place;
use crate::fields::{BELOW_ONE, COUNT, FLAG, Fields, Rule, WHOLE};
use crate::{SpecError, limits};

const NAME: Rule<String> = Rule {
    wanted: "1 to 200 printable characters in quotes, such as \"conv1\"",
    read: |value| {
        let is_fit = |name: &&str| (1..=200).contains(&name.chars().count()) && !name.contains(char::is_control);
        value.as_str().filter(is_fit).map(str::to_owned)
    },
};

/// Reads the list of layers in one of `parent`'s fields. Their paths start with `prefix`.
pub(crate) fn entries(parent: &Fields, field: &str, prefix: &str) -> Result<Vec<Entry>, SpecError> {
    const WANTED: &str = r#"a list such as [{"type": "flatten"}, {"type": "linear", "units": 10}]"#;
    let value = parent.raw(field).ok_or_else(|| parent.missing(field, WANTED))?;
    let list = value.as_array().ok_or_else(|| parent.error(format!("`{field}` is not a list; use {WANTED}")))?;
    list.iter().enumerate().map(|(index, value)| entry(format!("{prefix}{index}"), value)).collect()
}

pub(super) fn entry(path: String, value: &Value) -> Result<Entry, SpecError> {
    let mut layer = Fields::of_typed(value, format!("layer {path}"))?;
    let kind: LayerType = layer.kind()?;
    layer.place = layer_place(&path, kind.into());
    Ok(Entry {
        kind: settings(kind, &layer)?,
        branches: (kind == LayerType::Residual).then(|| branches(&path, &layer)).transpose()?,
        name: layer.optional("name", NAME)?,
    })
}

fn branches(path: &str, residual: &Fields) -> Result<Branches, SpecError> {
    if path.matches('.').count() / 2 >= limits::NESTING {
        let most = limits::NESTING;
        return Err(residual.error(format!("residuals nest at most {most} deep; move this one outside the others")));
    }
    let branch = |field| entries(residual, field, &format!("{path}.{field}."));
    Ok(Branches {
        layers: branch("layers")?,
        shortcut: if residual.raw("shortcut").is_some() { branch("shortcut")? } else { Vec::new() },
    })
}

fn settings(kind: LayerType, layer: &Fields) -> Result<LayerKind, SpecError> {
    let allow = |own: &[&str]| layer.allow(&[&["type"], own, &["name"]].concat());
    let plain = |kind| allow(&[]).map(|()| kind);
    let pool = || {
        allow(&["size", "stride", "padding"])?;
        let size = layer.required("size", COUNT)?;
        let padding = layer.or("padding", WHOLE, 0)?;
        if padding > size / 2 {
            let most = size / 2;
            return Err(layer.error(format!("`padding` is {padding}, over half of `size`; use {most} or less")));
        }
        Ok((size, layer.or("stride", COUNT, size)?, padding))
    };
    let chance = || allow(&["p"]).and_then(|()| layer.required("p", BELOW_ONE));
    match kind {
        LayerType::Conv2d => {
            allow(&["channels", "kernel", "stride", "padding", "bias"])?;
            Ok(LayerKind::Conv2d {
                channels: layer.required("channels", COUNT)?,
                kernel: layer.required("kernel", COUNT)?,
                stride: layer.or("stride", COUNT, 1)?,
                padding: layer.or("padding", WHOLE, 0)?,
                bias: layer.or("bias", FLAG, true)?,
            })
        }
        LayerType::MaxPool => pool().map(|(size, stride, padding)| LayerKind::MaxPool { size, stride, padding }),
        LayerType::AvgPool => pool().map(|(size, stride, padding)| LayerKind::AvgPool { size, stride, padding }),
        LayerType::GlobalAvgPool => plain(LayerKind::GlobalAvgPool),
        LayerType::Linear => {
            allow(&["units", "bias"])?;
            Ok(LayerKind::Linear { units: layer.required("units", COUNT)?, bias: layer.or("bias", FLAG, true)? })
        }
        LayerType::Flatten => plain(LayerKind::Flatten),
        LayerType::Relu => plain(LayerKind::Relu),
        LayerType::Gelu => plain(LayerKind::Gelu),
        LayerType::Tanh => plain(LayerKind::Tanh),
        LayerType::Sigmoid => plain(LayerKind::Sigmoid),
        LayerType::BatchNorm => plain(LayerKind::BatchNorm),
        LayerType::Dropout => chance().map(|p| LayerKind::Dropout { p }),
        LayerType::Dropout2d => chance().map(|p| LayerKind::Dropout2d { p }),
        LayerType::Residual => allow(&["layers", "shortcut"]).map(|()| LayerKind::Residual),
    }
}
