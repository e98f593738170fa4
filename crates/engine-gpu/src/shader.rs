//! Puts a kernel's WGSL together: the files under `wgsl/`, and the graph's numbers as their constants.

use derby_graph::random::Mask;
use derby_graph::{Optimizer, Pointwise, Shape, UpdateRule};

use crate::arena::Place;
use crate::bank::{Bank, Member};
use crate::layout::{ORDER, PIXELS};
use crate::schedule::{Job, Pass};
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

    pub(crate) fn flags(self, constants: &[(&str, bool)]) -> Self {
        constants.iter().fold(self, |shader, (name, value)| shader.text(&format!("const {name} = {value};\n")))
    }

    /// What every kernel of a stage knows, with `wgsl/stage.wgsl`.
    pub(crate) fn stage(stage: &Stage, pass: &Pass) -> Self {
        let Stage { input, output, .. } = stage;
        let window = stage.window();
        // Without the chain, more of the other kernels are equal.
        let chain = stage.chain.iter().filter(|_| pass.job == Job::Forward);
        let chain: String = chain.map(|&(pointwise, shape)| link(pointwise, shape)).collect();
        Self::new()
            .sizes(&[("WINDOW", window.size), ("STRIDE", window.stride), ("PADDING", window.padding)])
            .sizes(&[("IN_CHANNELS", input.channels), ("IN_ROWS", input.rows), ("IN_COLUMNS", input.columns)])
            .sizes(&[("OUT_CHANNELS", output.channels), ("OUT_ROWS", output.rows), ("OUT_COLUMNS", output.columns)])
            .sizes(&[("ROW_SIZE", stage.row_size()), ("PARTS", stage.parts)])
            .flags(&[("HAS_DERIVATIVE", pass.has("derivative")), ("PASSES_BACK", pass.has("input_gradient"))])
            .flags(&[("INPUT_HAS_DERIVATIVE", pass.has("input_derivative")), ("ACCUMULATES", pass.accumulates)])
            .flags(&[("INPUT_IS_RECTIFIED", pass.has("rectified_input"))])
            .text(&include_str!("wgsl/stage.wgsl").replace("// CHAIN\n", &chain))
    }

    /// One copy of the tiled product, whose names end in `_{name}`.
    pub(crate) fn product(self, name: &str, tiling: Tiling) -> Self {
        let Tiling { style, rows, columns, height, width, layers, depth, row_groups } = tiling;
        let sizes = [
            ("TILE_ROWS$", rows),
            ("TILE_COLUMNS$", columns),
            ("HEIGHT$", height),
            ("WIDTH$", width),
            ("LAYERS$", layers),
            ("TILE_DEPTH$", depth),
            ("ROW_GROUPS$", row_groups),
        ];
        let text = match style {
            Style::Shared => include_str!("wgsl/product.wgsl").into(),
            Style::Direct => unrolled(include_str!("wgsl/product_direct.wgsl"), height),
        };
        let copy = Self(text).sizes(&sizes);
        self.text(&copy.0.replace('$', &format!("_{name}")))
    }

    pub(crate) fn update(bank: &Bank, stages: &[Stage], optimizer: Optimizer) -> Self {
        let (rule, [first, second], eps) = match optimizer.rule {
            UpdateRule::Sgd { momentum, nesterov: true } => ("nesterov", [momentum, 0.0], 0.0),
            UpdateRule::Sgd { momentum, .. } if momentum > 0.0 => ("momentum", [momentum, 0.0], 0.0),
            UpdateRule::Sgd { .. } => ("descent", [0.0; 2], 0.0),
            UpdateRule::Adam { betas, eps, .. } => ("adam", betas, eps),
            UpdateRule::Adadelta { rho, eps } => ("adadelta", [rho, 0.0], eps),
        };
        let text = include_str!("wgsl/update.wgsl")
            .replace("// LAYERS\n", &lookup(&bank.members, stages))
            .replace("RULE", rule);
        let blend = [("KEEP_1", first), ("TAKE_1", 1.0 - first), ("KEEP_2", second), ("TAKE_2", 1.0 - second)];
        // A GPU may flush a smaller ε to zero, and the rows' padding would then be 0/0.
        let rest = [("EPS", eps.max(f32::MIN_POSITIVE.into())), ("DECAY", optimizer.gradient_decay())];
        Self::new().sizes(&[("TRAINED", bank.trained as usize)]).numbers(&blend).numbers(&rest).text(&text)
    }

    /// Declares the storage bindings, and turns each `#operand[index]` into an element of the binding that holds it.
    pub(crate) fn bind(self, operands: &[(&str, Place)], bindings: &[Place]) -> String {
        let mut wgsl = String::new();
        for (binding, &place) in (1..).zip(bindings) {
            let (access, element) = if holds_words(place) { ("read", "u32") } else { ("read_write", "vec4f") };
            wgsl +=
                &format!("@group(0) @binding({binding}) var<storage, {access}> buffer_{binding}: array<{element}>;\n");
        }
        let start_of = |operand: &str| {
            let (_, place) = operands.iter().find(|(name, _)| *name == operand)?;
            let holds =
                |bound: &Place| bound.buffer == place.buffer && (bound.at..bound.at + bound.size).contains(&place.at);
            let (binding, bound) = (1..).zip(bindings).find(|(_, bound)| holds(bound))?;
            Some(format!("buffer_{binding}[{}u + ", place.at - bound.at))
        };
        let mut pieces = self.0.split('#');
        wgsl.extend(pieces.next());
        for (operand, rest) in pieces.filter_map(|piece| piece.split_once('[')) {
            wgsl += start_of(operand).as_deref().unwrap_or("absent[");
            wgsl += rest;
        }
        wgsl
    }

    pub(crate) fn finish(self) -> String {
        self.0
    }
}

/// Says whether kernels read this as `u32`s, and never write it.
pub(crate) fn holds_words(place: Place) -> bool {
    [PIXELS, ORDER].contains(&place.buffer)
}

/// Repeats each line that has a `?`, with the numbers below `count` in its place.
fn unrolled(text: &str, count: usize) -> String {
    let copies = |line: &str| if line.contains('?') { count } else { 1 };
    let lines = text.split_inclusive('\n');
    lines.flat_map(|line| (0..copies(line)).map(move |number| line.replace('?', &number.to_string()))).collect()
}

/// Writes a binary search for the member that owns `index`, as a statement of `wgsl/update.wgsl`.
fn lookup(members: &[Member], stages: &[Stage]) -> String {
    if let [Member { stage, rows, size, gradients, .. }] = members {
        return format!("layer = Layer({rows}u, {size}u, {gradients}u, {}u);\n", stages[*stage].gradient_copies());
    }
    let (earlier, later) = members.split_at(members.len() / 2);
    format!("if index < {}u {{\n{}}} else {{\n{}}}\n", later[0].rows, lookup(earlier, stages), lookup(later, stages))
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
