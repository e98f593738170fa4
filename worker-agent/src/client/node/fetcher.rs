//! Brings the blobs of a node's runs from the agent to its library.

use std::collections::VecDeque;

use derby_protocol::wire::{Amendment, Attempt, BlobPart, Control, Refusal, Request, Transfer};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::client::connection::PARTS_IN_FLIGHT;
use crate::client::submit::blobs_of;
use crate::host::blob::Assembly;
use crate::host::library::{Allowance, Library};

const ALLOWANCE: &Allowance = &Allowance { library_bytes: u64::MAX, guest: None, must_send_all: false };

/// A run that a node was assigned.
pub(super) struct Assignment {
    /// What the runner is to call it.
    pub run: String,
    pub attempt: Option<Attempt>,
    pub device: String,
    pub spec: Value,
    pub keeps_snapshots: bool,
    /// The steps that it has been told to take, while it is paused.
    pub single_steps: Option<usize>,
    pub is_stopped: bool,
    /// The latest.
    pub amendment: Option<Amendment>,
}

impl Assignment {
    /// Keeps a control for when the run starts.
    pub(super) fn obey(&mut self, control: Control) {
        self.is_stopped |= control == Control::Stop;
        let steps = self.single_steps.unwrap_or_default() + usize::from(control == Control::Step);
        self.single_steps = (control != Control::Resume).then_some(steps);
    }
}

/// The runs that a node holds back until their blobs have come. It fetches one blob at a time.
#[derive(Default)]
pub(super) struct Fetcher {
    /// Each with the digests that it names.
    waiting: Vec<(Assignment, Vec<String>)>,
    download: Option<Download>,
    assembly: Assembly<NamedTempFile>,
    /// The check of a large blob after its last part takes minutes, during which heartbeats must go on.
    storing: Option<JoinHandle<Stored>>,
}

struct Download {
    digest: String,
    /// This is 1 until the first part has been stored.
    parts: usize,
    /// The first part that the library lacks.
    lacking: usize,
    /// The first part that has not been asked for on this connection.
    unasked: usize,
    arrived: VecDeque<BlobPart>,
}

/// A part that the library has been given.
struct Stored {
    part: BlobPart,
    lacking: Result<usize, Refusal>,
    assembly: Assembly<NamedTempFile>,
}

impl Fetcher {
    pub(super) fn hold(&mut self, assignment: Assignment) {
        let mut blobs = blobs_of(&assignment.spec);
        blobs.extend(assignment.attempt.as_ref().and_then(|attempt| attempt.checkpoint.clone()));
        self.waiting.push((assignment, blobs));
    }

    /// Returns a run that is held back.
    pub(super) fn held(&mut self, run: &str) -> Option<&mut Assignment> {
        self.waiting.iter_mut().map(|(waiting, _)| waiting).find(|waiting| waiting.run == run)
    }

    pub(super) fn release(&mut self, run: &str) {
        self.take_out(|waiting, _| waiting.run == run);
    }

    pub(super) fn reconnected(&mut self) {
        if let Some(download) = &mut self.download {
            download.arrived.clear();
            download.unasked = download.lacking;
        }
    }

    /// Takes out the runs that lack nothing.
    pub(super) fn ready(&mut self, library: &Library) -> Vec<Assignment> {
        self.take_out(|_, blobs| blobs.iter().all(|digest| library.has(digest)))
    }

    /// Takes out the runs that need a blob which cannot be had.
    pub(super) fn give_up(&mut self, digest: &str) -> Vec<Assignment> {
        self.take_out(|_, blobs| blobs.iter().any(|needed| needed == digest))
    }

    /// Says how far the present blob has come, if one is on its way.
    pub(super) fn transfer(&self) -> Option<Transfer> {
        let download = self.download.as_ref().filter(|download| download.lacking > 0)?;
        Some(Transfer::new(download.lacking, download.parts))
    }

    pub(super) fn request(&mut self, library: &Library) -> Option<Request> {
        if self.download.is_none() && self.storing.is_none() {
            let digest = self.waiting.iter().flat_map(|(_, blobs)| blobs).find(|digest| !library.has(digest))?.clone();
            self.download = Some(Download { digest, parts: 1, lacking: 0, unasked: 0, arrived: VecDeque::new() });
        }
        let download = self.download.as_mut()?;
        let part = download.unasked;
        (part < download.parts.min(download.lacking + PARTS_IN_FLIGHT)).then(|| {
            download.unasked += 1;
            Request::fetch(&download.digest, part)
        })
    }

    pub(super) fn receive(&mut self, part: BlobPart) {
        let is_awaited = |download: &&mut Download| {
            download.digest == part.digest && (download.lacking..download.unasked).contains(&part.part)
        };
        if let Some(download) = self.download.as_mut().filter(is_awaited) {
            download.arrived.push_back(part);
        }
    }

    /// Stores the next part. It never returns unless that has arrived. It is safe to drop the future.
    pub(super) async fn store(&mut self, library: &Library) -> Result<(), Refusal> {
        if self.storing.is_none()
            && let Some(download) = &mut self.download
            && let Some(part) =
                std::iter::from_fn(|| download.arrived.pop_front()).find(|at| at.part == download.lacking)
        {
            let library = library.clone();
            let mut assembly = std::mem::take(&mut self.assembly);
            self.storing = Some(spawn_blocking(move || {
                let lacking = library.receive(&mut assembly, &part, ALLOWANCE);
                Stored { part, lacking, assembly }
            }));
        }
        let Some(storing) = &mut self.storing else { return std::future::pending().await };
        let Stored { part, lacking, assembly } = storing.await.expect("the library does not panic");
        self.storing = None;
        let lacking = lacking.map_err(|refusal| refusal.for_blob(&part.digest))?;
        self.download.take_if(|_| lacking == part.parts);
        if let Some(download) = &mut self.download {
            self.assembly = assembly;
            download.parts = part.parts;
            download.lacking = lacking;
            download.unasked = download.unasked.max(lacking);
        }
        Ok(())
    }

    /// Takes some runs out, and ends a download that no other needs.
    fn take_out(&mut self, is_chosen: impl Fn(&Assignment, &[String]) -> bool) -> Vec<Assignment> {
        let chosen = self.waiting.extract_if(.., |(waiting, blobs)| is_chosen(waiting, blobs));
        let chosen = chosen.map(|(assignment, _)| assignment).collect();
        let is_needed = |digest| self.waiting.iter().any(|(_, blobs)| blobs.contains(digest));
        if self.download.as_ref().is_some_and(|download| !is_needed(&download.digest)) {
            self.download = None;
            self.assembly = Assembly::default();
        }
        chosen
    }
}
