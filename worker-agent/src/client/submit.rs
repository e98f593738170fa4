//! Submits a run, with the blobs that its spec names.

use anyhow::Result;
use derby_protocol::wire::{Reason, Refusal, Reply, Request};
use derby_spec::Spec;
use serde_json::Value;

use super::connection::Connection;
use crate::host::library::Library;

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

/// Returns the digests that a spec names. A spec that does not parse has none.
pub(super) fn blobs_of(spec: &Value) -> Vec<String> {
    Spec::read(spec.to_string()).iter().flat_map(Spec::blobs).map(str::to_owned).collect()
}
