//! The spec's grammar: which fields exist, their ranges and their defaults.

use serde_json::{Map, Value};

use crate::data::{DataSize, GREY_28, Source, Synthetic};
use crate::document::{
    Augment, Data, Decay, Document, Optimizer, OptimizerType, PerChannel, RateChange, Schedule, ScheduleType,
};
use crate::error::WHOLE_SPEC;
use crate::fields::{self, BELOW_ONE, COUNT, FLAG, Fields, NOT_NEGATIVE, NUMBER, POSITIVE, Rule, TEXT, WHOLE};
use crate::limits::{self, Limits};
use crate::{SpecError, net};

const SHAPE: Rule<[usize; 3]> = Rule {
    wanted: "[channels, rows, columns], with 1 to 4 channels and sides of 1 to 4096, such as [3, 32, 32]",
    read: |value| {
        let [channels, rows, columns] = value.as_array()?.as_slice() else { return None };
        let up_to = |value, most| fields::whole(value).filter(|number| (1..=most).contains(number));
        Some([up_to(channels, limits::CHANNELS)?, up_to(rows, limits::SIDE)?, up_to(columns, limits::SIDE)?])
    },
};
const PAD: Rule<usize> = Rule {
    wanted: "a whole number from 0 to 4096",
    read: |value| fields::whole(value).filter(|&pad| pad <= limits::SIDE),
};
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

pub(crate) fn document(value: &Value, limits: &Limits) -> Result<Document, SpecError> {
    let spec = Fields::of(value, WHOLE_SPEC)?;
    // The version comes first: a newer spec may well have fields that are unknown here.
    let version = spec.or("version", COUNT, 1)? as u32;
    if version > limits.version {
        let newest = limits.version;
        return Err(
            spec.error(format!("`version` is {version}, and this build reads up to {newest}; upgrade Digit Derby"))
        );
    }
    spec.allow(&[
        "version",
        "name",
        "seed",
        "data",
        "augment",
        "layers",
        "label_smoothing",
        "optimizer",
        "schedule",
        "rate_changes",
        "batch_size",
        "epochs",
        "target_accuracy",
        "eval_every",
        "init",
        "$schema",
    ])?;
    // It is for editors alone, and so stays out of the document and its digest.
    spec.optional("$schema", TEXT)?;
    let no_optimizer = || spec.missing("optimizer", r#"an object such as {"type": "sgd", "lr": 0.01}"#);
    Ok(Document {
        name: spec.optional("name", TEXT)?,
        seed: spec.or("seed", WHOLE, 0)? as u32,
        data: data(spec.raw("data").unwrap_or(&Value::Object(Map::new())), limits)?,
        augment: spec.raw("augment").map(augment).transpose()?.unwrap_or_default(),
        layers: net::entries(&spec, "layers", "")?,
        label_smoothing: spec.or("label_smoothing", BELOW_ONE, 0.0)?,
        optimizer: optimizer(spec.raw("optimizer").ok_or_else(no_optimizer)?)?,
        schedule: spec.raw("schedule").map_or(Ok(Schedule { decay: Decay::Constant, warmup_steps: None }), schedule)?,
        rate_changes: spec.raw("rate_changes").map(rate_changes).transpose()?.unwrap_or_default(),
        batch_size: spec.required("batch_size", COUNT)?,
        epochs: spec.required("epochs", COUNT)?,
        target_accuracy: spec.optional("target_accuracy", FRACTION)?,
        eval_every: spec.optional("eval_every", COUNT)?,
        init: spec.optional("init", DIGEST)?,
    })
}

fn data(value: &Value, limits: &Limits) -> Result<Data, SpecError> {
    let data = Fields::of(value, "data")?;
    data.allow(&["dataset", "mean", "std", "train_limit", "test_limit", "source", "synthetic"])?;
    let synthetic = data.raw("synthetic").map(|value| synthetic(value, limits)).transpose()?;
    let usual_name = if synthetic.is_some() { "synthetic" } else { "mnist" };
    let dataset = data.or("dataset", TEXT, usual_name.into())?.trim().to_lowercase();
    if synthetic.is_some() && (dataset != usual_name || data.raw("source").is_some()) {
        return Err(data.error("`synthetic` stands in place of `dataset` and `source`; remove it, or them"));
    }
    Ok(Data {
        dataset,
        mean: per_channel(&data, "mean", NUMBER, 0.1307)?,
        std: per_channel(&data, "std", POSITIVE, 0.3081)?,
        train_limit: data.optional("train_limit", COUNT)?,
        test_limit: data.optional("test_limit", COUNT)?,
        source: data.raw("source").map(|value| source(value, limits)).transpose()?,
        synthetic,
    })
}

fn per_channel(data: &Fields, name: &str, rule: Rule<f64>, default: f64) -> Result<PerChannel, SpecError> {
    let Some(list) = data.raw(name).and_then(Value::as_array) else {
        return data.or(name, rule, default).map(PerChannel::Shared);
    };
    match list.iter().map(rule.read).collect::<Option<Vec<_>>>() {
        Some(values) if values.len() == 1 => Ok(PerChannel::Shared(values[0])),
        Some(values) => Ok(PerChannel::Each(values)),
        None => Err(data.error(format!("`{name}` lists a wrong value; use {} for each channel", rule.wanted))),
    }
}

fn source(value: &Value, limits: &Limits) -> Result<Source, SpecError> {
    let source = Fields::of(value, "data.source")?;
    source.allow(&["digest", "train", "test", "classes", "shape"])?;
    let DataSize { train, test, classes } = set_size(&source, limits, "choose the set again")?;
    let shape = source.or("shape", SHAPE, GREY_28)?;
    Ok(Source { digest: source.required("digest", DIGEST)?, train, test, classes, shape })
}

fn synthetic(value: &Value, limits: &Limits) -> Result<Synthetic, SpecError> {
    let synthetic = Fields::of(value, "data.synthetic")?;
    synthetic.allow(&["shape", "classes", "train", "test"])?;
    let DataSize { train, test, classes } = set_size(&synthetic, limits, "use fewer")?;
    Ok(Synthetic { shape: synthetic.required("shape", SHAPE)?, classes, train, test })
}

fn set_size(set: &Fields, limits: &Limits, cure: &str) -> Result<DataSize, SpecError> {
    let [train, test, classes] = ["train", "test", "classes"].map(|name| set.required(name, COUNT));
    let size = DataSize::new(train?, test?, classes?);
    if !limits.admit(size) {
        let Limits { images, classes, .. } = limits;
        return Err(set.error(format!("a set has at most {images} images and {classes} classes; {cure}")));
    }
    Ok(size)
}

fn augment(value: &Value) -> Result<Augment, SpecError> {
    let augment = Fields::of(value, "augment")?;
    augment.allow(&["crop", "pad", "flip"])?;
    Ok(Augment {
        crop: augment.optional("crop", COUNT)?,
        pad: augment.or("pad", PAD, 0)?,
        flip: augment.or("flip", FLAG, false)?,
    })
}

fn rate_changes(value: &Value) -> Result<Vec<RateChange>, SpecError> {
    let not_a_list =
        || SpecError::new("rate_changes", r#"this is no list; use one such as [{"step": 100, "lr": 0.01}]"#);
    let mut changes: Vec<RateChange> = Vec::new();
    for (index, value) in value.as_array().ok_or_else(not_a_list)?.iter().enumerate() {
        let change = Fields::of(value, format!("rate_changes {index}"))?;
        change.allow(&["step", "lr"])?;
        let step = change.required("step", WHOLE)?;
        if let Some(before) = changes.last().filter(|before| before.step >= step) {
            return Err(change.error(format!("step {step} comes after step {}; list rising steps", before.step)));
        }
        changes.push(RateChange { step, lr: change.required("lr", NOT_NEGATIVE)? });
    }
    Ok(changes)
}

fn optimizer(value: &Value) -> Result<Optimizer, SpecError> {
    let mut fields = Fields::of_typed(value, "optimizer")?;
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
    let mut fields = Fields::of_typed(value, "schedule")?;
    let kind: ScheduleType = fields.kind()?;
    fields.place = format!("schedule ({})", <&str>::from(kind));
    fields.allow(match kind {
        ScheduleType::Constant | ScheduleType::Cosine | ScheduleType::Linear => &["type", "warmup_steps"],
        ScheduleType::Step => &["type", "every", "gamma", "warmup_steps"],
        ScheduleType::Milestones => &["type", "epochs", "gamma", "warmup_steps"],
    })?;
    let gamma = || fields.required("gamma", POSITIVE);
    let decay = match kind {
        ScheduleType::Constant => Decay::Constant,
        ScheduleType::Step => Decay::Step { every: fields.required("every", COUNT)?, gamma: gamma()? },
        ScheduleType::Milestones => Decay::Milestones { epochs: fields.required("epochs", EPOCHS)?, gamma: gamma()? },
        ScheduleType::Cosine => Decay::Cosine,
        ScheduleType::Linear => Decay::Linear,
    };
    let warmup_steps = Some(fields.or("warmup_steps", WHOLE, 0)?).filter(|&steps| steps > 0 || decay == Decay::Cosine);
    Ok(Schedule { decay, warmup_steps })
}
