//! Brings the blobs of a node's runs from the agent to its library.

use anyhow::Result;
use derby_protocol::wire::{BlobPart, Control, Refusal, Request};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::client::submit::blobs_of;
use crate::host::blob::Assembly;
use crate::host::library::Library;

/// A run that a node was assigned.
pub(super) struct Assignment {
    pub run: String,
    pub device: String,
    pub spec: Value,
    /// The latest.
    pub control: Control,
}

/// The runs that a node holds back until their blobs have come. It fetches one blob at a time.
#[derive(Default)]
pub(super) struct Fetcher {
    waiting: Vec<Assignment>,
    /// The blob and part to ask for, and whether that has been done on this connection.
    next: Option<(String, usize, bool)>,
    assembly: Assembly<NamedTempFile>,
}

impl Fetcher {
    pub(super) fn hold(&mut self, assignment: Assignment) {
        self.waiting.push(assignment);
    }

    pub(super) fn note(&mut self, run: &str, control: Control) {
        self.waiting.iter_mut().filter(|waiting| waiting.run == run).for_each(|waiting| waiting.control = control);
    }

    pub(super) fn release(&mut self, run: &str) {
        self.waiting.retain(|waiting| waiting.run != run);
    }

    pub(super) fn reconnected(&mut self) {
        self.next.iter_mut().for_each(|(.., is_asked)| *is_asked = false);
    }

    /// Takes out the runs that lack nothing.
    pub(super) fn ready(&mut self, library: &Library) -> Vec<Assignment> {
        self.waiting
            .extract_if(.., |waiting| blobs_of(&waiting.spec).iter().all(|digest| library.has(digest)))
            .collect()
    }

    pub(super) fn request(&mut self, library: &Library) -> Option<Request> {
        let mut missing =
            self.waiting.iter().flat_map(|waiting| blobs_of(&waiting.spec)).filter(|digest| !library.has(digest));
        self.next = self.next.take().or_else(|| Some((missing.next()?, 0, false)));
        let (digest, part, is_asked) = self.next.as_mut()?;
        (!std::mem::replace(is_asked, true)).then(|| Request::fetch(&*digest, *part))
    }

    pub(super) fn receive(&mut self, library: &Library, part: &BlobPart) -> Result<(), Refusal> {
        self.next = None;
        if !library.receive(&mut self.assembly, part, u64::MAX)? && !self.waiting.is_empty() {
            self.next = Some((part.digest.clone(), part.part + 1, false));
        }
        Ok(())
    }

    /// Takes out the runs that need a blob which cannot be had.
    pub(super) fn give_up(&mut self, digest: &str) -> Vec<Assignment> {
        self.next = None;
        self.waiting.extract_if(.., |waiting| blobs_of(&waiting.spec).iter().any(|needed| needed == digest)).collect()
    }
}
