//! The kernels of a step, in order, and the workgroups and the work of each.

use derby_dataset::PIXELS;
use derby_spec::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, LayerKind, Spec};
use derby_training::EngineError;

use crate::budget::Stretch;
use crate::layout::{Layout, Stage, THREADS};
use crate::source::Source;
use crate::tiling::{Style, Tiling};

/// The FLOPs that take about as long as moving one value through memory.
const VALUE_WORK: f64 = 32.0;

/// Workgroups for a slice: `fixed + each × ⌈quads × items / per_group⌉`.
#[derive(Clone, Copy)]
pub(crate) struct Groups {
    fixed: usize,
    each: usize,
    items: usize,
    per_group: usize,
    /// Of the fixed workgroups together, whatever the slice.
    constant_work: f64,
    /// For each sample: of the fixed workgroups together, and of the others.
    sample_work: [f64; 2],
}

impl Groups {
    /// The fixed workgroups, and then the others.
    pub(crate) fn stretches(self, quads: usize) -> [Stretch; 2] {
        let all = self.fixed + self.each * (quads * self.items).div_ceil(self.per_group);
        let [fixed_work, other_work] = self.sample_work.map(|work| work * (4 * quads) as f64);
        [(0..self.fixed, self.constant_work + fixed_work), (self.fixed..all, other_work)]
            .map(|(groups, work)| Stretch { work_each: work / groups.len().max(1) as f64, groups })
    }

    fn fixed(fixed: usize, work: f64) -> Self {
        Self { fixed, each: 0, items: 0, per_group: 1, constant_work: 0.0, sample_work: [work, 0.0] }
    }

    /// A thread for each item of each quad.
    fn threads(items: usize, work: f64) -> Self {
        Self { fixed: 0, each: 1, items, per_group: THREADS, constant_work: 0.0, sample_work: [0.0, work] }
    }

    /// A product for each pixel, with the quads as its columns.
    fn products(pixels: usize, tiling: Tiling, work: f64) -> Self {
        Self { each: pixels * tiling.row_groups, per_group: tiling.columns, ..Self::threads(1, work) }
    }
}

/// Of any one of a stage's passes, for one sample.
fn work_of(stage: &Stage) -> f64 {
    let [inputs, outputs] = [stage.input, stage.output].map(|shape| shape.size() as f64);
    let arithmetic = match stage.kind() {
        Some(LayerKind::MaxPool { size, .. } | LayerKind::AvgPool { size, .. }) => {
            outputs * (size * size) as f64 * VALUE_WORK
        }
        // A product works on whole blocks of 4×4.
        _ => {
            2.0 * (stage.output.channels().next_multiple_of(4) * stage.output.area()) as f64
                * (4 * stage.row_size()) as f64
        }
    };
    arithmetic + (inputs + outputs * (1 + stage.chain.len()) as f64) * VALUE_WORK
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// In evaluation too.
    Forward,
    /// For each slice of a training batch.
    Training,
    /// After a batch's last slice.
    Update,
}

pub(crate) struct Kernel {
    pub wgsl: String,
    pub entry: &'static str,
    pub phase: Phase,
    pub groups: Groups,
}

fn kernel(source: Source, entry: &'static str, phase: Phase, groups: Groups) -> Kernel {
    Kernel { wgsl: source.finish(), entry, phase, groups }
}

pub(crate) fn all(spec: &Spec, layout: &Layout, style: Style) -> Result<Vec<Kernel>, EngineError> {
    let lacking = |what: &str| EngineError::new(format!("The GPU engine lacks this {what}. Use another device."));
    let (stages, last) = (&layout.stages, layout.last());
    let fetch = Source::stage(spec, &stages[0], &stages[0]).text(include_str!("wgsl/fetch.wgsl"));
    let (mut kernels, mut returning) =
        (vec![kernel(fetch, "fetch", Phase::Forward, Groups::threads(PIXELS / 4, work_of(&stages[0])))], Vec::new());
    for (before, stage) in stages.iter().zip(&stages[1..]) {
        let builder = Builder { spec, stage, before, style, quads: layout.training_quads };
        let (forward, backward) = match stage.kind() {
            Some(LayerKind::Conv2d { .. } | LayerKind::Linear { .. }) => builder.weighted(),
            Some(LayerKind::MaxPool { .. } | LayerKind::AvgPool { .. }) => builder.pool(),
            Some(LayerKind::BatchNorm) => builder.norm(),
            _ => return Err(lacking("layer")),
        };
        kernels.extend(forward);
        returning.push(backward);
    }
    let loss = Source::stage(spec, last, last).sizes(&[("LOSSES", layout.losses)]);
    let loss = loss.text(include_str!("wgsl/reduce.wgsl")).text(include_str!("wgsl/loss.wgsl"));
    kernels.push(kernel(loss, "loss", Phase::Training, Groups::fixed(1, last.output.size() as f64 * VALUE_WORK)));
    kernels.extend(returning.into_iter().rev().flatten());
    let update = Source::update(layout, spec.optimizer()).ok_or_else(|| lacking("optimizer"))?;
    // It reads every part of the gradients, and reads and writes the parameters and two states.
    let constant_work = 4.0 * (layout.gradients as f64 + 6.0 * layout.trained as f64) * VALUE_WORK;
    let groups = Groups { constant_work, ..Groups::fixed(layout.trained.div_ceil(THREADS), 0.0) };
    kernels.push(kernel(update, "update", Phase::Update, groups));
    Ok(kernels)
}

/// Each method gives a stage's kernels on the way forward, and those on the way back.
struct Builder<'a> {
    spec: &'a Spec,
    stage: &'a Stage,
    before: &'a Stage,
    style: Style,
    quads: usize,
}

impl Builder<'_> {
    fn source(&self) -> Source {
        Source::stage(self.spec, self.stage, self.before)
    }

    /// A linear layer is a convolution on a single pixel.
    fn weighted(&self) -> (Vec<Kernel>, Vec<Kernel>) {
        let (&Stage { input, output, parts, .. }, row_size) = (self.stage, self.stage.row_size());
        let work = work_of(self.stage);
        let with_products = |products: &[(&str, Tiling)]| {
            let most =
                |of: fn(&Tiling) -> usize| products.iter().map(|(_, tiling)| of(tiling)).max().unwrap_or_default();
            let sizes = [("PRODUCT_THREADS", most(Tiling::threads)), ("SHARED_BLOCKS", most(Tiling::shared_blocks))];
            let source =
                self.source().sizes(&sizes).text(include_str!("wgsl/tiles.wgsl")).text(include_str!("wgsl/conv.wgsl"));
            products.iter().fold(source, |source, &(name, tiling)| source.product(name, tiling))
        };
        let tiling = Tiling::new(self.style, output.channels().div_ceil(4), self.quads, row_size, output.area());
        let forward = with_products(&[("forward", tiling)]).text(include_str!("wgsl/conv_forward.wgsl"));
        let forward = kernel(forward, "forward", Phase::Forward, Groups::products(output.area(), tiling, work));

        let weights = self.stage.weights_tiling(self.style, self.quads);
        let fixed = parts * weights.row_groups * row_size.div_ceil(weights.columns);
        let backward = if self.before.needs_gradient {
            let taps = match self.stage.kind() {
                Some(LayerKind::Conv2d { kernel, stride, .. }) => kernel.div_ceil(stride).min(output.side()).pow(2),
                _ => 1,
            };
            let inputs = Tiling::new(
                self.style,
                input.channels().div_ceil(4),
                self.quads,
                taps * output.channels().div_ceil(4),
                input.area(),
            );
            let source =
                with_products(&[("weights", weights), ("inputs", inputs)]).text(include_str!("wgsl/conv_inputs.wgsl"));
            (
                source,
                "both_gradients",
                Groups { fixed, sample_work: [work; 2], ..Groups::products(input.area(), inputs, work) },
            )
        } else {
            (with_products(&[("weights", weights)]), "weights_gradient", Groups::fixed(fixed, work))
        };
        let (source, entry, groups) = backward;
        let source = source.sizes(&[("WEIGHTS_GROUPS", fixed)]).text(include_str!("wgsl/conv_weights.wgsl"));
        (vec![forward], vec![kernel(source, entry, Phase::Training, groups)])
    }

    fn pool(&self) -> (Vec<Kernel>, Vec<Kernel>) {
        let work = work_of(self.stage);
        let is_max = matches!(self.stage.kind(), Some(LayerKind::MaxPool { .. }));
        let source = || self.source().sizes(&[("IS_MAX", is_max.into())]).text(include_str!("wgsl/pool.wgsl"));
        let forward = kernel(source(), "forward", Phase::Forward, Groups::threads(self.stage.output.size(), work));
        let backward = kernel(source(), "backward", Phase::Training, Groups::threads(self.stage.input.size(), work));
        (vec![forward], self.before.needs_gradient.then_some(backward).into_iter().collect())
    }

    fn norm(&self) -> (Vec<Kernel>, Vec<Kernel>) {
        let pass = |entry, phase| {
            let source = self.source().numbers(&[("EPSILON", BATCH_NORM_EPSILON), ("MOMENTUM", BATCH_NORM_MOMENTUM)]);
            let source = source.text(include_str!("wgsl/reduce.wgsl")).text(include_str!("wgsl/norm.wgsl"));
            kernel(
                source,
                entry,
                phase,
                Groups::fixed(self.stage.output.channels() * self.stage.parts, work_of(self.stage)),
            )
        };
        (
            vec![pass("measure", Phase::Training), pass("forward", Phase::Forward)],
            vec![pass("measure_gradient", Phase::Training), pass("backward", Phase::Training)],
        )
    }
}
