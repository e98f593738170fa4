//! The public items of `derby_spec`.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;

use derby_spec::presets::{self, Preset};
use derby_spec::random::{self, DropoutMask};
use derby_spec::{DataSize, Layer, LayerKind, Optimizer, Plan, Shape, Source, Spec, SpecError, Tensor, Weights};
use serde::Serialize;
use serde_json::Value;

use crate::checks::{AutoTraits, Serde};

constant!(derby_spec::VERSION: u32);
constant!(derby_spec::BATCH_NORM_EPSILON: f64);
constant!(derby_spec::BATCH_NORM_MOMENTUM: f64);
constant!(derby_spec::limits::TEXT_BYTES: usize);
constant!(derby_spec::limits::LAYERS: usize);
constant!(derby_spec::limits::PARAMETERS: u64);
constant!(derby_spec::limits::ACTIVATION_BYTES: u64);
constant!(derby_spec::limits::STEPS: u64);
constant!(derby_spec::limits::IMAGES: usize);
constant!(derby_spec::limits::CLASSES: usize);
constant!(derby_spec::presets::SUBSETS: [Option<(usize, usize)>; 4]);
constant!(derby_spec::presets::DEFAULT: Preset);
constant!(derby_spec::presets::ALL: &[Preset]);

functions!(derby_spec {
    fn decode_text(bytes: &[u8]) -> Option<String>;
    fn is_digest(text: &str) -> bool;
});

functions!(presets {
    fn first_visit() -> Spec;
    fn find(name: &str) -> Option<Preset>;
});

functions!(random {
    fn sample_order(seed: u32, epoch: usize, count: usize) -> Vec<u32>;
});

variants!(LayerKind {
    Conv2d { channels: usize, kernel: usize, stride: usize, padding: usize }, MaxPool { size: usize, stride: usize },
    AvgPool { size: usize, stride: usize }, Linear { units: usize }, Flatten, Relu, Tanh, Sigmoid, BatchNorm,
    Dropout { p: f64 }, Dropout2d { p: f64 }, ..
});
implements!(LayerKind: AutoTraits, Copy, Debug, PartialEq, Serialize);
functions!(LayerKind {
    fn name(this: &LayerKind) -> &'static str;
});

variants!(Optimizer {
    Sgd { lr: f64, momentum: f64, nesterov: bool, weight_decay: f64 },
    Adam { lr: f64, betas: [f64; 2], eps: f64, weight_decay: f64 },
    AdamW { lr: f64, betas: [f64; 2], eps: f64, weight_decay: f64 },
    Adadelta { lr: f64, rho: f64, eps: f64, weight_decay: f64 }, ..
});
implements!(Optimizer: AutoTraits, Copy, Debug, PartialEq, Serialize);
functions!(Optimizer {
    fn lr(this: &Optimizer) -> f64;
});

fields!(Source { digest: String, train: usize, test: usize, classes: usize, .. });
implements!(Source: AutoTraits, Clone, Debug, Eq, Serde);
functions!(Source {
    fn new(digest: String, size: DataSize) -> Source;
    fn size(this: &Source) -> DataSize;
});

implements!(SpecError: AutoTraits, Clone, Eq, Error);
functions!(SpecError {
    fn layer(this: &SpecError) -> Option<usize>;
    fn problem(this: &SpecError) -> &str;
});

fields!(Layer { kind: LayerKind, input: Shape, output: Shape, .. });
implements!(Layer: AutoTraits, Copy, Debug, PartialEq);
functions!(Layer {
    fn fan_in(this: &Layer) -> Option<usize>;
    fn parameters(this: &Layer) -> u64;
    fn flops(this: &Layer) -> u64;
});

variants!(Shape { Image { channels: usize, side: usize }, Flat { features: usize } });
constant!(Shape::INPUT: Shape);
implements!(Shape: AutoTraits, Copy, Debug, Eq, Display);
functions!(Shape {
    fn channels(this: Shape) -> usize;
    fn side(this: Shape) -> usize;
    fn area(this: Shape) -> usize;
    fn size(this: Shape) -> usize;
});

fields!(DataSize { train: usize, test: usize, classes: usize, .. });
implements!(DataSize: AutoTraits, Copy, Debug, Eq);
functions!(DataSize {
    const fn new(train: usize, test: usize, classes: usize) -> DataSize;
});

implements!(Plan: AutoTraits, Clone, Debug, PartialEq);
functions!(Plan {
    fn among(spec: Spec, known: &[(&str, DataSize)]) -> Result<Plan, SpecError>;
    fn new(spec: Spec, available: DataSize) -> Result<Plan, SpecError>;
    fn spec(this: &Plan) -> &Spec;
    fn data(this: &Plan) -> DataSize;
    fn batch_size(this: &Plan) -> usize;
    fn last_batch_size(this: &Plan) -> usize;
    fn test_batch_size(this: &Plan) -> usize;
    fn epoch_steps(this: &Plan) -> usize;
    fn total_steps(this: &Plan) -> usize;
    fn next_evaluation(this: &Plan, done: usize) -> usize;
    fn most_evaluations(this: &Plan) -> usize;
    fn sample_order(this: &Plan, epoch: usize) -> Vec<u32>;
    fn learning_rate(this: &Plan, step: usize) -> f64;
});

implements!(Spec: AutoTraits, Clone, Debug, PartialEq);
functions!(Spec {
    fn parse(text: impl AsRef<[u8]>) -> Result<Spec, SpecError>;
    fn read_json(text: impl AsRef<[u8]>) -> Result<Value, SpecError>;
    fn outline(layers: &[Value]) -> Vec<Layer>;
    fn to_json(this: &Spec) -> String;
    fn to_value(this: &Spec) -> Value;
    fn digest(this: &Spec) -> String;
    fn name(this: &Spec) -> Option<&str>;
    fn seed(this: &Spec) -> u32;
    fn dataset(this: &Spec) -> &str;
    fn source(this: &Spec) -> Option<&Source>;
    fn init(this: &Spec) -> Option<&str>;
    fn blobs(this: &Spec) -> impl Iterator<Item = &str>;
    fn layers(this: &Spec) -> &[Layer];
    fn optimizer(this: &Spec) -> Optimizer;
    fn epochs(this: &Spec) -> usize;
    fn target_accuracy(this: &Spec) -> Option<f64>;
    fn parameters(this: &Spec) -> u64;
    fn flops(this: &Spec) -> u64;
    fn pixel_values(this: &Spec) -> [f32; 256];
    fn with_source(this: Spec, name: &str, source: Source) -> Spec;
    fn with_init(this: Spec, weights: &Weights) -> Spec;
    fn with_limits(this: Spec, train: Option<NonZeroUsize>, test: Option<NonZeroUsize>) -> Spec;
});

fields!(Tensor { name: &'static str, shape: Vec<usize>, values: Vec<f32>, .. });
implements!(Tensor: AutoTraits, Clone, Debug, PartialEq);

implements!(Weights: AutoTraits, Clone, Debug, PartialEq);
functions!(Weights {
    fn initial(spec: &Spec) -> Weights;
    fn to_bytes(this: &Weights) -> Vec<u8>;
    fn from_bytes(spec: &Spec, bytes: &[u8]) -> Option<Weights>;
    fn layer(this: &Weights, index: usize) -> &[Tensor];
    fn values_mut(this: &mut Weights, index: usize, slot: usize) -> &mut [f32];
});

fields!(Preset { name: &'static str, summary: &'static str, .. });
implements!(Preset: AutoTraits, Copy, Debug, Eq);
functions!(Preset {
    fn spec(this: &Preset) -> Spec;
    fn on_subset(this: &Preset, subset: Option<(usize, usize)>) -> Spec;
});

implements!(DropoutMask: AutoTraits, Copy, Debug);
functions!(DropoutMask {
    fn new(seed: u32, layer: usize, step: usize, p: f64) -> DropoutMask;
    fn factor(this: &DropoutMask, index: u32) -> f32;
});
