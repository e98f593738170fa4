//! One run at a time on each processor.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use derby_protocol::Device;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// A lock for each processor.
#[derive(Default)]
pub(crate) struct Turns(RefCell<HashMap<String, Arc<Mutex<()>>>>);

impl Turns {
    /// Waits for a device's processors. It takes them in sorted order, so that two runs never wait for each other.
    pub(crate) fn wait_for(&self, device: &Device) -> impl Future<Output = Vec<OwnedMutexGuard<()>>> + use<> {
        let processors = device.processors().collect::<BTreeSet<_>>().into_iter();
        let locks: Vec<_> =
            processors.map(|processor| Arc::clone(self.0.borrow_mut().entry(processor).or_default())).collect();
        async move {
            let mut held = Vec::new();
            for lock in locks {
                held.push(lock.lock_owned().await);
            }
            held
        }
    }
}
