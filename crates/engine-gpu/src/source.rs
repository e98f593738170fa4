//! Puts a kernel's WGSL together: the files under `wgsl/`, and the spec's figures as their constants.

use derby_spec::{LayerKind, Optimizer, Spec};

use crate::layout::{Layout, Stage, THREADS};
use crate::tiling::{Style, Tiling};

pub(crate) struct Source(String);

impl Source {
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
        constants.iter().fold(self, |source, (name, value)| source.text(&format!("const {name} = {value}u;\n")))
    }

    pub(crate) fn numbers(self, constants: &[(&str, f64)]) -> Self {
        constants
            .iter()
            .fold(self, |source, &(name, value)| source.text(&format!("const {name} = {};\n", float(value))))
    }

    /// What every kernel of a stage knows, with `wgsl/stage.wgsl`.
    pub(crate) fn stage(spec: &Spec, stage: &Stage, before: &Stage) -> Self {
        let (window, stride, padding) = match stage.kind() {
            Some(LayerKind::Conv2d { kernel, stride, padding, .. }) => (kernel, stride, padding),
            Some(LayerKind::MaxPool { size, stride } | LayerKind::AvgPool { size, stride }) => (size, stride, 0),
            _ => (1, 1, 0),
        };
        let chain: String =
            stage.chain.iter().map(|(index, layer)| link(*index, layer.kind, layer.input.area())).collect();
        Self::new()
            .sizes(&[("SEED", spec.seed() as usize), ("WINDOW", window), ("STRIDE", stride), ("PADDING", padding)])
            .sizes(&[("IN_CHANNELS", stage.input.channels()), ("IN_SIDE", stage.input.side()), ("INPUT", before.at)])
            .sizes(&[
                ("OUT_CHANNELS", stage.output.channels()),
                ("OUT_SIDE", stage.output.side()),
                ("OUTPUT", stage.at),
            ])
            .sizes(&[("ROWS", stage.rows.start), ("ROW_SIZE", stage.row_size()), ("RUNNING", stage.running)])
            .sizes(&[("GRADIENTS", stage.gradients), ("PARTS", stage.parts), ("NOTES", stage.notes)])
            .sizes(&[("HAS_SLOPE", (stage.needs_gradient && !stage.chain.is_empty()).into())])
            .sizes(&[
                ("INPUT_HAS_SLOPE", (!before.chain.is_empty()).into()),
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

    pub(crate) fn update(layout: &Layout, optimizer: Optimizer) -> Option<Self> {
        let (rule, [first, second], eps, decay) = match optimizer {
            Optimizer::Sgd { momentum, nesterov, weight_decay, .. } => (
                if nesterov {
                    "nesterov"
                } else if momentum > 0.0 {
                    "momentum"
                } else {
                    "descent"
                },
                [momentum, 0.0],
                0.0,
                weight_decay,
            ),
            Optimizer::Adam { betas, eps, weight_decay, .. } => ("adam", betas, eps, weight_decay),
            Optimizer::AdamW { betas, eps, .. } => ("adam", betas, eps, 0.0),
            Optimizer::Adadelta { rho, eps, weight_decay, .. } => ("adadelta", [rho, 0.0], eps, weight_decay),
            _ => return None,
        };
        let lookups = layout.stages.iter().filter(|stage| !stage.rows.is_empty()).map(|stage| {
            let parts = if stage.kind() == Some(LayerKind::BatchNorm) { 1 } else { stage.parts };
            let (start, size, at) = (stage.rows.start, stage.rows.len(), stage.gradients);
            format!("    if index >= {start}u {{ place = Place({at}u + index - {start}u, {size}u, {parts}u); }}\n")
        });
        let text =
            include_str!("wgsl/update.wgsl").replace("// LAYERS\n", &lookups.collect::<String>()).replace("RULE", rule);
        let blend = [("KEEP_1", first), ("TAKE_1", 1.0 - first), ("KEEP_2", second), ("TAKE_2", 1.0 - second)];
        // A GPU may flush a smaller ε to zero, and the rows' padding would then be 0/0.
        let rest = [("EPS", eps.max(f32::MIN_POSITIVE.into())), ("DECAY", decay)];
        Some(Self::new().sizes(&[("TRAINED", layout.trained)]).numbers(&blend).numbers(&rest).text(&text))
    }

    pub(crate) fn finish(self) -> String {
        self.0
    }
}

/// One pointwise layer, as a line of `finish` in `wgsl/stage.wgsl`.
fn link(index: usize, kind: LayerKind, area: usize) -> String {
    let dropout = |p: f64, shared: usize| {
        let (threshold, scale) = ((p * 2f64.powi(32)) as u32, float(1.0 / (1.0 - p)));
        format!("dropout(point, {index}u, {threshold}u, {scale}, feature / {shared}u, OUT_SIZE / {shared}u, quad)")
    };
    let call = match kind {
        LayerKind::Dropout { p } => dropout(p, 1),
        LayerKind::Dropout2d { p } => dropout(p, area),
        _ => format!("{}_layer(point)", kind.name()),
    };
    format!("    point = {call};\n")
}

/// WGSL has no literal for infinity.
fn float(value: f64) -> String {
    format!("{:e}f", (value as f32).clamp(-3e38, 3e38))
}
