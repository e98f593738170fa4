//! The machines that carry out the hub's runs: the agent's own, and those that have joined. The hub treats them alike.

use std::time::Instant;

use derby_protocol::wire::{Control, Join, Reason, Refusal, Reply};
use derby_protocol::{Device, Event, EventKind};
use tokio::sync::mpsc;

use super::{Hub, OpenRun, Phase};
use crate::state::store::{self, StoreError, WeightsDraft};

/// The node that is the agent's own machine. Its devices' IDs have no prefix.
pub(crate) const THIS_MACHINE: &str = "";

pub(super) struct Node {
    /// Tells the same process on a new connection from another of the same name.
    instance: String,
    devices: Vec<Device>,
    /// `assign`, `control` and `release`.
    orders: mpsc::UnboundedSender<Reply>,
}

/// A device's node, and its ID there.
fn split(device: &str) -> (&str, &str) {
    device.split_once('/').unwrap_or((THIS_MACHINE, device))
}

impl Hub {
    /// Returns the node's orders, which end if a newer connection of the same process replaces this one.
    pub(crate) fn join(&mut self, instance: String, join: Join) -> Result<mpsc::UnboundedReceiver<Reply>, Refusal> {
        let Join { name, mut devices, runs: held, .. } = join;
        if self.nodes.get(&name).is_some_and(|node| node.instance != instance && !node.orders.is_closed()) {
            return Err(Refusal::new(
                Reason::Conflict,
                format!("A node called {name} has joined already. Give this one another --name."),
            ));
        }
        if name != THIS_MACHINE {
            devices.iter_mut().for_each(|device| device.id = format!("{name}/{}", device.id));
        }
        let (orders, receiver) = mpsc::unbounded_channel();
        let running = self.running_on(&name);
        for run in held.iter().filter(|run| !running.contains(run)) {
            let _ = orders.send(Reply::release(run));
        }
        self.nodes.insert(name, Node { instance, devices, orders });
        for id in running {
            self.set_node_lost(&id, None);
            if held.contains(&id) || self.reported(&id) == Some(0) {
                self.assign(&id);
            } else {
                self.close(&id, EventKind::failed("The node restarted during this run. Run it again."));
            }
        }
        self.schedule();
        Ok(receiver)
    }

    /// Forgets a node whose orders nobody reads any more. Its runs wait a while for its return.
    pub(crate) fn leave(&mut self, name: &str) {
        if self.nodes.get(name).is_some_and(|node| node.orders.is_closed()) {
            self.nodes.remove(name);
            self.running_on(name).iter().for_each(|id| self.set_node_lost(id, Some(Instant::now())));
            self.schedule();
        }
    }

    /// Assigns nothing more to a node, which can still report.
    pub(crate) fn retire(&mut self, name: &str) {
        self.nodes.get_mut(name).into_iter().for_each(|node| node.devices.clear());
        self.publish_status();
    }

    /// Records what is new in a node's report, so that sending it twice does no harm.
    pub(super) fn report(
        &mut self,
        node: &str,
        id: &str,
        events: Vec<Event>,
        weights: Option<Result<WeightsDraft, StoreError>>,
    ) {
        let Some((run, reported)) =
            self.open.get(id).zip(self.reported(id)).filter(|(run, _)| split(&run.device).0 == node)
        else {
            return;
        };
        let digest = weights.iter().flatten().next().map(|draft| draft.digest.clone());
        let (mut fresh, mut ended) = (Vec::new(), false);
        for Event { seq, mut kind, .. } in events {
            if seq != reported + fresh.len() || ended {
                continue;
            }
            if let EventKind::Started(started) = &mut kind {
                started.device.id.clone_from(&run.device);
            }
            kind.set_weights(digest.clone());
            ended = kind.is_closing();
            fresh.push((id.to_owned(), Event::new(run.next_seq() + fresh.len(), kind)));
        }
        if let Err(refusal) = self.store_report(id, fresh, weights.filter(|_| ended)) {
            self.close(id, EventKind::failed(refusal.message));
        }
        if self.reported(id).is_none() {
            self.schedule();
        }
    }

    fn store_report(
        &mut self,
        id: &str,
        events: Vec<(String, Event)>,
        weights: Option<Result<WeightsDraft, StoreError>>,
    ) -> Result<(), Refusal> {
        let weights = weights.transpose()?;
        if self.open[id].usage.is_some() {
            let events = events.iter().map(|(_, event)| store::event_bytes(event.to_json().len()));
            self.make_room(id, events.chain(weights.as_ref().map(|draft| draft.bytes)).sum())?;
        }
        weights.map(|draft| self.store.keep_weights(id, draft)).transpose()?;
        Ok(self.record(events)?)
    }

    /// For the agent's stop, and its next start. Queued runs stay queued, and other nodes' runs go on.
    pub(crate) fn interrupt_own_runs(&mut self) {
        for id in self.running_on(THIS_MACHINE) {
            self.close(
                &id,
                EventKind::failed("The agent stopped during this run. Its events so far are kept. Run it again."),
            );
        }
        self.nodes.remove(THIS_MACHINE);
    }

    pub(super) fn devices(&self) -> Vec<Device> {
        self.nodes.values().flat_map(|node| node.devices.clone()).collect()
    }

    pub(super) fn is_offered(&self, device: &str) -> bool {
        self.nodes.get(split(device).0).is_some_and(|node| Device::select(&node.devices, device).is_ok())
    }

    pub(super) fn assign(&self, id: &str) {
        if let Some((run, from)) = self.open.get(id).zip(self.reported(id)) {
            let assign = if run.is_paused { Reply::assign_paused } else { Reply::assign };
            self.order(&run.device, assign(id, split(&run.device).1, run.spec.clone(), from));
            // For a node that holds the run already, and may have missed an order.
            self.order(&run.device, Reply::control(id, if run.is_paused { Control::Pause } else { Control::Resume }));
        }
    }

    /// An order to a node that is away is lost. `join` puts the node right when it is back.
    pub(super) fn order(&self, device: &str, order: Reply) {
        if let Some(node) = self.nodes.get(split(device).0) {
            let _ = node.orders.send(order);
        }
    }

    /// How many of its node's events a running run has stored.
    fn reported(&self, id: &str) -> Option<usize> {
        let run = self.open.get(id)?;
        let Phase::Running { first_seq, .. } = run.phase else { return None };
        Some(run.next_seq() - first_seq)
    }

    fn running_on(&self, node: &str) -> Vec<String> {
        let runs = self
            .open
            .iter()
            .filter(|(_, run)| matches!(run.phase, Phase::Running { .. }) && split(&run.device).0 == node);
        runs.map(|(id, _)| id.clone()).collect()
    }

    fn set_node_lost(&mut self, id: &str, since: Option<Instant>) {
        if let Some(OpenRun { phase: Phase::Running { node_lost, .. }, .. }) = self.open.get_mut(id) {
            *node_lost = since;
        }
    }
}
