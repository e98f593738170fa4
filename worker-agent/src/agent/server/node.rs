//! The conversation with a node that has joined: orders go out, and reports come in.

use std::time::{Duration, Instant};

use derby_protocol::wire::{Join, Reason, Refusal, Reply, Request, Transfer, Welcome};
use derby_protocol::{Event, EventKind};
use tokio::sync::mpsc;
use tracing::info;

use super::socket::{self, Disconnect, Socket};
use crate::agent::hub::HubHandle;
use crate::host::blob::Assembly;
use crate::host::machine;
use crate::host::runner::{Interruption, Report, confusion_digest};

/// A node sends a heartbeat every second.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

const MOST_DEVICES: usize = 256;

pub(super) async fn converse(
    hub: &HubHandle,
    socket: &mut Socket,
    welcome: Welcome,
    instance: String,
    join: Join,
) -> Result<(), Disconnect> {
    let name = machine::parse_name(&join.name)
        .map_err(|cure| Refusal::new(Reason::Malformed, format!("As a node's name, {cure}.")))?;
    if join.devices.len() > MOST_DEVICES {
        return Err(Refusal::new(Reason::Limit, format!("A node may offer {MOST_DEVICES} devices at most.")).into());
    }
    let orders = hub.call(|hub| hub.join(instance, join)).await?;
    info!(node = name, "node joined");
    let mut member = Member { hub: hub.clone(), name, orders };
    socket.send(&Reply::Welcome(welcome)).await?;

    let mut heartbeat = socket::heartbeat();
    let mut heard = Instant::now();
    let mut upload = Assembly::default();
    // A blob waits here for the report with its event.
    let mut blob = None;
    loop {
        tokio::select! {
            request = socket.receive() => {
                match request?? {
                    Request::Upload(part) => blob = upload.add(&part)?,
                    Request::Report { run, events, .. } => {
                        let blob = blob.take_if(|_| events.iter().any(takes_blob));
                        let report = Report { run, events, blob, ..Report::default() };
                        socket.with_heartbeats(&mut heartbeat, hub.report(&member.name, "", report)).await?;
                    }
                    Request::Checkpointed { run, attempt } => {
                        let report = Report { run, checkpoint: blob.take(), ..Report::default() };
                        socket.with_heartbeats(&mut heartbeat, hub.report(&member.name, &attempt, report)).await?;
                    }
                    Request::Interrupted { run, attempt, crash } => {
                        let report = Report { run, interruption: Some(Interruption { crash }), ..Report::default() };
                        hub.report(&member.name, &attempt, report).await;
                    }
                    Request::Fetch { digest, part, .. } => {
                        let fetched = hub.fetch(digest, part).await;
                        if let Ok(transfer) = fetched.as_ref().map(|part| Transfer::new(part.part + 1, part.parts)) {
                            let name = member.name.clone();
                            hub.tell(move |hub| hub.note_fetch(&name, transfer));
                        }
                        socket.send(&fetched.map_or_else(Reply::Refused, Reply::Blob)).await?;
                    }
                    Request::Retire => {
                        let name = member.name.clone();
                        hub.call(move |hub| hub.retire(&name)).await;
                    }
                    _ => {}
                }
                heard = Instant::now();
            }
            order = member.orders.recv() => socket.send(&order.ok_or(Disconnect::Gone)?).await?,
            _ = heartbeat.tick() => {
                if heard.elapsed() > LONGEST_SILENCE {
                    return Err(Disconnect::Gone);
                }
                socket.send(&Reply::Heartbeat).await?;
            }
        }
    }
}

fn takes_blob(event: &Event) -> bool {
    event.kind.is_closing() || confusion_digest(&event.kind).is_some() || matches!(event.kind, EventKind::Snapshots(_))
}

/// A node's place in the hub, which it leaves however the conversation ends.
struct Member {
    hub: HubHandle,
    name: String,
    orders: mpsc::UnboundedReceiver<Reply>,
}

impl Drop for Member {
    fn drop(&mut self) {
        info!(node = self.name, "node left");
        self.orders.close();
        let name = std::mem::take(&mut self.name);
        self.hub.tell(move |hub| hub.leave(&name));
    }
}
