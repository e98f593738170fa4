//! Puts a kernel's WGSL together: the files under `wgsl/`, and the graph's numbers as their constants.

use derby_graph::random::Mask;
use derby_graph::{Optimizer, Pointwise, Shape, UpdateRule};

use crate::layout::Layout;
use crate::stage::{Stage, THREADS};
use crate::tiling::{Style, Tiling};

pub(crate) struct Shader(String);

impl Shader {
    pub(crate) fn new() -> Self {
        Self(include_str!("wgsl/bindings.wgsl").into()).sizes(&[("THREADS", THREADS)])
    }

    /// Without a net's bindings.
    pub(crate) fn bare() -> Self {
        Self(String::new())
    }

    pub(crate) fn text(mut self, text: &str) -> Self {
        self.0 += text;
        self
    }

    pub(crate) fn sizes(self, constants: &[(&str, usize)]) -> Self {
        constants.iter().fold(self, |shader, (name, value)| shader.text(&format!("const {name} = {value}u;\n")))
    }

    pub(crate) fn numbers(self, constants: &[(&str, f64)]) -> Self {
        constants
            .iter()
            .fold(self, |shader, &(name, value)| shader.text(&format!("const {name} = {};\n", float(value))))
    }

    /// What every kernel of a stage knows, with `wgsl/stage.wgsl`.
    pub(crate) fn stage(stage: &Stage, before: &Stage) -> Self {
        let Stage { input, output, .. } = stage;
        let (window, padding) = stage.window();
        let chain: String = stage.chain.iter().map(|&(pointwise, shape)| link(pointwise, shape)).collect();
        Self::new()
            .sizes(&[("WINDOW", window.size), ("STRIDE", window.stride), ("PADDING", padding)])
            .sizes(&[("IN_CHANNELS", input.channels), ("IN_ROWS", input.rows), ("IN_COLUMNS", input.columns)])
            .sizes(&[("OUT_CHANNELS", output.channels), ("OUT_ROWS", output.rows), ("OUT_COLUMNS", output.columns)])
            .sizes(&[("INPUT", before.at), ("OUTPUT", stage.at)])
            .sizes(&[("ROWS", stage.rows.start), ("ROW_SIZE", stage.row_size()), ("RUNNING", stage.running)])
            .sizes(&[("GRADIENTS", stage.gradients), ("PARTS", stage.parts), ("SAVED", stage.saved)])
            .sizes(&[("HAS_DERIVATIVE", (stage.needs_gradient && !stage.chain.is_empty()).into())])
            .sizes(&[
                ("INPUT_HAS_DERIVATIVE", (!before.chain.is_empty()).into()),
                ("PASSES_BACK", before.needs_gradient.into()),
            ])
            .text(&include_str!("wgsl/stage.wgsl").replace("// CHAIN\n", &chain))
    }

    /// One copy of the tiled product, whose names end in `_{name}`.
    pub(crate) fn product(self, name: &str, tiling: Tiling) -> Self {
        let Tiling { style, rows, columns, width, layers, depth, row_groups } = tiling;
        let sizes = [
            ("TILE_ROWS$", rows),
            ("TILE_COLUMNS$", columns),
            ("WIDTH$", width),
            ("LAYERS$", layers),
            ("TILE_DEPTH$", depth),
            ("ROW_GROUPS$", row_groups),
        ];
        let text = match style {
            Style::Shared => include_str!("wgsl/product.wgsl"),
            Style::Direct => include_str!("wgsl/product_direct.wgsl"),
        };
        let copy = Self(text.into()).sizes(&sizes);
        self.text(&copy.0.replace('$', &format!("_{name}")))
    }

    pub(crate) fn update(layout: &Layout, optimizer: Optimizer) -> Self {
        let (rule, [first, second], eps) = match optimizer.rule {
            UpdateRule::Sgd { momentum, nesterov: true } => ("nesterov", [momentum, 0.0], 0.0),
            UpdateRule::Sgd { momentum, .. } if momentum > 0.0 => ("momentum", [momentum, 0.0], 0.0),
            UpdateRule::Sgd { .. } => ("descent", [0.0; 2], 0.0),
            UpdateRule::Adam { betas, eps, .. } => ("adam", betas, eps),
            UpdateRule::Adadelta { rho, eps } => ("adadelta", [rho, 0.0], eps),
        };
        let lookups = layout.stages.iter().filter(|stage| !stage.rows.is_empty()).map(|stage| {
            let parts = stage.gradient_copies();
            let (start, size, at) = (stage.rows.start, stage.rows.len(), stage.gradients);
            format!("    if index >= {start}u {{ place = Place({at}u + index - {start}u, {size}u, {parts}u); }}\n")
        });
        let text =
            include_str!("wgsl/update.wgsl").replace("// LAYERS\n", &lookups.collect::<String>()).replace("RULE", rule);
        let blend = [("KEEP_1", first), ("TAKE_1", 1.0 - first), ("KEEP_2", second), ("TAKE_2", 1.0 - second)];
        // A GPU may flush a smaller ε to zero, and the rows' padding would then be 0/0.
        let rest = [("EPS", eps.max(f32::MIN_POSITIVE.into())), ("DECAY", optimizer.gradient_decay())];
        Self::new().sizes(&[("TRAINED", layout.trained)]).numbers(&blend).numbers(&rest).text(&text)
    }

    pub(crate) fn finish(self) -> String {
        self.0
    }
}

/// Writes one pointwise operator as a line of `finish` in `wgsl/stage.wgsl`, which has the functions that it calls.
fn link(pointwise: Pointwise, shape: Shape) -> String {
    let call = match pointwise {
        Pointwise::Flatten => "point".into(),
        Pointwise::Relu => "relu_layer(point)".into(),
        Pointwise::Tanh => "tanh_layer(point)".into(),
        Pointwise::Sigmoid => "sigmoid_layer(point)".into(),
        Pointwise::Gelu => "gelu_layer(point)".into(),
        Pointwise::Dropout(dropout) => {
            let key = dropout.key.bits();
            let Mask { threshold, scale, .. } = dropout.mask(0);
            let scale = float(scale.into());
            let span = dropout.span(shape);
            format!("dropout(point, {key}u, {threshold}u, {scale}, feature / {span}u, OUT_SIZE / {span}u, quad)")
        }
    };
    format!("    point = {call};\n")
}

/// WGSL has no literal for infinity.
fn float(value: f64) -> String {
    format!("{:e}f", (value as f32).clamp(-3e38, 3e38))
}
