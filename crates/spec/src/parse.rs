//! The spec's grammar: which fields exist, their ranges and their defaults.

use serde_json::{Map, Value};

use crate::document::{Data, Document, LayerType, OptimizerType, Schedule, ScheduleType};
use crate::error::{WHOLE_SPEC, layer_place};
use crate::fields::{self, BELOW_ONE, COUNT, FLAG, Fields, NOT_NEGATIVE, NUMBER, POSITIVE, Rule, TEXT, WHOLE};
use crate::{LayerKind, Optimizer, Source, SpecError, VERSION, limits};

const FRACTION: Rule<f64> = Rule {
    wanted: "a fraction from 0 to 1, such as 0.98",
    read: |value| fields::number(value).filter(|n| (0.0..=1.0).contains(n)),
};
const BETAS: Rule<[f64; 2]> = Rule {
    wanted: "two numbers of at least 0 and below 1, such as [0.9, 0.999]",
    read: |value| match value.as_array()?.as_slice() {
        [first, second] => Some([fields::below_one(first)?, fields::below_one(second)?]),
        _ => None,
    },
};
const DIGEST: Rule<String> = Rule {
    wanted: "a SHA-256 digest of 64 lower-case hex digits",
    read: |value| value.as_str().filter(|text| crate::is_digest(text)).map(str::to_owned),
};
const EPOCHS: Rule<Vec<usize>> = Rule {
    wanted: "a list of whole numbers, such as [10, 15]",
    read: |value| value.as_array()?.iter().map(fields::whole).collect(),
};

pub(crate) fn document(value: &Value) -> Result<Document, SpecError> {
    let spec = Fields::of(value, WHOLE_SPEC)?;
    // The version comes first: a newer spec may well have fields that are unknown here.
    let version = spec.or("version", COUNT, 1)? as u32;
    if version > VERSION {
        return Err(
            spec.error(format!("`version` is {version}, and this build reads up to {VERSION}; upgrade Digit Derby"))
        );
    }
    spec.allow(&[
        "version",
        "name",
        "seed",
        "data",
        "layers",
        "optimizer",
        "schedule",
        "batch_size",
        "epochs",
        "target_accuracy",
        "eval_every",
        "init",
    ])?;
    let no_optimizer = || spec.missing("optimizer", r#"an object such as {"type": "sgd", "lr": 0.01}"#);
    Ok(Document {
        version,
        name: spec.optional("name", TEXT)?,
        seed: spec.or("seed", WHOLE, 0)? as u32,
        data: data(spec.raw("data").unwrap_or(&Value::Object(Map::new())))?,
        layers: layers(&spec)?,
        optimizer: optimizer(spec.raw("optimizer").ok_or_else(no_optimizer)?)?,
        schedule: spec.raw("schedule").map_or(Ok(Schedule::Constant), schedule)?,
        batch_size: spec.required("batch_size", COUNT)?,
        epochs: spec.required("epochs", COUNT)?,
        target_accuracy: spec.optional("target_accuracy", FRACTION)?,
        eval_every: spec.optional("eval_every", COUNT)?,
        init: spec.optional("init", DIGEST)?,
    })
}

fn data(value: &Value) -> Result<Data, SpecError> {
    let data = Fields::of(value, "data")?;
    data.allow(&["dataset", "mean", "std", "train_limit", "test_limit", "source"])?;
    Ok(Data {
        dataset: data.or("dataset", TEXT, "mnist".into())?.trim().to_lowercase(),
        mean: data.or("mean", NUMBER, 0.1307)?,
        std: data.or("std", POSITIVE, 0.3081)?,
        train_limit: data.optional("train_limit", COUNT)?,
        test_limit: data.optional("test_limit", COUNT)?,
        source: data.raw("source").map(source).transpose()?,
    })
}

fn source(value: &Value) -> Result<Source, SpecError> {
    let source = Fields::of(value, "data.source")?;
    source.allow(&["digest", "train", "test", "classes"])?;
    let [train, test, classes] = ["train", "test", "classes"].map(|name| source.required(name, COUNT));
    let (train, test, classes) = (train?, test?, classes?);
    if train.saturating_add(test) > limits::IMAGES || classes > limits::CLASSES {
        let (images, classes) = (limits::IMAGES, limits::CLASSES);
        return Err(
            source.error(format!("a set has at most {images} images and {classes} classes; choose the set again"))
        );
    }
    Ok(Source { digest: source.required("digest", DIGEST)?, train, test, classes })
}

fn layers(spec: &Fields) -> Result<Vec<LayerKind>, SpecError> {
    const WANTED: &str = r#"a list such as [{"type": "flatten"}, {"type": "linear", "units": 10}]"#;
    let value = spec.raw("layers").ok_or_else(|| spec.missing("layers", WANTED))?;
    let list = value.as_array().ok_or_else(|| spec.error(format!("`layers` is not a list; use {WANTED}")))?;
    if list.len() > limits::LAYERS {
        return Err(spec.error(format!(
            "{} layers are over the limit of {}; use fewer `layers`",
            list.len(),
            limits::LAYERS
        )));
    }
    list.iter().enumerate().map(|(index, value)| layer(index, value)).collect()
}

pub(crate) fn layer(index: usize, value: &Value) -> Result<LayerKind, SpecError> {
    let mut layer = Fields::of(value, format!("layer {index}"))?;
    let kind: LayerType = layer.kind()?;
    layer.place = layer_place(index, kind.into());
    let plain = |kind| layer.allow(&["type"]).map(|()| kind);
    let pool = || {
        layer.allow(&["type", "size", "stride"])?;
        let size = layer.required("size", COUNT)?;
        Ok((size, layer.or("stride", COUNT, size)?))
    };
    let chance = || layer.allow(&["type", "p"]).and_then(|()| layer.required("p", BELOW_ONE));
    match kind {
        LayerType::Conv2d => {
            layer.allow(&["type", "channels", "kernel", "stride", "padding"])?;
            Ok(LayerKind::Conv2d {
                channels: layer.required("channels", COUNT)?,
                kernel: layer.required("kernel", COUNT)?,
                stride: layer.or("stride", COUNT, 1)?,
                padding: layer.or("padding", WHOLE, 0)?,
            })
        }
        LayerType::MaxPool => pool().map(|(size, stride)| LayerKind::MaxPool { size, stride }),
        LayerType::AvgPool => pool().map(|(size, stride)| LayerKind::AvgPool { size, stride }),
        LayerType::Linear => {
            layer.allow(&["type", "units"])?;
            Ok(LayerKind::Linear { units: layer.required("units", COUNT)? })
        }
        LayerType::Flatten => plain(LayerKind::Flatten),
        LayerType::Relu => plain(LayerKind::Relu),
        LayerType::Tanh => plain(LayerKind::Tanh),
        LayerType::Sigmoid => plain(LayerKind::Sigmoid),
        LayerType::BatchNorm => plain(LayerKind::BatchNorm),
        LayerType::Dropout => chance().map(|p| LayerKind::Dropout { p }),
        LayerType::Dropout2d => chance().map(|p| LayerKind::Dropout2d { p }),
    }
}

fn optimizer(value: &Value) -> Result<Optimizer, SpecError> {
    let mut fields = Fields::of(value, "optimizer")?;
    let kind: OptimizerType = fields.kind()?;
    fields.place = format!("optimizer ({})", <&str>::from(kind));
    fields.allow(match kind {
        OptimizerType::Sgd => &["type", "lr", "momentum", "nesterov", "weight_decay"],
        OptimizerType::Adam | OptimizerType::AdamW => &["type", "lr", "betas", "eps", "weight_decay"],
        OptimizerType::Adadelta => &["type", "lr", "rho", "eps", "weight_decay"],
    })?;
    let lr = fields.required("lr", NOT_NEGATIVE)?;
    let weight_decay =
        fields.or("weight_decay", NOT_NEGATIVE, if kind == OptimizerType::AdamW { 0.01 } else { 0.0 })?;
    let eps = fields.or("eps", POSITIVE, if kind == OptimizerType::Adadelta { 1e-6 } else { 1e-8 })?;
    let betas = fields.or("betas", BETAS, [0.9, 0.999])?;
    Ok(match kind {
        OptimizerType::Sgd => {
            let momentum = fields.or("momentum", BELOW_ONE, 0.0)?;
            let nesterov = fields.or("nesterov", FLAG, false)?;
            if nesterov && momentum == 0.0 {
                return Err(fields.error("`nesterov` needs momentum; set `momentum` above 0, or remove `nesterov`"));
            }
            Optimizer::Sgd { lr, momentum, nesterov, weight_decay }
        }
        OptimizerType::Adam => Optimizer::Adam { lr, betas, eps, weight_decay },
        OptimizerType::AdamW => Optimizer::AdamW { lr, betas, eps, weight_decay },
        OptimizerType::Adadelta => {
            Optimizer::Adadelta { lr, rho: fields.or("rho", BELOW_ONE, 0.9)?, eps, weight_decay }
        }
    })
}

fn schedule(value: &Value) -> Result<Schedule, SpecError> {
    let mut fields = Fields::of(value, "schedule")?;
    let kind: ScheduleType = fields.kind()?;
    fields.place = format!("schedule ({})", <&str>::from(kind));
    fields.allow(match kind {
        ScheduleType::Constant => &["type"],
        ScheduleType::Step => &["type", "every", "gamma"],
        ScheduleType::Milestones => &["type", "epochs", "gamma"],
        ScheduleType::Cosine => &["type", "warmup_steps"],
    })?;
    let gamma = || fields.required("gamma", POSITIVE);
    Ok(match kind {
        ScheduleType::Constant => Schedule::Constant,
        ScheduleType::Step => Schedule::Step { every: fields.required("every", COUNT)?, gamma: gamma()? },
        ScheduleType::Milestones => {
            Schedule::Milestones { epochs: fields.required("epochs", EPOCHS)?, gamma: gamma()? }
        }
        ScheduleType::Cosine => Schedule::Cosine { warmup_steps: fields.or("warmup_steps", WHOLE, 0)? },
    })
}
