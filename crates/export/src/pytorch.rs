//! "Copy as PyTorch": `assets/train_template.py` with a plan written into it.

use derby_graph::{Operation, Operator, Optimizer, Pointwise, UpdateRule, Window};
use derby_spec::{Decay, Plan, Schedule};
use serde_json::{Value, json};

const TEMPLATE: &str = include_str!("../../../assets/train_template.py");

/// Returns a Python script that trains the plan's net in plain PyTorch.
pub fn pytorch_script(plan: &Plan) -> String {
    let spec = plan.spec();
    let json = spec.to_value();
    let graph = spec.graph();
    let (before, rest) = TEMPLATE.split_once("# >>>").unwrap_or_default();
    let (_, after) = rest.split_once("# <<<\n").unwrap_or_default();
    let modules: String =
        graph.operations().iter().map(|operation| format!("        {},\n", module(operation))).collect();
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
            optimizer(graph.optimizer(), &json["optimizer"])
        ),
        format!("def rate_factor(step: int, epoch: int, steps: int) -> float:\n    {}", schedule(spec.schedule())),
    ];
    format!("{before}{}\n\n\n{}\n\n\n{after}", settings.join("\n"), functions.join("\n\n\n"))
}

fn module(operation: &Operation) -> String {
    let input = operation.input().shape;
    let inputs = input.channels;
    let outputs = operation.output.shape.channels;
    match operation.operator {
        Operator::Conv2d { window: Window { size, stride, padding }, .. } => {
            format!("nn.Conv2d({inputs}, {outputs}, {size}, stride={stride}, padding={padding})")
        }
        Operator::MaxPool(Window { size, stride, .. }) => format!("nn.MaxPool2d({size}, stride={stride})"),
        Operator::AvgPool(Window { size, stride, .. }) => format!("nn.AvgPool2d({size}, stride={stride})"),
        Operator::GlobalAvgPool | Operator::Add => unimplemented!(),
        Operator::Linear { .. } => format!("nn.Linear({inputs}, {outputs})"),
        Operator::BatchNorm => format!("nn.BatchNorm{}d({inputs})", if input.is_flat { 1 } else { 2 }),
        Operator::Pointwise(pointwise) => match pointwise {
            Pointwise::Flatten => "nn.Flatten()".into(),
            Pointwise::Relu => "nn.ReLU()".into(),
            Pointwise::Tanh => "nn.Tanh()".into(),
            Pointwise::Sigmoid => "nn.Sigmoid()".into(),
            Pointwise::Gelu => "nn.GELU()".into(),
            Pointwise::Dropout(dropout) => {
                format!("nn.Dropout{}({:?})", if dropout.per_channel { "2d" } else { "" }, dropout.p)
            }
        },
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

fn schedule(schedule: &Schedule) -> String {
    let warmup = schedule.warmup_steps();
    match &schedule.decay {
        Decay::Linear => unimplemented!(),
        Decay::Constant => "return 1.0".into(),
        Decay::Step { every, gamma } => format!("return {} ** (epoch // {every})", json!(gamma)),
        Decay::Milestones { epochs, gamma } => {
            format!("return {} ** sum(epoch >= milestone for milestone in {})", json!(gamma), json!(epochs))
        }
        Decay::Cosine => format!(
            "if step < {warmup}:\n        return (step + 1) / {warmup}\n    return (1 + math.cos(math.pi * (step - {warmup}) / max(steps - {warmup}, 1))) / 2"
        ),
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
