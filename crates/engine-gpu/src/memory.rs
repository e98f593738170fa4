//! Refuses a run that the adapter cannot hold, before anything is allocated.

use derby_graph::Graph;
use derby_spec::Plan;
use derby_training::{EngineError, check_memory};

use crate::layout::Layout;

/// Weights go to and from the device through a list, a packed copy and a staging buffer, and the loop keeps a list too.
const HOST_COPIES: u64 = 4;

/// The bytes that are free, as far as the caller knows. wgpu cannot tell.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct FreeMemory {
    /// What counts for a software or integrated GPU.
    pub host: Option<u64>,
    /// What counts for any other.
    pub card: Option<u64>,
}

/// What an adapter can hold.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// The bytes of one buffer.
    pub binding: u64,
    pub shares_host_memory: bool,
}

/// Checks the layout that `bytes` gives. Of two limits that a run exceeds, the error names the one that allows the smaller batch.
pub(crate) fn check(
    plan: &Plan,
    graph: &Graph,
    bytes: u64,
    capacity: Capacity,
    free: FreeMemory,
) -> Result<(), EngineError> {
    let layout = |batch_size| Layout::new(plan, graph, batch_size, bytes);
    let (device, room, copies) = if capacity.shares_host_memory {
        ("This machine, whose memory the GPU uses,", free.host, HOST_COPIES * 4 * graph.weight_count() as u64)
    } else {
        ("The GPU", free.card, 0)
    };
    let room = room.unwrap_or(u64::MAX);
    let need = |batch_size| layout(batch_size).total_bytes() + copies;

    // The first check always tries the largest batch that one buffer allows. If memory is short there, it is the tighter limit.
    let memory_is_tighter = std::cell::Cell::new(false);
    let largest_buffer = |batch_size| {
        let layout = layout(batch_size);
        if layout.largest_bytes() <= capacity.binding && layout.total_bytes() + copies > room {
            memory_is_tighter.set(true);
        }
        layout.largest_bytes()
    };
    let in_one_buffer = check_memory("One buffer", capacity.binding, plan.batch_size(), largest_buffer);
    if memory_is_tighter.get() {
        check_memory(device, room, plan.batch_size(), need)?;
    }
    in_one_buffer
        .map_err(|error| EngineError::new(format!("The largest layer must fit one of the GPU's buffers. {error}")))
}
