//! "Copy as PyTorch": `assets/train_template.py` with a plan written into it.

use derby_spec::{Layer, LayerKind, Plan, Shape};
use serde_json::Value;

const TEMPLATE: &str = include_str!("../../../../assets/train_template.py");

pub(crate) fn pytorch(plan: &Plan) -> String {
    let (spec, json) = (plan.spec(), plan.spec().to_value());
    let (before, rest) = TEMPLATE.split_once("# >>>").unwrap_or_default();
    let (_, after) = rest.split_once("# <<<\n").unwrap_or_default();
    let modules: String = spec.layers().iter().map(|layer| format!("        {},\n", module(layer))).collect();
    let settings = [
        format!("NAME = {}", text(spec.name().unwrap_or("a spec"))),
        format!("IS_MNIST = {}", literal(&spec.source().is_none().into())),
        format!("SEED, BATCH_SIZE, EPOCHS = {}, {}, {}", spec.seed(), plan.batch_size(), spec.epochs()),
        format!("MEAN, STD = {}, {}", json["data"]["mean"], json["data"]["std"]),
        format!("TRAIN_IMAGES, TEST_IMAGES = {}, {}", plan.data().train, plan.data().test),
    ];
    let loading = if spec.init().is_some() {
        "    # The spec starts from imported weights: load them with safetensors.torch.load_model.\n"
    } else {
        ""
    };
    let functions = [
        format!("def make_model() -> nn.Sequential:\n{loading}    return nn.Sequential(\n{modules}    )"),
        format!(
            "def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:\n    return {}",
            optimizer(&json["optimizer"])
        ),
        format!("def rate_factor(step: int, epoch: int, steps: int) -> float:\n    {}", schedule(&json["schedule"])),
    ];
    format!("{before}{}\n\n\n{}\n\n\n{after}", settings.join("\n"), functions.join("\n\n\n"))
}

fn module(layer: &Layer) -> String {
    let inputs = layer.input.channels();
    match layer.kind {
        LayerKind::Conv2d { channels, kernel, stride, padding } => {
            format!("nn.Conv2d({inputs}, {channels}, {kernel}, stride={stride}, padding={padding})")
        }
        LayerKind::MaxPool { size, stride } => format!("nn.MaxPool2d({size}, stride={stride})"),
        LayerKind::AvgPool { size, stride } => format!("nn.AvgPool2d({size}, stride={stride})"),
        LayerKind::Linear { units } => format!("nn.Linear({inputs}, {units})"),
        LayerKind::BatchNorm => {
            format!("nn.BatchNorm{}d({inputs})", if matches!(layer.input, Shape::Image { .. }) { 2 } else { 1 })
        }
        LayerKind::Dropout { p } => format!("nn.Dropout({p:?})"),
        LayerKind::Dropout2d { p } => format!("nn.Dropout2d({p:?})"),
        LayerKind::Relu => "nn.ReLU()".into(),
        kind => format!("nn.{}{}()", kind.name()[..1].to_uppercase(), &kind.name()[1..]),
    }
}

/// A spec's fields have PyTorch's names.
fn optimizer(json: &Value) -> String {
    let class = ["SGD", "Adam", "AdamW", "Adadelta"].into_iter().find(|class| json["type"] == class.to_lowercase());
    let fields = json.as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
    let arguments: String = fields.map(|(name, value)| format!(", {name}={}", literal(value))).collect();
    format!("torch.optim.{}(model.parameters(){arguments})", class.unwrap_or_default())
}

fn schedule(json: &Value) -> String {
    let (gamma, warmup) = (&json["gamma"], &json["warmup_steps"]);
    match json["type"].as_str() {
        Some("step") => format!("return {gamma} ** (epoch // {})", json["every"]),
        Some("milestones") => format!("return {gamma} ** sum(epoch >= milestone for milestone in {})", json["epochs"]),
        Some("cosine") => format!(
            "if step < {warmup}:\n        return (step + 1) / {warmup}\n    return (1 + math.cos(math.pi * (step - {warmup}) / max(steps - {warmup}, 1))) / 2"
        ),
        _ => "return 1.0".into(),
    }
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
