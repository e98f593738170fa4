//! Layers in plain words.

use derby_spec::net::{Layer, LayerKind};

use crate::ui::format;

pub(super) fn title(layer: &Layer) -> &'static str {
    match layer.kind {
        LayerKind::Conv2d { .. } => "Convolution",
        LayerKind::MaxPool { .. } | LayerKind::AvgPool { .. } => "Pooling",
        LayerKind::GlobalAvgPool => "Average",
        LayerKind::Linear { .. } => "Dense",
        LayerKind::Residual => "Residual",
        LayerKind::Flatten => "flatten",
        LayerKind::Relu => "ReLU",
        LayerKind::Tanh => "tanh",
        LayerKind::Sigmoid => "sigmoid",
        LayerKind::Gelu => "GELU",
        LayerKind::BatchNorm => "norm",
        LayerKind::Dropout { .. } | LayerKind::Dropout2d { .. } => "dropout",
    }
}

/// Says what a layer does, in one sentence.
pub(super) fn meaning(layer: &Layer) -> String {
    let inputs = format::count(layer.input.size() as u64);
    match layer.kind {
        LayerKind::Conv2d { channels, kernel, .. } => format!(
            "A convolution slides {} of {kernel}×{kernel} over its input, and each lights up where it finds its own pattern, such as an edge.",
            format::counted(channels, "small filter")
        ),
        LayerKind::MaxPool { size, .. } => format!(
            "Pooling keeps only the strongest value of each {size}×{size} patch, so the pictures shrink and small shifts matter less."
        ),
        LayerKind::AvgPool { size, .. } => {
            format!("Pooling keeps only the mean of each {size}×{size} patch, so the pictures shrink and blur.")
        }
        LayerKind::GlobalAvgPool => {
            "This layer keeps one number of each picture, its mean: how much of a pattern there is, wherever it lies."
                .into()
        }
        LayerKind::Linear { units, .. } => format!(
            "A dense layer has {}, and each weighs all {inputs} numbers before it in its own way and adds them up.",
            format::counted(units, "unit")
        ),
        LayerKind::Residual => {
            "A residual block adds what its layers find to its own input, so that a deep net can still learn.".into()
        }
        LayerKind::Flatten => format!("Flattening lays the pictures out as one list of {inputs} numbers."),
        LayerKind::Relu => {
            "ReLU turns negative values to zero, a bend without which many layers could do no more than one.".into()
        }
        LayerKind::Tanh => {
            "Tanh squeezes every value between −1 and 1, a bend without which many layers could do no more than one."
                .into()
        }
        LayerKind::Sigmoid => {
            "Sigmoid squeezes every value between 0 and 1, a bend without which many layers could do no more than one."
                .into()
        }
        LayerKind::Gelu => {
            "GELU fades negative values smoothly to zero, a bend without which many layers could do no more than one."
                .into()
        }
        LayerKind::BatchNorm => "Batch norm keeps the values at a steady size, which lets the net learn faster.".into(),
        LayerKind::Dropout { p } | LayerKind::Dropout2d { p } => format!(
            "Dropout hides a random {:.0}% of its input at each step of training, so that the net cannot learn the images by heart.",
            100.0 * p
        ),
    }
}
