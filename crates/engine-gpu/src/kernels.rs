//! The kernels of a step, in order, and the workgroups and the work of each.

use derby_graph::{BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, Graph, Optimizer};

use crate::arena::Place;
use crate::bank::Bank;
use crate::budget::Stretch;
use crate::layout::Layout;
use crate::schedule::{Job, Pass};
use crate::shader::Shader;
use crate::stage::{Kind, Stage, THREADS, team};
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
        Kind::Fetch | Kind::GlobalPool | Kind::Pointwise => 0.0,
        Kind::Add => inputs * VALUE_WORK,
        Kind::Pool { window, .. } => outputs * (window.size as f64).powi(2) * VALUE_WORK,
        // A product works on whole blocks of 4×4.
        Kind::Product(_) | Kind::Norm => {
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
    /// What its storage bindings hold, in order.
    pub bindings: Vec<Place>,
    pub phase: Phase,
    pub groups: Groups,
    /// About how many times one thread goes round its loops.
    pub iterations: usize,
}

/// A kernel whose operands have no places yet.
struct Unbound {
    shader: Shader,
    entry: &'static str,
    groups: Groups,
    iterations: usize,
}

impl Unbound {
    fn bind(self, phase: Phase, operands: &[(&str, Place)], layout: &Layout) -> Kernel {
        let mut bindings: Vec<_> = Vec::new();
        if layout.has_one_bind_group() {
            bindings.extend((0..layout.buffers.len()).map(|buffer| layout.whole(buffer)));
        } else {
            // Two operands may be one tensor, and WebGPU lets no bindings overlap.
            for (_, place) in operands {
                if !bindings.contains(place) {
                    bindings.push(*place);
                }
            }
        }
        let Self { shader, entry, groups, iterations } = self;
        Kernel { wgsl: shader.bind(operands, &bindings), entry, bindings, phase, groups, iterations }
    }
}

pub(crate) fn all(layout: &Layout, graph: &Graph, style: Style) -> Vec<Kernel> {
    let passes = layout.passes.iter().map(|pass| {
        let stage = &layout.stages[pass.stage];
        let builder = Builder { stage, pass, style, quads: layout.training_quads };
        let unbound = match stage.kind {
            _ if pass.job == Job::Loss => builder.loss(graph.label_smoothing(), layout.loss_shares(builder.quads)),
            Kind::Fetch => builder.fetch(),
            Kind::Product(_) if pass.job == Job::Forward => builder.product_forward(),
            Kind::Product(_) => builder.product_backward(),
            Kind::Pool { is_max, .. } => builder.pool(is_max),
            Kind::GlobalPool => builder.global_pool(),
            Kind::Norm => builder.norm(),
            Kind::Add | Kind::Pointwise => builder.elementwise(),
        };
        let operands: Vec<_> = pass.operands.iter().map(|&(name, tensor)| (name, layout.place(tensor))).collect();
        unbound.bind(if pass.job == Job::Forward { Phase::Forward } else { Phase::Training }, &operands, layout)
    });
    passes.chain(layout.banks.iter().map(|bank| update(bank, layout, graph.optimizer()))).collect()
}

fn update(bank: &Bank, layout: &Layout, optimizer: Optimizer) -> Kernel {
    let gradients = layout.whole(bank.gradients());
    let mut operands = vec![("rows", layout.whole(bank.parameters())), ("row_gradients", gradients)];
    let slots = (0..optimizer.slots()).map(|slot| layout.whole(bank.slot(slot)));
    operands.extend(["state_1", "state_2"].into_iter().zip(slots));
    // It reads every part of the gradients, and reads and writes the parameters and two states.
    let constant_work = 4.0 * (gradients.size as f64 + 6.0 * bank.trained as f64) * VALUE_WORK;
    let groups = Groups { constant_work, ..Groups::fixed((bank.trained as usize).div_ceil(THREADS), 0.0) };
    let copies = bank.members.iter().map(|member| layout.stages[member.stage].gradient_copies());
    let shader = Shader::update(bank, &layout.stages, optimizer);
    Unbound { shader, entry: "update", groups, iterations: copies.max().unwrap_or_default() }.bind(
        Phase::Update,
        &operands,
        layout,
    )
}

/// Each method gives the kernel of a pass, for one kind of stage.
struct Builder<'a> {
    stage: &'a Stage,
    pass: &'a Pass,
    style: Style,
    quads: usize,
}

impl Builder<'_> {
    fn shader(&self) -> Shader {
        Shader::stage(self.stage, self.pass)
    }

    fn is_forward(&self) -> bool {
        self.pass.job == Job::Forward
    }

    /// Gives a kernel with a thread for each of so many items of each quad.
    fn threads(&self, shader: Shader, entry: &'static str, items: usize, iterations: usize) -> Unbound {
        Unbound { shader, entry, groups: Groups::threads(items, work_of(self.stage)), iterations }
    }

    /// A thread takes four pixels.
    fn fetch(&self) -> Unbound {
        self.threads(
            self.shader().text(include_str!("wgsl/fetch.wgsl")),
            "fetch",
            self.stage.output.size().div_ceil(4),
            4,
        )
    }

    fn loss(&self, smoothing: f64, shares: usize) -> Unbound {
        let classes = self.stage.output.size();
        let spread = smoothing / classes as f64;
        let shader = self
            .shader()
            .sizes(&[("TEAM", team(classes)), ("SHARES", shares)])
            .numbers(&[("ON_LABEL", 1.0 - smoothing + spread), ("OFF_LABEL", spread)])
            .text(include_str!("wgsl/reduce.wgsl"))
            .text(include_str!("wgsl/team.wgsl"))
            .text(include_str!("wgsl/loss.wgsl"));
        let groups = Groups::threads(team(classes), 4.0 * classes as f64 * VALUE_WORK);
        Unbound { shader, entry: "loss", groups, iterations: 3 * classes.div_ceil(team(classes)) }
    }

    fn with_products(&self, products: &[(&str, Tiling)]) -> Shader {
        let most = |of: fn(&Tiling) -> usize| products.iter().map(|(_, tiling)| of(tiling)).max().unwrap_or_default();
        let shader = self
            .shader()
            .sizes(&[("PRODUCT_THREADS", most(Tiling::threads)), ("SHARED_BLOCKS", most(Tiling::shared_blocks))])
            .flags(&[("HAS_BIAS", self.stage.has_bias())])
            .text(include_str!("wgsl/tiles.wgsl"))
            .text(include_str!("wgsl/conv.wgsl"));
        products.iter().fold(shader, |shader, &(name, tiling)| shader.product(name, tiling))
    }

    fn product_forward(&self) -> Unbound {
        let output = self.stage.output;
        let depth = self.stage.row_size();
        let tiling = Tiling::new(self.style, output.channels.div_ceil(4), self.quads, depth, output.area());
        Unbound {
            shader: self.with_products(&[("forward", tiling)]).text(include_str!("wgsl/conv_forward.wgsl")),
            entry: "forward",
            groups: Groups::products(output.area(), tiling, work_of(self.stage)),
            iterations: tiling.iterations(depth),
        }
    }

    fn product_backward(&self) -> Unbound {
        let Stage { input, output, parts, .. } = *self.stage;
        let work = work_of(self.stage);
        let weights = self.stage.weights_tiling(self.style, self.quads);
        let fixed = parts * weights.row_groups * self.stage.row_size().div_ceil(weights.columns);
        let iterations = weights.iterations(self.stage.weights_depth(self.quads));
        let with_weights =
            |shader: Shader| shader.sizes(&[("WEIGHTS_GROUPS", fixed)]).text(include_str!("wgsl/conv_weights.wgsl"));
        if !self.pass.has("input_gradient") {
            let shader = with_weights(self.with_products(&[("weights", weights)]));
            return Unbound { shader, entry: "weights_gradient", groups: Groups::fixed(fixed, work), iterations };
        }
        let window = self.stage.window();
        let reach = window.size.div_ceil(window.stride);
        let depth = reach.min(output.rows) * reach.min(output.columns) * output.channels.div_ceil(4);
        let inputs = Tiling::new(self.style, input.channels.div_ceil(4), self.quads, depth, input.area());
        let shader = self.with_products(&[("weights", weights), ("inputs", inputs)]);
        Unbound {
            shader: with_weights(shader.text(include_str!("wgsl/conv_inputs.wgsl"))),
            entry: "both_gradients",
            groups: Groups { fixed, sample_work: [work; 2], ..Groups::products(input.area(), inputs, work) },
            iterations: iterations.max(inputs.iterations(depth)),
        }
    }

    fn pool(&self, is_max: bool) -> Unbound {
        let flags = [("IS_MAX", is_max), ("HAS_WINNERS", self.pass.has("winners"))];
        let shader = self.shader().flags(&flags).text(include_str!("wgsl/pool.wgsl"));
        let taps = self.stage.window().size.pow(2);
        if self.is_forward() {
            self.threads(shader, "forward", self.stage.output.size(), taps)
        } else {
            self.threads(shader, "backward", self.stage.input.size(), taps)
        }
    }

    fn global_pool(&self) -> Unbound {
        let input = self.stage.input;
        let team = team(input.area());
        let shader = self.shader().sizes(&[("TEAM", team)]).text(include_str!("wgsl/team.wgsl"));
        let shader = shader.text(include_str!("wgsl/global_pool.wgsl"));
        if self.is_forward() {
            self.threads(shader, "forward", input.channels * team, input.area().div_ceil(team))
        } else {
            self.threads(shader, "backward", input.size(), 0)
        }
    }

    fn elementwise(&self) -> Unbound {
        let shader = self.shader().flags(&[("HAS_ADDEND", self.pass.has("addend"))]);
        let entry = if self.is_forward() { "forward" } else { "backward" };
        self.threads(shader.text(include_str!("wgsl/elementwise.wgsl")), entry, self.stage.output.size(), 0)
    }

    fn norm(&self) -> Unbound {
        let Stage { output, parts, .. } = *self.stage;
        let shader = self.shader().numbers(&[("EPSILON", BATCH_NORM_EPSILON), ("MOMENTUM", BATCH_NORM_MOMENTUM)]);
        Unbound {
            shader: shader.text(include_str!("wgsl/reduce.wgsl")).text(include_str!("wgsl/norm.wgsl")),
            entry: match self.pass.job {
                Job::Measure => "measure",
                Job::Forward => "forward",
                Job::MeasureGradient => "measure_gradient",
                Job::Backward | Job::Loss => "backward",
            },
            groups: Groups::fixed(output.channels * parts, work_of(self.stage)),
            iterations: 3 * (output.area() * self.quads).div_ceil(parts * THREADS),
        }
    }
}
