//! The way to the hub's thread.

use std::sync::Arc;

use derby_protocol::room::Room;
use derby_protocol::wire::Status;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use super::state::Hub;
use crate::agent::settings::Limits;
use crate::agent::store::BlobFolder;
use crate::host::library::Library;

pub(super) type Task = Box<dyn FnOnce(&mut Hub) + Send>;

/// Lets any thread or task hand work to the hub.
#[derive(Clone)]
pub(crate) struct HubHandle {
    /// The hub's inbox. It is unbounded, but every caller waits for its answer before it asks again.
    pub(super) tasks: mpsc::UnboundedSender<Task>,
    pub status: watch::Receiver<Status>,
    /// The room as the teacher sees it. It has no desk where there is no workshop.
    pub room: watch::Receiver<Arc<Room>>,
    pub(super) library: Library,
    pub(super) blobs: BlobFolder,
    pub checkpoints: BlobFolder,
    /// Held while an uploaded checkpoint is checked.
    pub(super) checkpoint_check: Arc<Mutex<()>>,
    pub(super) limits: Limits,
}

impl HubHandle {
    /// Runs `task` on the hub's thread, and returns its result. Every client waits while `task` runs, so it must be
    /// quick.
    pub(crate) async fn call<R: Send + 'static>(&self, task: impl FnOnce(&mut Hub) -> R + Send + 'static) -> R {
        let (answer, answered) = oneshot::channel();
        self.tell(move |hub| drop(answer.send(task(hub))));
        answered.await.expect("the hub's thread outlives its handles")
    }

    /// Queues `task` for the hub's thread, and does not wait for it.
    pub(crate) fn tell(&self, task: impl FnOnce(&mut Hub) + Send + 'static) {
        let _ = self.tasks.send(Box::new(task));
    }
}

/// Does slow work on a thread that neither the hub nor the sockets wait for.
pub(super) async fn unblock<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> R {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The agent is exiting.
        Err(_) => std::future::pending().await,
    }
}
