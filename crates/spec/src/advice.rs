//! What to tell someone who wrote a word that the spec does not have: Keras's and PyTorch's words, and misspellings.
//!
//! Spelling alone is a poor guide. `softmax` looks most like `sigmoid`, and a net that follows that advice still trains,
//! only worse. So foreign words are listed with their meaning, and a guess is made only for a slip of the fingers.

use serde_json::Value;

use crate::error::excerpt;

/// Says whether a word was given as a `type` or as a field's name.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Type,
    Field,
}

/// Foreign words, as [`bare`] leaves them. Each entry applies only where its first word, which is ours, is allowed.
type Table = &'static [(&'static str, &'static str, Advice)];

#[derive(Clone, Copy)]
enum Advice {
    /// They mean the same as our word.
    Rename,
    Say(&'static str),
}

use Advice::{Rename, Say};

const NO_SOFTMAX: &str = "remove it: the loss applies softmax itself, so a net ends with its last `linear` layer";
const INFERRED: &str = "remove it, since a layer's input follows from the data and the layers before it";
const FIXED: &str = "remove it, since it is always PyTorch's default here";

const TYPES: Table = &[
    ("flatten", "softmax logsoftmax softmax2d", Say(NO_SOFTMAX)),
    ("linear", "dense fc fullyconnected lazylinear affine", Rename),
    ("conv2d", "conv convolution convolution2d convolutional lazyconv2d", Rename),
    ("max_pool", "maxpool2d maxpooling maxpooling2d", Rename),
    ("avg_pool", "avgpool2d avgpooling avgpooling2d averagepool averagepooling averagepooling2d meanpool", Rename),
    ("max_pool", "pool pool2d pooling", Say("use `max_pool` or `avg_pool`")),
    ("global_avg_pool", "globalaveragepooling2d globalaveragepooling globalaveragepool globalavgpool2d gap", Rename),
    ("global_avg_pool", "adaptiveavgpool2d adaptiveavgpool", Say("use `global_avg_pool`, whose output is 1×1")),
    (
        "max_pool",
        "globalmaxpooling2d globalmaxpool2d globalmaxpool adaptivemaxpool2d",
        Say("use a `max_pool` whose `size` is its input's side"),
    ),
    ("batch_norm", "batchnormalization batchnormalisation batchnorm1d batchnorm2d bn", Rename),
    (
        "batch_norm",
        "layernorm layernormalization groupnorm groupnormalization instancenorm2d",
        Say("the only such layer is `batch_norm`"),
    ),
    ("dropout2d", "spatialdropout2d", Rename),
    (
        "flatten",
        "reshape view",
        Say("use `flatten` before a `linear` layer, or remove it: the input is already an image"),
    ),
    ("residual", "add skip shortcut resblock residualblock basicblock bottleneck", Rename),
    ("relu", "activation", Say(r#"name the function as the type, as in {"type": "relu"}, and remove a last softmax"#)),
    (
        "relu",
        "leakyrelu prelu rrelu relu6 elu selu celu glu silu swish mish softplus hardswish hardtanh hardsigmoid logsigmoid",
        Say("there is no such activation: use `relu`, `gelu`, `tanh` or `sigmoid`"),
    ),
    ("flatten", "input inputlayer", Say("remove it, since the input's shape is that of the data set's images")),
    ("flatten", "identity", Say("remove it")),
    ("flatten", "sequential", Say("remove it, and list its layers in its place")),
    (
        "flatten",
        "rescaling normalize normalization totensor",
        Say("remove it: pixels are scaled to 0 to 1, and then by `data.mean` and `data.std`"),
    ),
    (
        "flatten",
        "randomflip randomhorizontalflip randomcrop randomtranslation",
        Say("remove it, and set the spec's `augment`"),
    ),
    (
        "flatten",
        "crossentropyloss nllloss crossentropy",
        Say("remove it, since the loss is always softmax cross-entropy"),
    ),
    ("conv2d", "zeropadding2d zeropad2d", Say("remove it, and give the next layer `padding`")),
    (
        "conv2d",
        "conv1d conv3d convtranspose2d conv2dtranspose separableconv2d depthwiseconv2d",
        Say("the only convolution is the plain `conv2d`"),
    ),
    ("sgd", "momentum nesterov", Say("use `sgd`, which has the fields `momentum` and `nesterov`")),
    ("sgd", "gradientdescent", Rename),
    (
        "adam",
        "rmsprop adagrad adamax nadam radam asgd lion",
        Say("there is no such optimizer: use `sgd`, `adam`, `adamw` or `adadelta`"),
    ),
    ("step", "steplr stepdecay", Rename),
    ("step", "exponential exponentiallr exponentialdecay", Say(r#"use `step` with "every": 1"#)),
    ("milestones", "multisteplr multistep piecewiseconstantdecay", Rename),
    ("cosine", "cosineannealinglr cosineannealing cosinedecay", Rename),
    (
        "cosine",
        "onecyclelr onecycle",
        Say("there is no such schedule, but `cosine` with `warmup_steps` also rises and falls"),
    ),
    ("cosine", "linearlr lineardecay", Say("use `linear`, which falls to 0 over the run")),
    ("constant", "none fixed", Rename),
];

const FIELDS: Table = &[
    ("channels", "outchannels filters numfilters features", Rename),
    ("kernel", "kernelsize size filtersize", Rename),
    ("size", "kernelsize poolsize kernel", Rename),
    ("padding", "pad", Rename),
    ("pad", "padding", Rename),
    ("units", "outfeatures neurons outputs size features numclasses", Rename),
    ("bias", "usebias", Rename),
    ("p", "rate prob probability dropout", Rename),
    ("p", "keepprob", Say("use `p`, which is the chance that a value is dropped")),
    ("type", "inchannels infeatures numfeatures inputshape inputdim inputsize", Say(INFERRED)),
    ("type", "inplace", Say("remove it")),
    ("bias", "dilation dilationrate groups paddingmode kernelinitializer biasinitializer dataformat", Say(FIXED)),
    ("size", "dilation ceilmode countincludepad", Say(FIXED)),
    ("bias", "kernelregularizer", Say("remove it, and give the optimizer `weight_decay`")),
    ("lr", "learningrate rate", Rename),
    ("eps", "epsilon", Rename),
    ("betas", "beta1 beta2", Say(r#"give both as a list, such as "betas": [0.9, 0.999]"#)),
    ("betas", "momentum", Say("remove it: Adam's momentum is the first of its `betas`")),
    ("weight_decay", "wd l2", Rename),
    (
        "weight_decay",
        "decay",
        Say("use `weight_decay` to shrink the weights, or the spec's `schedule` to lower the rate"),
    ),
    ("weight_decay", "amsgrad dampening params", Say(FIXED)),
    ("every", "stepsize", Rename),
    ("epochs", "milestones numepochs nepochs nbepoch maxepochs", Rename),
    ("gamma", "factor decayrate", Rename),
    ("warmup_steps", "warmup numwarmupsteps", Rename),
    ("warmup_steps", "tmax totaliters decaysteps", Say("remove it, since a schedule spans the whole run")),
    ("batch_size", "batch bs", Rename),
    ("optimizer", "optimiser optim opt", Rename),
    ("schedule", "scheduler lrscheduler lrschedule", Rename),
    ("augment", "augmentation transform transforms", Rename),
    ("seed", "randomseed randomstate", Rename),
    ("batch_size", "model net network architecture", Say("list the net's layers under `layers`")),
    (
        "batch_size",
        "classname config",
        Say("this looks like a Keras model's JSON, which is not read: list its layers under `layers`"),
    ),
    (
        "batch_size",
        "lr learningrate",
        Say(r#"put it in the optimizer, as in "optimizer": {"type": "sgd", "lr": 0.01}"#),
    ),
    ("batch_size", "momentum nesterov weightdecay betas", Say("move it inside `optimizer`")),
    ("batch_size", "dataset mean std trainlimit testlimit", Say("move it inside `data`")),
    ("batch_size", "loss criterion lossfn", Say("remove it, since the loss is always softmax cross-entropy")),
    ("batch_size", "metrics shuffle verbose", Say("remove it: every run shuffles, and reports its loss and accuracy")),
    ("batch_size", "validationsplit validationdata", Say("remove it, since a run is evaluated on its set's test part")),
    ("batch_size", "inputshape numclasses", Say("remove it, since it follows from the data set")),
    ("batch_size", "device", Say("remove it, and choose the device with --device or on the page")),
    ("dataset", "name", Rename),
    ("flip", "horizontalflip hflip randomhorizontalflip mirror", Rename),
    ("crop", "randomcrop cropsize", Rename),
];

/// Returns the cure for a word that is none of the `known` ones.
pub(crate) fn for_word(given: &str, role: Role, known: &[&str]) -> String {
    let (table, plural) = match role {
        Role::Type => (TYPES, "types"),
        Role::Field => (FIELDS, "fields"),
    };
    let given = bare(given);
    let ours = known.iter().map(|&word| (bare(word), word, Rename));
    let foreign = table.iter().filter(|(word, ..)| known.contains(word));
    let foreign =
        foreign.flat_map(|&(word, others, advice)| others.split(' ').map(move |other| (other.into(), word, advice)));
    let slips =
        ours.chain(foreign).filter_map(|(spelling, word, advice)| Some((slips(&given, &spelling)?, word, advice)));
    match slips.min_by_key(|&(slips, ..)| slips) {
        Some((_, word, Rename)) => format!("did you mean `{word}`?"),
        Some((_, _, Say(advice))) => advice.into(),
        None if matches!(known, ["type"] | ["type", "name"]) => "remove it, since this type has no settings".into(),
        None => format!("the {plural} here are {}", known.join(", ")),
    }
}

/// Returns the cure for Keras's `activation`, which is a layer of its own here.
pub(crate) fn for_activation(function: &Value) -> String {
    const LAYERS: [&str; 4] = ["relu", "gelu", "tanh", "sigmoid"];
    match bare(function.as_str().unwrap_or("linear")).as_str() {
        "softmax" | "logsoftmax" => NO_SOFTMAX.into(),
        "linear" | "none" => "remove it".into(),
        name if LAYERS.contains(&name) => {
            format!(r#"remove it, and add the layer {{"type": "{name}"}} after this one"#)
        }
        _ => format!("remove it, and add a layer after this one, of type {}", LAYERS.join(", ")),
    }
}

/// Returns the cure for a value that Keras or PyTorch would take for this field.
pub(crate) fn for_value(field: &str, value: &Value) -> Option<String> {
    let is_side = matches!(field, "kernel" | "size" | "stride" | "padding" | "crop" | "pad");
    Some(match value {
        Value::String(text) if field == "padding" && text.eq_ignore_ascii_case("valid") => "write 0".into(),
        Value::String(text) if field == "padding" && text.eq_ignore_ascii_case("same") => {
            "write half of the window's side, rounded down: 1 for a side of 3, and 2 for 5".into()
        }
        Value::Array(sides) if is_side && sides.len() == 2 => match sides[0].as_u64() {
            Some(side) if sides[0] == sides[1] => format!("write just {side}, which holds for rows and columns"),
            _ => "write one number, since rows and columns get the same".into(),
        },
        _ => return None,
    })
}

/// Returns a word without its letter case, separators and module path, so that `nn.MaxPool2d()` is `maxpool2d`.
fn bare(word: &str) -> String {
    let word = word.split('(').next().unwrap_or_default().rsplit('.').next().unwrap_or_default();
    excerpt(word).chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

/// Counts the letters that were added, dropped, changed or swapped, if they are few enough to be a slip.
fn slips(given: &str, word: &str) -> Option<usize> {
    let most = match given.len().min(word.len()) {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    Some(strsim::damerau_levenshtein(given, word)).filter(|&slips| slips <= most)
}
