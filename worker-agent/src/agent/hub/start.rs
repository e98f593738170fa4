//! Starts the hub's thread, with the runs that the last agent left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use derby_protocol::EventKind;
use tokio::sync::{mpsc, watch};

use super::handle::{HubHandle, Task};
use super::state::Hub;
use crate::agent::room::Room;
use crate::agent::settings::Limits;
use crate::agent::store::{Store, StoreError};
use crate::host::library::Library;

impl Hub {
    /// Takes up the runs that the last agent left. Those that it was training itself go on once its devices join.
    pub(crate) fn start(
        name: String,
        store: Store,
        library: Library,
        limits: Limits,
        room: Option<Room>,
    ) -> Result<HubHandle, StoreError> {
        let status = watch::Sender::default();
        let (tasks, mut inbox) = mpsc::unbounded_channel::<Task>();
        let room_view = watch::Sender::default();
        let handle = HubHandle {
            tasks,
            status: status.subscribe(),
            room: room_view.subscribe(),
            library: library.clone(),
            blobs: store.blob_folder(),
            checkpoints: store.checkpoint_folder(),
            checkpoint_check: Arc::default(),
            limits,
        };
        let mut hub = Self {
            name,
            store,
            library,
            limits,
            open: BTreeMap::new(),
            queues: BTreeMap::new(),
            nodes: BTreeMap::new(),
            status,
            uploads: Vec::new(),
            own_copies: BTreeSet::new(),
            room,
            room_view,
            room_shown: Instant::now(),
        };
        for run in hub.store.unfinished()? {
            let id = run.summary.run.clone();
            // Its end was kept when the disk had no room for the event.
            let closing = run.summary.has_ended().then(|| match run.summary.state.as_str() {
                "cancelled" => EventKind::cancelled("Stopped."),
                _ => EventKind::failed("The run stopped while the agent's disk was full. Run it again."),
            });
            hub.admit(run, hub.store.reported(&id)?, 0);
            closing.into_iter().for_each(|closing| hub.close(&id, closing));
        }
        hub.interrupt_own_runs();
        hub.tick(None);
        std::thread::spawn(move || {
            let serve = std::panic::AssertUnwindSafe(|| {
                std::iter::from_fn(|| inbox.blocking_recv()).for_each(|task| task(&mut hub))
            });
            // An agent without its hub would look alive and do nothing. One that exits gets restarted.
            std::panic::catch_unwind(serve).unwrap_or_else(|_| std::process::exit(1));
        });
        Ok(handle)
    }
}
