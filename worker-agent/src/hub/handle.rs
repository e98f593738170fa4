//! The way to the hub's thread.

use std::sync::Arc;

use derby_protocol::room::Room;
use derby_protocol::wire::Status;
use tokio::sync::{mpsc, oneshot, watch};

use super::Hub;
use crate::cli::Limits;
use crate::state::Library;
use crate::state::store::WeightsFolder;

pub(super) type Job = Box<dyn FnOnce(&mut Hub) + Send>;

#[derive(Clone)]
pub(crate) struct HubHandle {
    /// Unbounded, but every caller waits for its answer before it asks again.
    pub(super) jobs: mpsc::UnboundedSender<Job>,
    pub status: watch::Receiver<Status>,
    /// As the teacher sees it. It has no desk where there is no workshop.
    pub room: watch::Receiver<Arc<Room>>,
    pub(super) library: Library,
    pub(super) weights: WeightsFolder,
    pub(super) limits: Limits,
}

impl HubHandle {
    /// Every client waits while `job` runs, so it must be quick.
    pub(crate) async fn call<R: Send + 'static>(&self, job: impl FnOnce(&mut Hub) -> R + Send + 'static) -> R {
        let (answer, answered) = oneshot::channel();
        self.tell(move |hub| drop(answer.send(job(hub))));
        answered.await.expect("the hub's thread outlives its handles")
    }

    pub(crate) fn tell(&self, job: impl FnOnce(&mut Hub) + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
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
