//! What all connections share.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use super::capacity::Capacity;
use super::guard::Guard;
use crate::agent::hub::HubHandle;
use crate::agent::judge::Judge;
use crate::agent::lessons::Lessons;
use crate::agent::token::Token;

/// The agent as its request handlers see it.
pub(crate) struct ServerState {
    /// What this machine is called in lanes.
    pub name: String,
    /// This machine's ID.
    pub host: String,
    pub guard: Arc<Guard>,
    pub hub: HubHandle,
    pub token: watch::Sender<Token>,
    /// A permit for each WebSocket that may be open.
    pub websockets: Semaphore,
    pub capacity: Capacity,
    pub judge: Arc<Judge>,
    pub is_workshop: bool,
    /// A teacher's folder of lessons.
    pub lessons: Option<PathBuf>,
}

impl ServerState {
    /// Reads the lessons anew, so that a teacher can edit one during the class.
    pub(super) async fn read_lessons(&self) -> Lessons {
        let folder = self.lessons.clone();
        tokio::task::spawn_blocking(move || Lessons::read(folder.as_deref())).await.unwrap_or_default()
    }
}
