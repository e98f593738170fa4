//! Where each tensor lies in the device's buffers. Offsets and sizes count `vec4f`s, in 64 bits on every target.

use std::collections::BTreeMap;

use derby_graph::{Graph, Operator};
use derby_spec::Plan;

use crate::arena::{Arena, Place};
use crate::bank::Bank;
use crate::feed::{Feed, SLOTS};
use crate::schedule::{self, Pass, Tensor};
use crate::stage::{Kind, Stage, THREADS, team};

/// WebGPU's default limit on a binding.
pub(crate) const DEFAULT_BINDING_BYTES: u64 = 128 << 20;

/// WebGPU's default limit on a kernel's storage bindings.
pub(crate) const MOST_BINDINGS: usize = 8;

/// The first two buffers hold words that kernels only read. All others hold `vec4f`s.
pub(crate) const PIXELS: usize = 0;
pub(crate) const ORDER: usize = 1;

/// In a net with more stages than this, compiling equal kernels once is worth more than one bind group for all.
const MOST_STAGES_IN_ONE_GROUP: usize = 32;

/// No buffer is anywhere near this size. Larger sizes stop here, so that their sums cannot overflow.
const BEYOND_ANY_BUFFER: u64 = 1 << 44;

pub(crate) struct Layout {
    pub stages: Vec<Stage>,
    pub passes: Vec<Pass>,
    /// The most quads that go through the net at once. A larger batch goes in slices.
    pub quads: usize,
    /// The same in training, for which the tiles are shaped.
    pub training_quads: usize,
    pub feed: Feed,
    pub banks: Vec<Bank>,
    /// The size of each.
    pub buffers: Vec<u64>,
    places: BTreeMap<Tensor, Place>,
}

impl Layout {
    /// Keeps every buffer within `bytes`, unless one tensor needs more. It keeps all activations together within about
    /// as much, unless one quad needs more, or batch norm the whole batch.
    pub(crate) fn new(plan: &Plan, graph: &Graph, batch_size: usize, bytes: u64) -> Self {
        let capacity = bytes / 16;
        let batch = batch_size.div_ceil(4);
        let fitting = (capacity / size_of_a_quad(graph)).max(1) as usize;
        let has_norm = graph.operations().iter().any(|operation| operation.operator == Operator::BatchNorm);
        let training_quads = if has_norm { batch } else { batch.div_ceil(batch.div_ceil(fitting)) };
        let quads = training_quads.max(plan.test_batch_size().div_ceil(4).min(fitting));

        let stages = Stage::all(graph, training_quads);
        let passes = schedule::passes(&stages);
        let feed = Feed::new(plan, graph, quads, bytes);
        let mut buffers = vec![feed.pixel_bytes.div_ceil(16), feed.order_bytes.div_ceil(16)];
        let whole = |buffer: usize| Place { buffer, at: 0, size: buffers[buffer] };
        let mut places = BTreeMap::from([(Tensor::Pixels, whole(PIXELS)), (Tensor::Order, whole(ORDER))]);

        let (sizes, activations) = place_activations(&stages, &passes, [quads, training_quads], capacity);
        let numbered =
            |(tensor, place): (Tensor, Place)| (tensor, Place { buffer: buffers.len() + place.buffer, ..place });
        places.extend(activations.into_iter().map(numbered));
        buffers.extend(sizes);

        let slots = graph.optimizer().slots();
        let banks = Bank::all(&stages, capacity, buffers.len(), slots);
        for bank in &banks {
            buffers.extend(bank.sizes(slots));
            places.extend(places_in(bank, &stages));
        }
        Self { stages, passes, quads, training_quads, feed, banks, buffers, places }
    }

    pub(crate) fn place(&self, tensor: Tensor) -> Place {
        self.places[&tensor]
    }

    pub(crate) fn whole(&self, buffer: usize) -> Place {
        Place { buffer, at: 0, size: self.buffers[buffer] }
    }

    pub(crate) fn logits(&self) -> Place {
        self.place(Tensor::Output(self.stages.len() - 1))
    }

    pub(crate) fn classes(&self) -> usize {
        self.stages[self.stages.len() - 1].output.size()
    }

    /// Returns how many shares the loss of so many quads comes in.
    pub(crate) fn loss_shares(&self, quads: usize) -> usize {
        loss_shares(self.classes(), quads)
    }

    /// Says whether all kernels bind all buffers, so that the host need not change the bind group between them.
    /// Otherwise each kernel binds just its own tensors and knows no offset, so equal kernels are one pipeline.
    pub(crate) fn has_one_bind_group(&self) -> bool {
        self.buffers.len() <= MOST_BINDINGS && self.stages.len() <= MOST_STAGES_IN_ONE_GROUP
    }

    pub(crate) fn largest_bytes(&self) -> u64 {
        16 * self.buffers.iter().copied().max().unwrap_or_default()
    }

    pub(crate) fn total_bytes(&self) -> u64 {
        16 * self.buffers.iter().sum::<u64>()
    }
}

/// Each workgroup of the loss gives one.
fn loss_shares(classes: usize, quads: usize) -> usize {
    quads.div_ceil(THREADS / team(classes))
}

/// Returns about what each quad adds to the activations.
fn size_of_a_quad(graph: &Graph) -> u64 {
    // With this many, nothing is lost to alignment.
    const QUADS: usize = 16;
    let stages = Stage::all(graph, 1);
    let (sizes, _) = place_activations(&stages, &schedule::passes(&stages), [QUADS, 1], BEYOND_ANY_BUFFER);
    sizes.iter().sum::<u64>().div_ceil(QUADS as u64)
}

/// Gives each tensor that a slice makes a place from its first pass to its last, and returns the buffers' sizes too.
fn place_activations(
    stages: &[Stage],
    passes: &[Pass],
    [quads, training_quads]: [usize; 2],
    capacity: u64,
) -> (Vec<u64>, BTreeMap<Tensor, Place>) {
    let of_quads =
        |stage: usize, quads: usize| (stages[stage].output.size() as u64 * quads as u64).min(BEYOND_ANY_BUFFER);
    let size_of = |tensor| match tensor {
        Tensor::Output(stage) => Some(of_quads(stage, quads)),
        Tensor::Derivative(stage) | Tensor::Gradient(stage) | Tensor::Winners(stage) => {
            Some(of_quads(stage, training_quads))
        }
        Tensor::Sums(stage) => Some(2 * stages[stage].output.channels as u64 * stages[stage].parts as u64),
        Tensor::Losses => {
            Some(SLOTS as u64 * loss_shares(stages[stages.len() - 1].output.size(), training_quads) as u64)
        }
        Tensor::Pixels | Tensor::Order | Tensor::Rows(_) | Tensor::RowGradients(_) | Tensor::Running(_) => None,
    };
    let tensors_of =
        |index: usize| passes[index].operands.iter().filter_map(|&(_, tensor)| Some((tensor, size_of(tensor)?)));
    let mut last_passes = BTreeMap::new();
    let mut largest = capacity;
    for index in 0..passes.len() {
        for (tensor, size) in tensors_of(index) {
            last_passes.insert(tensor, index);
            largest = largest.max(size);
        }
    }

    let mut arena = Arena::new(largest);
    // The losses outlive their slice.
    last_passes.remove(&Tensor::Losses);
    let mut places = BTreeMap::from_iter(size_of(Tensor::Losses).map(|size| (Tensor::Losses, arena.take(size))));
    for index in 0..passes.len() {
        for (tensor, size) in tensors_of(index) {
            places.entry(tensor).or_insert_with(|| arena.take(size));
        }
        for (tensor, _) in tensors_of(index) {
            if last_passes.get(&tensor) == Some(&index) {
                last_passes.remove(&tensor);
                arena.give_back(places[&tensor]);
            }
        }
    }
    (arena.sizes, places)
}

fn places_in(bank: &Bank, stages: &[Stage]) -> impl Iterator<Item = (Tensor, Place)> {
    bank.members.iter().flat_map(|member| {
        let stage = &stages[member.stage];
        let rows = Place { buffer: bank.parameters(), at: member.rows, size: member.size };
        let copies = stage.gradient_copies() as u64;
        let gradients = Place { buffer: bank.gradients(), at: member.gradients, size: member.size * copies };
        let running = Place { at: bank.trained + member.running, size: stage.output.channels as u64, ..rows };
        let running = (stage.kind == Kind::Norm).then_some((Tensor::Running(member.stage), running));
        [(Tensor::Rows(member.stage), rows), (Tensor::RowGradients(member.stage), gradients)].into_iter().chain(running)
    })
}
