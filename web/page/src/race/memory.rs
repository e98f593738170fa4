//! Estimates whether a run fits a lane in this browser.
//!
//! The page has no engine, so it counts from the spec. Each engine counts for itself too, and refuses before it allocates.

use derby_spec::net::{Layer, LayerKind};
use derby_spec::{Plan, Spec};

use super::placement::{Place, Placement};
use crate::agents::{GpuLimits, WebGpu};
use crate::shell::BrowserEngine;

const FLOAT_BYTES: u64 = 4;

/// All that a wasm32 module can address.
const WASM_BYTES: u64 = 4 << 30;

/// The CPU engine keeps its activations in one allocation, which can take only half of that.
const CPU_BYTES: u64 = WASM_BYTES / 2;

/// A worker holds so many copies of the weights at once while it hands them over.
const WEIGHT_COPIES: u64 = 3;

/// The CPU engine transposes and transforms one convolution's weights at a time, into about so many times their size.
const TRANSFORMED_COPIES: u64 = 6;

/// The CPU engine takes a whole batch through at once if a convolution reads so many channels, or a sample has so many values.
const WIDE_CHANNELS: usize = 64;
const MANY_VALUES: u64 = 1 << 21;

/// The CPU engine computes most batch norms' outputs again for the backward pass, and holds about one in so many.
const CPU_NORMS_TO_ONE_KEPT: u64 = 3;

/// The memory that a run takes at any batch size.
#[derive(Clone, Copy)]
pub(super) struct Need {
    fixed: u64,
    per_sample: u64,
}

impl Need {
    /// Counts what an engine keeps where it computes: weights, gradients, the optimizer's state and activations.
    pub(super) fn of(engine: BrowserEngine, spec: &Spec) -> Self {
        let convolutions = spec.net().iter().filter(|layer| matches!(layer.kind, LayerKind::Conv2d { .. }));
        let largest = convolutions.map(Layer::parameters).max().unwrap_or(0);
        let copies = WEIGHT_COPIES * spec.parameters() + TRANSFORMED_COPIES * largest;
        let state = spec.parameters() * (2 + spec.graph().optimizer().slots() as u64);
        let fixed = FLOAT_BYTES * (state + if engine == BrowserEngine::Cpu { copies } else { 0 });
        let per_sample = match engine {
            _ if !holds_whole_batch(engine, spec) => 0,
            // Burn keeps each operation's output, and a copy of what it pads.
            BrowserEngine::Burn => spec.activation_bytes(),
            BrowserEngine::Cpu => FLOAT_BYTES * kept_values(spec, CPU_NORMS_TO_ONE_KEPT),
            BrowserEngine::Gpu => FLOAT_BYTES * kept_values(spec, 1),
        };
        Self { fixed, per_sample }
    }

    pub(super) fn at(self, batch_size: usize) -> u64 {
        self.fixed.saturating_add(self.per_sample.saturating_mul(batch_size as u64))
    }
}

/// Batch norm needs the whole batch at once. Without it, our own engines can take a few samples at a time.
fn holds_whole_batch(engine: BrowserEngine, spec: &Spec) -> bool {
    let has = |is_it: fn(&Layer) -> bool| spec.net().iter().any(is_it);
    has(|layer| layer.kind == LayerKind::BatchNorm)
        || match engine {
            BrowserEngine::Cpu => {
                has(|layer| layer.kind == LayerKind::Residual)
                    || has(|layer| {
                        matches!(layer.kind, LayerKind::Conv2d { .. }) && layer.input.channels >= WIDE_CHANNELS
                    })
                    || kept_values(spec, 1) > MANY_VALUES
            }
            BrowserEngine::Gpu => false,
            BrowserEngine::Burn => true,
        }
}

/// Counts one sample's input, and the outputs that do not take their input's place.
///
/// Gradients mostly take the place of outputs that are done with, but the largest layer needs both of its own at once.
fn kept_values(spec: &Spec, norms_to_one_kept: u64) -> u64 {
    use LayerKind::{BatchNorm, Flatten, Relu, Residual, Sigmoid, Tanh};
    let kept = spec.net().iter().filter(|layer| !matches!(layer.kind, Flatten | Relu | Residual | Sigmoid | Tanh));
    let share = |layer: &Layer| if layer.kind == BatchNorm { norms_to_one_kept } else { 1 };
    let outputs: u64 = kept.map(|layer| layer.output.size() as u64 / share(layer)).sum();
    spec.input_shape().size() as u64 + outputs.max(3 * largest_output(spec))
}

fn largest_output(spec: &Spec) -> u64 {
    spec.net().iter().map(|layer| layer.output.size() as u64).max().unwrap_or(0)
}

/// By how much a run passes one of a lane's limits. The sizes are in bytes.
pub(super) struct Shortfall {
    /// What has too little room, for a sentence.
    pub place: &'static str,
    pub need: u64,
    pub room: u64,
    /// It is 0 if no batch would fit.
    pub largest_batch: usize,
}

/// Returns the limit that allows the smallest batch, or `None` if the run fits or the lane is not in this browser.
pub(super) fn shortfall(placement: &Placement, webgpu: Option<&WebGpu>, plan: &Plan) -> Option<Shortfall> {
    let Place::Browser(engine) = placement.place else { return None };
    let spec = plan.spec();
    let need = Need::of(engine, spec);
    let weights = Need { fixed: FLOAT_BYTES * spec.parameters() * (WEIGHT_COPIES + 1), per_sample: 0 };
    let one_layer = Need { fixed: 0, per_sample: need.per_sample.min(FLOAT_BYTES * largest_output(spec)) };
    let limits = match (engine, webgpu) {
        (BrowserEngine::Cpu, _) => vec![("the lane", need, Some(CPU_BYTES))],
        (_, Some(&WebGpu::Adapter { software, limits: GpuLimits { buffer_bytes, host_bytes }, .. })) => vec![
            ("the lane's worker", weights, Some(WASM_BYTES)),
            ("one of the GPU's buffers", one_layer, buffer_bytes),
            ("this computer", need, host_bytes.filter(|_| software)),
        ],
        _ => Vec::new(),
    };
    let passed = limits.into_iter().filter_map(|(place, need, room)| {
        let room = room.filter(|&room| need.at(plan.batch_size()) > room)?;
        let largest_batch = room.saturating_sub(need.fixed).checked_div(need.per_sample).unwrap_or(0) as usize;
        Some(Shortfall { place, need: need.at(plan.batch_size()), room, largest_batch })
    });
    passed.min_by_key(|shortfall| shortfall.largest_batch)
}
