//! Asks an agent about the runs that it keeps.

use anyhow::Result;
use derby_protocol::Event;
use derby_protocol::wire::{BlobPart, Reply, Request, RunSummary};

use super::connection::Connection;

impl Connection {
    /// Returns a page of runs, newest first, from the one after `before`.
    pub(crate) async fn list_runs(&mut self, before: Option<String>) -> Result<Vec<RunSummary>> {
        self.ask(&Request::list(before), page_of_runs).await
    }

    /// Returns the events that a run has now.
    pub(crate) async fn events(&mut self, run: &str) -> Result<Vec<Event>> {
        let count = self.ask(&Request::describe(run), |reply| Some(page_of_runs(reply)?.first()?.events)).await?;
        self.send(&Request::subscribe(run, 0)).await?;
        let mut events = Vec::new();
        while events.len() < count {
            if let Reply::Event { event, .. } = self.receive().await? {
                events.push(event);
            }
        }
        Ok(events)
    }

    /// Returns one part of a blob.
    pub(crate) async fn fetch(&mut self, digest: &str, part: usize) -> Result<BlobPart> {
        let blob = |reply| if let Reply::Blob(part) = reply { Some(part) } else { None };
        self.ask(&Request::fetch(digest, part), blob).await
    }
}

fn page_of_runs(reply: Reply) -> Option<Vec<RunSummary>> {
    if let Reply::Runs { runs, .. } = reply { Some(runs) } else { None }
}
