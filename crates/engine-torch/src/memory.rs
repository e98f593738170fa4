//! Estimates the memory that a run's ranks need, and decides what they have room to keep.

use derby_graph::{Graph, Operation, Operator, Pointwise};
use derby_protocol::Precision;
use derby_training::{Batches, EngineError, check_memory};
use serde::Deserialize;

use crate::device::{Kind, RankDevice};
use crate::samples::{PIECE_BYTES, Storage, training_places};

/// For the libraries' workspaces, a block of prepared steps, and the evaluation of a net with a small batch.
const RESERVE_BYTES: u64 = 256 << 20;

/// A set of up to so many bytes may be kept normalised. MNIST is one.
const MOST_NORMALISED_BYTES: u64 = 64 << 20;

/// The bytes that were free when a rank took its device, as far as it can tell.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Room {
    card: Option<u64>,
    host: Option<u64>,
}

/// What the ranks do with their memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryPlan {
    pub storage: Storage,
    /// Whether a card lacks the room for CUDA graphs, each of which holds a whole step's values for good.
    pub saves_memory: bool,
}

impl MemoryPlan {
    /// Fails if a batch does not fit, even with the set left where it is.
    pub(crate) fn new(
        graph: &Graph,
        batches: Batches,
        batch_size: usize,
        rank_devices: &[RankDevice],
        rooms: &[Room],
        precision: Precision,
    ) -> Result<Self, EngineError> {
        let need = Need::of(graph, batches, rank_devices, precision);
        let mut pools = pools(rank_devices, rooms);
        // The fullest comes first, since it is the one that limits the batch.
        let fullness = |pool: &Pool| need.within(pool, batch_size) as f64 / pool.room as f64;
        pools.sort_by(|one, other| fullness(other).total_cmp(&fullness(one)));
        for pool in &pools {
            check_memory(&pool.name, pool.room, batch_size, |batch_size| need.within(pool, batch_size))?;
        }
        let spare = |pool: &Pool| pool.room - need.within(pool, batch_size);

        // The need is an estimate, so a set may take only half of what is left, and so may the graphs.
        let parts = batches.whole_set();
        let set_bytes =
            parts.iter().map(|part| part.in_memory().map(|pixels| pixels.len() as u64)).sum::<Option<u64>>();
        let fits =
            |bytes: u64| pools.iter().all(|pool| !pool.holds_set || bytes * pool.ranks.len() as u64 <= spare(pool) / 2);
        let is_small = |bytes| bytes <= MOST_NORMALISED_BYTES && batches.view().is_whole_image();
        let storage = match set_bytes {
            None if parts[0].is_synthetic() => Storage::Drawn,
            Some(bytes) if is_small(bytes) && fits(bytes * Storage::Values.bytes_per_pixel()) => Storage::Values,
            Some(bytes) if fits(bytes) => Storage::Bytes,
            Some(_) | None => Storage::Sent,
        };
        // There is a graph for a full batch and one for a short batch, beside the memory of the first, eager step.
        let graph_bytes = 2 * need.of_step(batch_size, 0);
        let saves_memory = pools.iter().any(|pool| pool.holds_net && graph_bytes > spare(pool) / 2);
        Ok(Self { storage, saves_memory })
    }
}

/// The memory of one card, or that of a host with all its ranks.
struct Pool {
    /// It starts a sentence.
    name: String,
    room: u64,
    ranks: Vec<usize>,
    is_host: bool,
    holds_net: bool,
    holds_set: bool,
}

fn pools(rank_devices: &[RankDevice], rooms: &[Room]) -> Vec<Pool> {
    let mut pools = Vec::new();
    for (rank, (device, room)) in rank_devices.iter().zip(rooms).enumerate() {
        let is_on_cpu = device.kind == Kind::Cpu;
        let is_set_on_host = matches!(device.kind, Kind::Cpu | Kind::Ve);
        pools.extend(room.card.map(|room| Pool {
            name: if rooms.len() == 1 { "The card".into() } else { format!("The card of rank {rank}") },
            room,
            ranks: vec![rank],
            is_host: false,
            holds_net: true,
            holds_set: !is_set_on_host,
        }));
        let ranks: Vec<_> = (0..rooms.len()).filter(|&other| rank_devices[other].host_id == device.host_id).collect();
        let room = ranks.iter().filter_map(|&other| rooms[other].host).min().filter(|_| ranks[0] == rank);
        let host = if ranks.len() == rooms.len() { "The host".into() } else { format!("The host of rank {rank}") };
        pools.extend(room.map(|room| Pool {
            name: if ranks.len() == 1 { host } else { format!("{host}, which {} ranks share,", ranks.len()) },
            room,
            ranks,
            is_host: true,
            holds_net: is_on_cpu,
            holds_set: is_set_on_host,
        }));
    }
    pools
}

/// One rank's need in bytes, apart from the set.
struct Need {
    ranks: usize,
    /// Beside the net, at any batch size.
    fixed: u64,
    /// Beside the net, for each sample of the rank's share.
    per_sample: u64,
    /// On the host, for a state or a piece of the set on its way between the processes.
    transfers: u64,
}

impl Need {
    fn of(graph: &Graph, batches: Batches, rank_devices: &[RankDevice], precision: Precision) -> Self {
        let weights = 4 * graph.weight_count() as u64;
        let view = batches.view();
        // Drawing an image, cutting its window and looking its bytes up each hold a few numbers for a pixel.
        let preparation = 12 * view.image.size().max(view.window.size()) as u64;
        // A card keeps its values in bf16, but not its indices. Dropout, the emulation and a shared batch norm widen them.
        let widens = |operation: &Operation| match operation.operator {
            Operator::BatchNorm => rank_devices.len() > 1,
            operator => matches!(operator, Operator::Pointwise(Pointwise::Dropout(_))),
        };
        let is_narrow =
            precision == Precision::Bf16 && rank_devices[0].kind != Kind::Cpu && !graph.operations().iter().any(widens);
        let pass = pass_bytes(graph, if is_narrow { 2 } else { 4 });
        // An allocator leaves gaps between tensors of many sizes. The CPU's, which is told to keep its pages, leaves more.
        let gaps = if rank_devices[0].kind == Kind::Cpu { pass / 2 } else { pass / 8 };
        Self {
            ranks: rank_devices.len(),
            // The weights, their gradients apart and gathered, the optimizer's state, and the update's intermediates.
            fixed: RESERVE_BYTES + weights * (5 + graph.optimizer().slots() as u64),
            per_sample: preparation + pass + gaps,
            transfers: 3 * weights + 2 * PIECE_BYTES as u64,
        }
    }

    fn of_step(&self, batch_size: usize, rank: usize) -> u64 {
        self.per_sample * training_places(batch_size, rank, self.ranks).len() as u64
    }

    fn within(&self, pool: &Pool, batch_size: usize) -> u64 {
        let net = |rank| if pool.holds_net { self.fixed + self.of_step(batch_size, rank) } else { 0 };
        pool.ranks.iter().map(|&rank| net(rank) + if pool.is_host { self.transfers } else { 0 }).sum()
    }
}

/// Returns the most bytes that one sample takes during the forward and backward passes.
fn pass_bytes(graph: &Graph, value_bytes: u64) -> u64 {
    // By each value's number, its size if autograd keeps it for the backward pass.
    let mut kept = vec![0; graph.value_count()];
    let mut other = 0;
    let mut largest = graph.input().shape.size();
    for operation in graph.operations() {
        let output = operation.output;
        largest = largest.max(output.shape.size());
        let value = match operation.operator {
            Operator::Conv2d { .. }
            | Operator::Linear { .. }
            | Operator::BatchNorm
            | Operator::AvgPool(_)
            | Operator::Pointwise(Pointwise::Gelu) => operation.input(),
            Operator::MaxPool(_) => {
                // The winners' indices have 64 bits.
                other += 2 * output.shape.size() as u64;
                operation.input()
            }
            Operator::Pointwise(Pointwise::Relu | Pointwise::Tanh | Pointwise::Sigmoid) => output,
            Operator::Pointwise(Pointwise::Dropout(dropout)) => {
                // The mask, and the counters of a full batch and of a short one.
                other += 3 * (output.shape.size() / dropout.span(output.shape)) as u64;
                continue;
            }
            Operator::GlobalAvgPool | Operator::Add | Operator::Pointwise(Pointwise::Flatten) => continue,
        };
        kept[value.number] = value.shape.size() as u64;
    }
    // An operation's two gradients and a kernel's scratch copy come and go.
    value_bytes * kept.iter().sum::<u64>() + 4 * (other + 3 * largest as u64)
}

#[cfg(test)]
mod tests {
    use derby_dataset::Dataset;
    use derby_spec::{DataSize, Plan, presets};

    use super::*;

    /// Each rank is a host's name with the MiB that its card and its host have free.
    fn plan(preset: &str, kind: Kind, ranks: &[(&str, Option<u64>, u64)]) -> Result<MemoryPlan, String> {
        plan_at(Precision::Float32, preset, kind, ranks)
    }

    fn plan_at(
        precision: Precision,
        preset: &str,
        kind: Kind,
        ranks: &[(&str, Option<u64>, u64)],
    ) -> Result<MemoryPlan, String> {
        let plan =
            Plan::among(presets::named(preset).unwrap().spec(), &[("mnist", DataSize::new(6000, 100, 10))]).unwrap();
        let data = Dataset::synthetic(&plan);
        let device = |&(host, ..): &(&str, _, _)| RankDevice { host_id: host.into(), ..RankDevice::new(kind, 0) };
        let room = |&(_, card, host): &(_, Option<u64>, u64)| Room {
            card: card.map(|card| card << 20),
            host: Some(host << 20),
        };
        let devices: Vec<_> = ranks.iter().map(device).collect();
        let rooms: Vec<_> = ranks.iter().map(room).collect();
        MemoryPlan::new(
            &plan.spec().graph(),
            Batches::new(&plan, &data),
            plan.batch_size(),
            &devices,
            &rooms,
            precision,
        )
        .map_err(|error| error.to_string())
    }

    #[test]
    fn ranks_share_their_hosts_memory_but_not_their_cards() {
        assert!(plan("resnet50", Kind::Cpu, &[("a", None, 4000), ("b", None, 4000)]).is_ok());
        let shared = plan("resnet50", Kind::Cpu, &[("a", None, 4000), ("a", None, 4000)]).unwrap_err();
        assert!(shared.contains("The host, which 2 ranks share, has room for 3.9 GiB"), "{shared}");
        assert!(plan("resnet50", Kind::Cuda, &[("a", Some(4000), 1000), ("a", Some(4000), 1000)]).is_ok());
        let small = plan("resnet50", Kind::Cuda, &[("a", Some(2500), 1000), ("a", Some(2000), 1000)]).unwrap_err();
        assert!(small.contains("The card of rank 1 has room for 2.0 GiB"), "{small}");
    }

    #[test]
    fn a_card_has_room_for_more_in_bf16() {
        let fits = |precision| plan_at(precision, "resnet50", Kind::Cuda, &[("a", Some(3200), 1000)]).is_ok();
        assert_eq!(Precision::ALL.map(fits), [false, false, true]);
    }

    #[test]
    fn a_card_keeps_what_it_has_room_for() {
        let on_card = |preset, room| plan(preset, Kind::Cuda, &[("a", Some(room), 1000)]).unwrap();
        assert_eq!(
            [400, 280, 260].map(|room| on_card("softmax", room).storage),
            [Storage::Values, Storage::Bytes, Storage::Sent]
        );
        assert_eq!(on_card("resnet50", 80_000), MemoryPlan { storage: Storage::Drawn, saves_memory: false });
        assert_eq!(on_card("resnet50", 8000), MemoryPlan { storage: Storage::Drawn, saves_memory: true });
    }
}
