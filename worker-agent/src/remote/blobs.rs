//! A spec's blobs on their way to an agent, and from an agent to its node.

use anyhow::Result;
use derby_protocol::wire::{BlobPart, Control, Reason, Refusal, Reply, Request};
use derby_spec::Spec;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::Connection;
use crate::blob::Assembly;
use crate::state::Library;

impl Connection {
    /// Submits a run, and first uploads from `library` whatever the agent says that it lacks.
    pub(crate) async fn submit(&mut self, request: &Request, library: &Library) -> Result<()> {
        loop {
            let Err(error) = self.demand(request).await else { return Ok(()) };
            let missing = error.downcast_ref::<Refusal>().filter(|refusal| refusal.reason == Reason::MissingBlob);
            let wanted = missing.and_then(|refusal| refusal.digest.clone());
            // An agent may ask only for what this spec names.
            let is_named =
                |digest: &String| matches!(request, Request::Submit { spec, .. } if blobs_of(spec).contains(digest));
            let Some(digest) = wanted.filter(|digest| is_named(digest) && library.has(digest)) else {
                return Err(error);
            };
            for part in (0..).map_while(|part| library.part(&digest, part)) {
                self.ask(&Request::Upload(part), |reply| matches!(reply, Reply::Received { .. }).then_some(())).await?;
            }
        }
    }
}

fn blobs_of(spec: &Value) -> Vec<String> {
    Spec::parse(spec.to_string()).iter().flat_map(Spec::blobs).map(str::to_owned).collect()
}

/// A run that a node was assigned.
pub(crate) struct Assignment {
    pub run: String,
    pub device: String,
    pub spec: Value,
    /// The latest.
    pub control: Control,
}

/// Holds a node's runs back until their blobs have come. It fetches one blob at a time.
#[derive(Default)]
pub(crate) struct Fetcher {
    waiting: Vec<Assignment>,
    /// The blob and part to ask for, and whether that has been done on this connection.
    next: Option<(String, usize, bool)>,
    assembly: Assembly<NamedTempFile>,
}

impl Fetcher {
    pub(crate) fn hold(&mut self, assignment: Assignment) {
        self.waiting.push(assignment);
    }

    pub(crate) fn note(&mut self, run: &str, control: Control) {
        self.waiting.iter_mut().filter(|waiting| waiting.run == run).for_each(|waiting| waiting.control = control);
    }

    pub(crate) fn release(&mut self, run: &str) {
        self.waiting.retain(|waiting| waiting.run != run);
    }

    pub(crate) fn reconnected(&mut self) {
        self.next.iter_mut().for_each(|(.., is_asked)| *is_asked = false);
    }

    /// Takes out the runs that lack nothing.
    pub(crate) fn ready(&mut self, library: &Library) -> Vec<Assignment> {
        self.waiting
            .extract_if(.., |waiting| blobs_of(&waiting.spec).iter().all(|digest| library.has(digest)))
            .collect()
    }

    pub(crate) fn request(&mut self, library: &Library) -> Option<Request> {
        let mut missing =
            self.waiting.iter().flat_map(|waiting| blobs_of(&waiting.spec)).filter(|digest| !library.has(digest));
        self.next = self.next.take().or_else(|| Some((missing.next()?, 0, false)));
        let (digest, part, is_asked) = self.next.as_mut()?;
        (!std::mem::replace(is_asked, true)).then(|| Request::fetch(&*digest, *part))
    }

    pub(crate) fn receive(&mut self, library: &Library, part: &BlobPart) -> Result<(), Refusal> {
        self.next = None;
        if !library.receive(&mut self.assembly, part, u64::MAX)? && !self.waiting.is_empty() {
            self.next = Some((part.digest.clone(), part.part + 1, false));
        }
        Ok(())
    }

    /// Takes out the runs that need a blob which cannot be had.
    pub(crate) fn give_up(&mut self, digest: &str) -> Vec<Assignment> {
        self.next = None;
        self.waiting.extract_if(.., |waiting| blobs_of(&waiting.spec).iter().any(|needed| needed == digest)).collect()
    }
}
