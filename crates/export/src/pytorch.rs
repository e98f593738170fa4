//! "Copy as PyTorch": `assets/train_template.py` with a plan written into it.

use derby_dataset::blob::Details;
use derby_graph::{Optimizer, Shape, UpdateRule};
use derby_spec::net::{Layer, LayerKind};
use derby_spec::{Decay, Plan, Schedule};
use serde_json::{Value, json};

const TEMPLATE: &str = include_str!("../../../assets/train_template.py");

/// The files that a script uses unless it is given others. A relative path starts from the script's folder.
#[derive(Default)]
pub struct ScriptFiles<'a> {
    /// The safetensors to start from.
    pub weights: Option<String>,
    /// The blob of the user's set.
    pub set: Option<String>,
    /// The script saves them with its weights.
    pub details: Option<&'a Details>,
}

/// Returns a Python script that trains the plan's net in plain PyTorch.
pub fn pytorch_script(plan: &Plan) -> String {
    pytorch_script_with(plan, &ScriptFiles::default())
}

/// Does the same as [`pytorch_script`], for a net that has been trained already.
pub fn pytorch_script_with(plan: &Plan, files: &ScriptFiles) -> String {
    let spec = plan.spec();
    let (before, rest) = TEMPLATE.split_once("# >>>").unwrap_or_default();
    let (_, after) = rest.split_once("# <<<\n").unwrap_or_default();
    let functions = [
        format!("def make_model() -> nn.Sequential:\n    return {}", sequential(spec.net(), 1)),
        format!(
            "def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:\n    return {}",
            optimizer(spec.graph().optimizer(), &spec.to_value()["optimizer"])
        ),
        format!("def rate_factor(step: int, epoch: int, steps: int) -> float:\n    {}", schedule(spec.schedule())),
    ];
    format!("{before}{}\n\n\n{}\n\n\n{after}", settings(plan, files), functions.join("\n\n\n"))
}

fn settings(plan: &Plan, files: &ScriptFiles) -> String {
    let spec = plan.spec();
    let data = plan.data();
    let Shape { channels, rows, columns, .. } = spec.image_shape();
    let window = spec.input_shape();
    let flag = |is_set: bool| literal(&is_set.into());
    let is_synthetic = spec.synthetic().is_some();
    let statistic = |which: usize| json!((0..channels).map(|at| spec.normalisation(at)[which]).collect::<Vec<_>>());
    let changes = spec.rate_changes().iter().map(|change| format!("{}: {:?}", change.step, change.lr));
    let names = spec.net().iter().filter_map(|layer| Some((&layer.path, layer.name.as_ref()?)));
    let path = |path: &Option<String>| path.as_deref().map_or("None".into(), text);
    let details = files.details.map(|details| ("set", json!(details).to_string()));
    let metadata = [("format", "pt".into()), ("spec", spec.to_json())].into_iter().chain(details);
    [
        format!("NAME = {}", text(spec.name().unwrap_or("a spec"))),
        format!("WEIGHTS: str | None = {}", path(&files.weights)),
        format!("DATA: str | None = {}", path(&files.set)),
        format!(
            "IS_MNIST, IS_SYNTHETIC, NEEDS_INIT = {}, {}, {}",
            flag(spec.source().is_none() && !is_synthetic),
            flag(is_synthetic),
            flag(spec.init().is_some())
        ),
        format!("SEED, BATCH_SIZE, EPOCHS = {}, {}, {}", spec.seed(), plan.batch_size(), spec.epochs()),
        format!("MEAN, STD = {}, {}", statistic(0), statistic(1)),
        format!("TRAIN_IMAGES, TEST_IMAGES, CLASSES = {}, {}, {}", data.train, data.test, data.classes),
        format!(
            "SHAPE, WINDOW, PAD, FLIP = ({channels}, {rows}, {columns}), ({}, {}), {}, {}",
            window.rows,
            window.columns,
            spec.augment().pad,
            flag(spec.augment().flip)
        ),
        format!("LABEL_SMOOTHING = {:?}", spec.graph().label_smoothing()),
        format!("RATE_CHANGES: dict[int, float] = {{{}}}", lines(changes, 0)),
        format!(
            "LAYER_NAMES: dict[str, str] = {{{}}}",
            lines(names.map(|(path, name)| format!("{}: {}", text(path), text(name))), 0)
        ),
        "# It is saved with the weights, for `digit-derby predict` and `export`.".into(),
        format!("METADATA = {{{}}}", lines(metadata.map(|(key, value)| format!("{}: {}", text(key), text(&value))), 0)),
    ]
    .join("\n")
}

/// Lists items between the brackets of a line that is indented `depth` times. An empty list stays on that line.
fn lines(items: impl IntoIterator<Item = String>, depth: usize) -> String {
    let indent = "    ".repeat(depth);
    let lines: String = items.into_iter().map(|item| format!("\n{indent}    {item},")).collect();
    if lines.is_empty() { lines } else { format!("{lines}\n{indent}") }
}

/// `layers` are one list with all that nests in it. A module's path is then its layer's.
fn sequential(mut layers: &[Layer], depth: usize) -> String {
    let mut modules = Vec::new();
    while let [layer, rest @ ..] = layers {
        let (nested, later) = rest.split_at(layer.branch_lengths.iter().sum());
        modules.push(module(layer, nested, depth + 1));
        layers = later;
    }
    format!("nn.Sequential({})", lines(modules, depth))
}

fn module(layer: &Layer, nested: &[Layer], depth: usize) -> String {
    let inputs = layer.input.channels;
    let unless = |bias| if bias { "" } else { ", bias=False" };
    match layer.kind {
        LayerKind::Conv2d { channels, kernel, stride, padding, bias } => {
            format!("nn.Conv2d({inputs}, {channels}, {kernel}, stride={stride}, padding={padding}{})", unless(bias))
        }
        LayerKind::MaxPool { size, stride, padding } => {
            format!("nn.MaxPool2d({size}, stride={stride}, padding={padding})")
        }
        LayerKind::AvgPool { size, stride, padding } => {
            format!("nn.AvgPool2d({size}, stride={stride}, padding={padding})")
        }
        LayerKind::GlobalAvgPool => "nn.AdaptiveAvgPool2d(1)".into(),
        LayerKind::Linear { units, bias } => format!("nn.Linear({inputs}, {units}{})", unless(bias)),
        LayerKind::BatchNorm => format!("nn.BatchNorm{}d({inputs})", if layer.input.is_flat { 1 } else { 2 }),
        LayerKind::Flatten => "nn.Flatten()".into(),
        LayerKind::Relu => "nn.ReLU()".into(),
        LayerKind::Tanh => "nn.Tanh()".into(),
        LayerKind::Sigmoid => "nn.Sigmoid()".into(),
        LayerKind::Gelu => "nn.GELU()".into(),
        LayerKind::Dropout { p } => format!("nn.Dropout({p:?})"),
        LayerKind::Dropout2d { p } => format!("nn.Dropout2d({p:?})"),
        LayerKind::Residual => {
            let (layers, shortcut) = nested.split_at(layer.branch_lengths[0]);
            format!("Residual({})", lines([layers, shortcut].map(|branch| sequential(branch, depth + 1)), depth))
        }
    }
}

/// `fields` are the spec's, which have PyTorch's names.
fn optimizer(optimizer: Optimizer, fields: &Value) -> String {
    let class = match optimizer.rule {
        UpdateRule::Sgd { .. } => "SGD",
        UpdateRule::Adam { decoupled: false, .. } => "Adam",
        UpdateRule::Adam { decoupled: true, .. } => "AdamW",
        UpdateRule::Adadelta { .. } => "Adadelta",
    };
    let fields = fields.as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
    let arguments: String = fields.map(|(name, value)| format!(", {name}={}", literal(value))).collect();
    format!("torch.optim.{class}(model.parameters(){arguments})")
}

/// Returns the body of `rate_factor`.
fn schedule(schedule: &Schedule) -> String {
    let warmup = schedule.warmup_steps();
    let done = format!("max(step - {warmup}, 0) / max(steps - {warmup}, 1)");
    let decay = match &schedule.decay {
        Decay::Constant => "1.0".into(),
        Decay::Step { every, gamma } => format!("{} ** (epoch // {every})", json!(gamma)),
        Decay::Milestones { epochs, gamma } => {
            format!("{} ** sum(epoch >= milestone for milestone in {})", json!(gamma), json!(epochs))
        }
        Decay::Cosine => format!("(1 + math.cos(math.pi * {done})) / 2"),
        Decay::Linear => format!("(1 - {done})"),
    };
    if warmup == 0 { format!("return {decay}") } else { format!("return min((step + 1) / {warmup}, 1) * {decay}") }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Array(items) => format!("({})", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        number => number.to_string(),
    }
}

/// A string literal in plain ASCII, whatever the user wrote.
fn text(words: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", words.chars().map(escaped).collect::<String>())
}
