//! Submits a run, with the blobs that its spec names.

use anyhow::Result;
use derby_protocol::wire::{Reason, Refusal, Reply, Request, Transfer};
use derby_spec::Spec;
use serde_json::Value;

use super::connection::{Connection, PARTS_IN_FLIGHT};
use crate::host::error::BadInput;
use crate::host::library::Library;

impl Connection {
    /// Submits a run, and first uploads from `library` whatever the agent says that it lacks.
    pub(crate) async fn submit(
        &mut self,
        request: &Request,
        library: &Library,
        on_transfer: &dyn Fn(Transfer),
    ) -> Result<()> {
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
            self.upload(&digest, library, on_transfer).await?;
        }
    }

    /// Sends the parts of a blob that the agent lacks. The answer to the first part says which those are.
    async fn upload(&mut self, digest: &str, library: &Library, on_transfer: &dyn Fn(Transfer)) -> Result<()> {
        let mut parts = 1;
        let mut unsent = 0;
        let mut in_flight = 0;
        let mut most_in_flight = 1;
        while unsent < parts || in_flight > 0 {
            if unsent < parts && in_flight < most_in_flight {
                let part = library.part(digest, unsent).ok_or_else(|| {
                    BadInput(format!("The stored blob {digest:.12} cannot be read. Check its disk, and add it again."))
                })?;
                parts = part.parts;
                self.send(&Request::Upload(part)).await?;
                unsent += 1;
                in_flight += 1;
                continue;
            }
            let lacking = self.await_reply(first_lacking).await?.min(parts);
            on_transfer(Transfer::new(lacking, parts));
            unsent = unsent.max(lacking);
            in_flight -= 1;
            most_in_flight = PARTS_IN_FLIGHT;
        }
        Ok(())
    }
}

fn first_lacking(reply: Reply) -> Option<usize> {
    if let Reply::Received { part, next, .. } = reply { Some(next.unwrap_or(part.saturating_add(1))) } else { None }
}

/// Returns the digests that a spec names. A spec that does not parse has none.
pub(super) fn blobs_of(spec: &Value) -> Vec<String> {
    Spec::read(spec.to_string()).iter().flat_map(Spec::blobs).map(str::to_owned).collect()
}
