//! The hub's state, and the small questions and messages that all its parts need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use derby_protocol::Device;
use derby_protocol::wire::{Reply, Status, Transfer};
use tokio::sync::{mpsc, watch};

use super::open_run::{OpenRun, Phase};
use super::queue::FairQueue;
use crate::agent::room::Room;
use crate::agent::settings::Limits;
use crate::agent::store::Store;
use crate::host::library::Library;

/// The node that is the agent's own machine. Its devices' IDs have no prefix.
pub(crate) const THIS_MACHINE: &str = "";

/// A race's progress is shown at most this often.
const SHOW_EVERY: Duration = Duration::from_millis(300);

/// All runs that have not ended, with their queues and nodes. Its methods are in the files beside this one, by subject.
pub(crate) struct Hub {
    /// What the agent calls its own machine.
    pub(super) name: String,
    pub(super) store: Store,
    pub(super) library: Library,
    pub(super) limits: Limits,
    pub(super) open: BTreeMap<String, OpenRun>,
    /// The queue of each processor.
    pub(super) queues: BTreeMap<String, FairQueue>,
    /// The nodes that have joined, by name.
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) status: watch::Sender<Status>,
    /// The guests' uploads that are under way.
    pub(super) uploads: Vec<Weak<Reservation>>,
    /// Each guest who has uploaded a set that the owner keeps private, with its digest. That guest may use it.
    pub(super) own_copies: BTreeSet<(String, String)>,
    pub(super) room: Option<Room>,
    pub(super) room_view: watch::Sender<Arc<derby_protocol::room::Room>>,
    pub(super) room_shown: Instant,
}

/// A machine that carries out runs.
pub(super) struct Node {
    /// The node's process. It tells the same process on a new connection from another of the same name.
    pub(super) instance: String,
    pub(super) devices: Vec<Device>,
    /// The newest version of the spec that it reads.
    pub(super) spec_version: u32,
    pub(super) takes_amend: bool,
    pub(super) takes_checkpoints: bool,
    /// How far it had come in fetching a blob, and when.
    pub(super) fetched: Option<(Transfer, Instant)>,
    /// The way to the node, for `assign`, `control`, `amend` and `release`.
    pub(super) orders: mpsc::UnboundedSender<Reply>,
}

/// The room for an upload that is under way. Dropping it gives the room back.
pub(super) struct Reservation {
    pub client: String,
    pub(super) bytes: u64,
}

/// Returns a device's node, and its ID there.
pub(super) fn split_device(device: &str) -> (&str, &str) {
    device.split_once('/').unwrap_or((THIS_MACHINE, device))
}

impl Hub {
    pub(super) fn devices(&self) -> Vec<Device> {
        self.nodes.values().flat_map(|node| node.devices.clone()).collect()
    }

    pub(super) fn is_offered(&self, device: &str) -> bool {
        self.nodes.get(split_device(device).0).is_some_and(|node| Device::select(&node.devices, device).is_ok())
    }

    /// Sends an order to a device's node. An order to a node that is away is lost. `join` puts the node right when it
    /// is back.
    pub(super) fn tell_node(&self, device: &str, order: Reply) {
        if let Some(node) = self.nodes.get(split_device(device).0) {
            let _ = node.orders.send(order);
        }
    }

    /// Returns how many of its node's events a running run has stored.
    pub(super) fn reported(&self, id: &str) -> Option<usize> {
        let run = self.open.get(id)?;
        let Phase::Running { first_seq, .. } = run.phase else { return None };
        Some(run.next_seq() - first_seq)
    }

    pub(super) fn cap_of(&self, client: &str) -> Option<u32> {
        self.room.as_ref()?.cap_of(client)
    }

    /// Saves the room, and only then shows it.
    pub(crate) fn settle_room(&mut self) {
        self.room.iter_mut().for_each(Room::save);
        self.show_room();
    }

    /// Shows the room, unless it was shown a moment ago. What this leaves out is saved and shown at the next tick.
    pub(super) fn show_room_soon(&mut self) {
        if self.room_shown.elapsed() >= SHOW_EVERY {
            self.show_room();
        }
    }

    fn show_room(&mut self) {
        let Some(room) = &self.room else { return };
        let view = room.view(|client| self.open.values().filter(|run| run.client == client).count());
        self.room_view.send_if_modified(|shown| *std::mem::replace(shown, Arc::new(view)) != **shown);
        self.room_shown = Instant::now();
    }
}
