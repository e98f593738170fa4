//! The kernels of a step, in order, and the workgroups and the work of each.

use derby_graph::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, Optimizer, Window};

use crate::budget::Stretch;
use crate::layout::Layout;
use crate::shader::Shader;
use crate::stage::{Kind, Stage, THREADS};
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
    let arithmetic = match stage.kind {
        Kind::Fetch => 0.0,
        Kind::Pool { window, .. } => outputs * (window.size * window.size) as f64 * VALUE_WORK,
        // A product works on whole blocks of 4×4.
        Kind::Product { .. } | Kind::Norm => {
            2.0 * (stage.output.channels.next_multiple_of(4) * stage.output.area()) as f64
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

fn kernel(shader: Shader, entry: &'static str, phase: Phase, groups: Groups) -> Kernel {
    Kernel { wgsl: shader.finish(), entry, phase, groups }
}

pub(crate) fn all(layout: &Layout, optimizer: Optimizer, style: Style) -> Vec<Kernel> {
    let last = layout.last();
    let mut kernels = Vec::new();
    let mut returning = Vec::new();
    for (index, stage) in layout.stages.iter().enumerate() {
        let before = &layout.stages[index.saturating_sub(1)];
        let builder = Builder { stage, before, style, quads: layout.training_quads };
        let (forward, backward) = match stage.kind {
            Kind::Fetch => builder.fetch(),
            Kind::Product { window, .. } => builder.product(window),
            Kind::Pool { is_max, .. } => builder.pool(is_max),
            Kind::Norm => builder.norm(),
        };
        kernels.extend(forward);
        returning.push(backward);
    }
    let loss = Shader::stage(last, last).sizes(&[("LOSSES", layout.losses)]);
    let loss = loss.text(include_str!("wgsl/reduce.wgsl")).text(include_str!("wgsl/loss.wgsl"));
    kernels.push(kernel(loss, "loss", Phase::Training, Groups::fixed(1, last.output.size() as f64 * VALUE_WORK)));
    kernels.extend(returning.into_iter().rev().flatten());
    let update = Shader::update(layout, optimizer);
    // It reads every part of the gradients, and reads and writes the parameters and two states.
    let constant_work = 4.0 * (layout.gradients as f64 + 6.0 * layout.trained as f64) * VALUE_WORK;
    let groups = Groups { constant_work, ..Groups::fixed(layout.trained.div_ceil(THREADS), 0.0) };
    kernels.push(kernel(update, "update", Phase::Update, groups));
    kernels
}

/// Each method gives a stage's kernels on the way forward, and those on the way back.
struct Builder<'a> {
    stage: &'a Stage,
    before: &'a Stage,
    style: Style,
    quads: usize,
}

impl Builder<'_> {
    fn shader(&self) -> Shader {
        Shader::stage(self.stage, self.before)
    }

    /// A thread takes four pixels.
    fn fetch(&self) -> (Vec<Kernel>, Vec<Kernel>) {
        let groups = Groups::threads(self.stage.output.size() / 4, work_of(self.stage));
        (vec![kernel(self.shader().text(include_str!("wgsl/fetch.wgsl")), "fetch", Phase::Forward, groups)], Vec::new())
    }

    fn product(&self, window: Window) -> (Vec<Kernel>, Vec<Kernel>) {
        let (&Stage { input, output, parts, .. }, row_size) = (self.stage, self.stage.row_size());
        let work = work_of(self.stage);
        let with_products = |products: &[(&str, Tiling)]| {
            let most =
                |of: fn(&Tiling) -> usize| products.iter().map(|(_, tiling)| of(tiling)).max().unwrap_or_default();
            let sizes = [("PRODUCT_THREADS", most(Tiling::threads)), ("SHARED_BLOCKS", most(Tiling::shared_blocks))];
            let shader =
                self.shader().sizes(&sizes).text(include_str!("wgsl/tiles.wgsl")).text(include_str!("wgsl/conv.wgsl"));
            products.iter().fold(shader, |shader, &(name, tiling)| shader.product(name, tiling))
        };
        let tiling = Tiling::new(self.style, output.channels.div_ceil(4), self.quads, row_size, output.area());
        let forward = with_products(&[("forward", tiling)]).text(include_str!("wgsl/conv_forward.wgsl"));
        let forward = kernel(forward, "forward", Phase::Forward, Groups::products(output.area(), tiling, work));

        let weights = self.stage.weights_tiling(self.style, self.quads);
        let fixed = parts * weights.row_groups * row_size.div_ceil(weights.columns);
        let backward = if self.before.needs_gradient {
            let reach = window.size.div_ceil(window.stride);
            let taps = reach.min(output.rows) * reach.min(output.columns);
            let inputs = Tiling::new(
                self.style,
                input.channels.div_ceil(4),
                self.quads,
                taps * output.channels.div_ceil(4),
                input.area(),
            );
            let shader =
                with_products(&[("weights", weights), ("inputs", inputs)]).text(include_str!("wgsl/conv_inputs.wgsl"));
            (
                shader,
                "both_gradients",
                Groups { fixed, sample_work: [work; 2], ..Groups::products(input.area(), inputs, work) },
            )
        } else {
            (with_products(&[("weights", weights)]), "weights_gradient", Groups::fixed(fixed, work))
        };
        let (shader, entry, groups) = backward;
        let shader = shader.sizes(&[("WEIGHTS_GROUPS", fixed)]).text(include_str!("wgsl/conv_weights.wgsl"));
        (vec![forward], vec![kernel(shader, entry, Phase::Training, groups)])
    }

    fn pool(&self, is_max: bool) -> (Vec<Kernel>, Vec<Kernel>) {
        let work = work_of(self.stage);
        let shader = || self.shader().sizes(&[("IS_MAX", is_max.into())]).text(include_str!("wgsl/pool.wgsl"));
        let forward = kernel(shader(), "forward", Phase::Forward, Groups::threads(self.stage.output.size(), work));
        let backward = kernel(shader(), "backward", Phase::Training, Groups::threads(self.stage.input.size(), work));
        (vec![forward], self.before.needs_gradient.then_some(backward).into_iter().collect())
    }

    fn norm(&self) -> (Vec<Kernel>, Vec<Kernel>) {
        let pass = |entry, phase| {
            let shader = self.shader().numbers(&[("EPSILON", BATCH_NORM_EPSILON), ("MOMENTUM", BATCH_NORM_MOMENTUM)]);
            let shader = shader.text(include_str!("wgsl/reduce.wgsl")).text(include_str!("wgsl/norm.wgsl"));
            kernel(
                shader,
                entry,
                phase,
                Groups::fixed(self.stage.output.channels * self.stage.parts, work_of(self.stage)),
            )
        };
        (
            vec![pass("measure", Phase::Training), pass("forward", Phase::Forward)],
            vec![pass("measure_gradient", Phase::Training), pass("backward", Phase::Training)],
        )
    }
}
